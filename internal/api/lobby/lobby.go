// Package lobby serves LobbyService, by which players get into matches with no backend between. It
// faces the internet, and keeps nothing: a session is signed, a room is a match, and a search is a ticket.
package lobby

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"
	"connectrpc.com/otelconnect"
	"golang.org/x/time/rate"

	"github.com/rally/rally/cluster"
	"github.com/rally/rally/internal/api"
	"github.com/rally/rally/internal/auth/keyring"
	"github.com/rally/rally/internal/matchmaker"
	"github.com/rally/rally/internal/store"
	"github.com/rally/rally/internal/telemetry"
	"github.com/rally/rally/proto/rally/v1/rallyv1connect"
)

const (
	// maxBody has room for a large JWT.
	maxBody = 32 << 10
	// callTimeout bounds a call, and each step of a search.
	callTimeout = 5 * time.Second
)

// Config is what a Lobby works with. Only Origins and Tracer may be left out.
type Config struct {
	Settings Settings
	// Secrets gives those that JWTs may be signed with, as they are now.
	Secrets func() []string
	// Origins are the patterns of --origins.
	Origins    []string
	API        *api.Server
	Cluster    *cluster.Cluster
	Store      *store.Store
	Matchmaker *matchmaker.Matchmaker
	Keyring    *keyring.Ring
	Metrics    *telemetry.Metrics
	Tracer     *telemetry.Tracer
	Log        *slog.Logger
}

// Lobby is one node's LobbyService.
type Lobby struct {
	Config
	provider *provider
	// open ends when the node stops taking searches.
	open     context.Context
	searches atomic.Int64
	rarely   rate.Sometimes
}

// New returns the service's handler. Its searches end with ctx, and keep their places for other nodes.
func New(ctx context.Context, config Config) (http.Handler, error) {
	l := &Lobby{Config: config, open: ctx, rarely: rate.Sometimes{Interval: 10 * time.Second}}
	var err error
	if l.provider, err = newProvider(ctx, config.Settings.JWT, config.Secrets, config.Log); err != nil {
		return nil, err
	}
	// A caller's own trace is not believed, or anyone could have every call sampled.
	tracing, err := otelconnect.NewInterceptor(otelconnect.WithTracerProvider(config.Tracer.Provider()), otelconnect.WithoutMetrics())
	if err != nil {
		return nil, fmt.Errorf("trace the lobby: %w", err)
	}
	_, handler := rallyv1connect.NewLobbyServiceHandler(l, api.StrictJSON(), connect.WithReadMaxBytes(maxBody), connect.WithCompressMinBytes(4<<10),
		connect.WithInterceptors(tracing, bounds{l}), connect.WithRecover(l.recovered))
	return newDoor(http.MaxBytesHandler(handler, maxBody+64), config)
}

// queue finds one that the lobby opens. The error does not tell a closed queue from an unknown one.
func (l *Lobby) queue(name string) (matchmaker.Queue, error) {
	if !slices.Contains(l.Settings.Queues, name) {
		return matchmaker.Queue{}, failure(connect.CodeInvalidArgument, "queue: %.128q is not open to players; these are: %q", name, l.Settings.Queues)
	}
	return l.Matchmaker.Queues()[name], nil
}

// bounds is the interceptor that limits each call, gives its error a code, and counts it.
type bounds struct{ *Lobby }

func (b bounds) WrapUnary(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, request connect.AnyRequest) (connect.AnyResponse, error) {
		limited, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		response, err := next(limited, request)
		return response, b.conclude(ctx, err)
	}
}

func (b bounds) WrapStreamingHandler(next connect.StreamingHandlerFunc) connect.StreamingHandlerFunc {
	return func(ctx context.Context, conn connect.StreamingHandlerConn) error {
		defer b.searches.Add(-1)
		if b.searches.Add(1) > int64(b.Settings.Limits.Searches) {
			return b.conclude(ctx, failure(connect.CodeUnavailable, "this node takes no more searches just now"))
		}
		return b.conclude(ctx, next(ctx, conn))
	}
}

func (bounds) WrapStreamingClient(next connect.StreamingClientFunc) connect.StreamingClientFunc {
	return next
}

// conclude keeps the cluster's addresses and troubles out of what a player is told.
func (b bounds) conclude(ctx context.Context, err error) error {
	if err == nil {
		b.Metrics.LobbyCalls.Inc("ok")
		return nil
	}
	coded := api.Coded(ctx, err)
	_, worded := errors.AsType[*connect.Error](err)
	_, refused := errors.AsType[*matchmaker.Refusal](err)
	switch {
	case worded || refused || ctx.Err() != nil:
	case errors.Is(err, store.ErrAlreadyQueued):
		coded = failure(connect.CodeAlreadyExists, "you are in a queue already")
	case coded.Code() == connect.CodeResourceExhausted:
		coded = failure(connect.CodeResourceExhausted, "the servers are full; try again later")
	default:
		b.rarely.Do(func() { b.Log.WarnContext(ctx, "a lobby call failed", "error", err) })
		coded = failure(connect.CodeUnavailable, "the servers cannot do that just now; try again")
	}
	b.Metrics.LobbyCalls.Inc(coded.Code().String())
	return coded
}

func failure(code connect.Code, format string, args ...any) *connect.Error {
	return connect.NewError(code, fmt.Errorf(format, args...))
}

func (l *Lobby) recovered(ctx context.Context, spec connect.Spec, _ http.Header, reason any) error {
	l.Log.ErrorContext(ctx, "a lobby call panicked", "call", spec.Procedure, "panic", reason, "stack", string(debug.Stack()))
	return failure(connect.CodeInternal, "the call failed")
}
