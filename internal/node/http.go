package node

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/pprof"
	"path"
	"sync"
	"time"

	"github.com/rally/rally/internal/api"
	"github.com/rally/rally/internal/node/web"
)

const (
	// shutdownTimeout is how long API calls in progress may hold up an exit.
	shutdownTimeout = 500 * time.Millisecond
	// callsBesideStreams is the room for other calls on a connection that has all of a node's streams.
	callsBesideStreams = 1000
)

// serveHTTP starts before etcd is reached, so that probes get an answer while the node waits.
func (n *Node) serveHTTP() {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", n.healthz)
	mux.HandleFunc("GET /readyz", n.readyz)
	mux.Handle("GET /metrics", n.exporter.Prometheus)
	mux.Handle("/debug/pprof/", n.keys.api.Require(api.ScopeOperate, profiles()))
	mux.Handle(web.ConsolePath, web.Console())
	mux.HandleFunc("GET /{$}", web.ToConsole)
	mux.HandleFunc("GET "+path.Clean(web.ConsolePath), web.ToConsole)
	mux.HandleFunc("/", n.control)

	server := newHTTPServer(mux, n.listeners.apiTLS, n.config.Tuning.API.MaxStreams, n.log)
	n.background.Go(func() {
		if server.TLSConfig != nil {
			_ = server.ServeTLS(n.listeners.api, "", "")
		} else {
			_ = server.Serve(n.listeners.api)
		}
	})
	n.stopHTTP = sync.OnceFunc(func() {
		ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			_ = server.Close()
		}
	})
	n.onClose(n.stopHTTP)
}

// publicProbes are for the WebSocket port, which may be the only one that a load balancer reaches.
// Anyone can ask there, so they give no reasons.
func (n *Node) publicProbes() map[string]func() bool {
	return map[string]func() bool{
		"/healthz": func() bool { return true },
		"/readyz":  func() bool { return n.ready() == nil },
	}
}

func newHTTPServer(handler http.Handler, secure *tls.Config, maxStreams int, log *slog.Logger) *http.Server {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true) // for gRPC
	return &http.Server{
		Handler:   handler,
		Protocols: &protocols,
		// A gRPC channel is one connection, and at this limit its calls wait without a word.
		HTTP2:             &http.HTTP2Config{MaxConcurrentStreams: maxStreams + callsBesideStreams},
		TLSConfig:         secure,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelDebug),
	}
}

// control answers with 503, which gRPC and Connect clients read as unavailable, until the node has its parts.
func (n *Node) control(w http.ResponseWriter, r *http.Request) {
	if p := n.parts.Load(); p != nil {
		p.routes.ServeHTTP(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusServiceUnavailable)
	fmt.Fprintln(w, `{"code":"unavailable","message":"this node is waiting for etcd"}`)
}

// healthz passes even with a hung game. One bad match could hang a step on every node, and
// restarting them all at once would leave the good matches nowhere to go.
func (n *Node) healthz(w http.ResponseWriter, _ *http.Request) {
	if p := n.parts.Load(); p != nil && p.host.WantsRestart() {
		fmt.Fprintln(w, "ok, but a game step is hung: drain and restart this node")
		return
	}
	fmt.Fprintln(w, "ok")
}

func (n *Node) readyz(w http.ResponseWriter, r *http.Request) {
	if n.draining.Load() && r.URL.Query().Has("serving") {
		fmt.Fprintln(w, "draining")
		return
	}
	if err := n.ready(); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

// profiles leaves out the command line, which may hold a key.
func profiles() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	return mux
}
