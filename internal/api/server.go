// Package api serves the control API, as gRPC and as JSON, on top of the cluster and the matchmaker.
package api

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"
	"connectrpc.com/grpchealth"
	"connectrpc.com/grpcreflect"
	"connectrpc.com/otelconnect"
	"go.opentelemetry.io/otel/propagation"

	"github.com/rally/rally/cluster"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/auth/keyring"
	"github.com/rally/rally/internal/auth/selfsigned"
	"github.com/rally/rally/internal/matchmaker"
	"github.com/rally/rally/internal/sim/replay"
	"github.com/rally/rally/internal/store"
	"github.com/rally/rally/internal/store/results"
	"github.com/rally/rally/internal/telemetry"
	"github.com/rally/rally/proto/rally/v1/rallyv1connect"
)

// Settings are the API's limits.
type Settings struct {
	// TokenLife is how long a token can start a session, unless its match's seats wait longer. It can
	// resume one after that.
	TokenLife time.Duration `yaml:"tokenLife"`
	// CallTimeout bounds a call that is not a stream.
	CallTimeout time.Duration `yaml:"callTimeout"`
	// MaxStreams bounds the streams that are open on one node.
	MaxStreams int `yaml:"maxStreams"`
}

// DefaultSettings returns the usual limits.
func DefaultSettings() Settings {
	return Settings{TokenLife: time.Hour, CallTimeout: 5 * time.Second, MaxStreams: 20_000}
}

// Options is what a Server works with. Only Replays and Tracer may be left out.
type Options struct {
	Cluster    *cluster.Cluster
	Store      *store.Store
	Results    *results.Reader
	Matchmaker *matchmaker.Matchmaker
	Keyring    *keyring.Ring
	Keys       *Keys
	// Certificates are those that the nodes make for WebTransport.
	Certificates *selfsigned.Certificates

	Settings Settings
	Replays  []replay.Archive
	// Games run replays.
	Games []game.Definition
	// Ready answers gRPC health checks.
	Ready   func() bool
	Metrics *telemetry.Metrics
	Tracer  *telemetry.Tracer
	Log     *slog.Logger
}

// Server is one node's control API. It only answers calls, and runs nothing between them.
type Server struct {
	options Options
	tracing connect.Interceptor

	// open ends with Close, and takes the streams with it.
	open    context.Context
	close   context.CancelFunc
	streams atomic.Int64
	// readings has an element for each replay that is being read.
	readings chan struct{}
}

// New returns a server that works without waiting for etcd.
func New(options Options) (*Server, error) {
	tracing, err := otelconnect.NewInterceptor(otelconnect.WithTracerProvider(options.Tracer.Provider()),
		otelconnect.WithPropagator(propagation.TraceContext{}), otelconnect.WithTrustRemote(), otelconnect.WithoutMetrics())
	if err != nil {
		return nil, fmt.Errorf("trace the API: %w", err)
	}
	s := &Server{options: options, tracing: tracing, readings: make(chan struct{}, maxReadings)}
	s.open, s.close = context.WithCancel(context.Background())
	return s, nil
}

// Mount adds the services, and gRPC's health and reflection, which need no key.
func (s *Server) Mount(mux *http.ServeMux) {
	wire := connect.WithHandlerOptions(connect.WithReadMaxBytes(maxBody), connect.WithCompressMinBytes(4<<10), StrictJSON())
	calls := connect.WithHandlerOptions(wire, connect.WithInterceptors(s.tracing, bounds{s}), connect.WithRecover(s.recovered))
	open := func(path string, handler http.Handler) {
		// The slack is for a stream's framing.
		mux.Handle(path, http.MaxBytesHandler(handler, maxBody+64))
	}
	keyed := func(path string, handler http.Handler) {
		open(path, s.options.Keys.guard(
			func(r *http.Request) Scope { return cmp.Or(scopeOf[r.URL.Path], ScopeRead) },
			func(code connect.Code) { s.options.Metrics.APICalls.Inc(code.String()) }, handler))
	}
	keyed(rallyv1connect.NewMatchServiceHandler(s, calls))
	keyed(rallyv1connect.NewTicketServiceHandler(s, calls))
	keyed(rallyv1connect.NewClusterServiceHandler(s, calls))
	keyed(rallyv1connect.NewKeyServiceHandler(s.options.Keys, calls))

	reflector := grpcreflect.NewStaticReflector(services...)
	open(grpcreflect.NewHandlerV1(reflector, wire))
	open(grpcreflect.NewHandlerV1Alpha(reflector, wire))
	open(grpchealth.NewHandler(health(s.options.Ready), wire))
}

// Close ends the open streams with the code unavailable, so that their callers go to another node.
func (s *Server) Close() { s.close() }
