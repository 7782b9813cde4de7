package gateway

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	pathpattern "path"
	"strings"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/time/rate"

	"github.com/rally/rally/internal/transport"
	"github.com/rally/rally/internal/transport/tcpsock"
	"github.com/rally/rally/internal/transport/wsconn"
)

const (
	// openTimeout bounds each step of an opening: the upgrade, the token and the first envelope.
	openTimeout    = 5 * time.Second
	maxHeaderBytes = 16 << 10
	// maxPongs are sent in a second. Each is a system call, for which other players' reads wait.
	maxPongs = 10
)

type connKey struct{}

func checkOrigins(patterns []string) error {
	for _, pattern := range patterns {
		if _, err := pathpattern.Match(pattern, ""); err != nil {
			return fmt.Errorf("origin %q: %w", pattern, err)
		}
	}
	return nil
}

func (g *Gateway) newWebServer() *http.Server {
	return &http.Server{
		Handler:        http.HandlerFunc(g.probeOrUpgrade),
		ReadTimeout:    openTimeout,
		WriteTimeout:   openTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		// Scanners and health checks fail TLS handshakes all day.
		ErrorLog: slog.NewLogLogger(g.config.Log.Handler(), slog.LevelDebug),
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, conn)
		},
	}
}

func (g *Gateway) serveWeb() {
	var listener net.Listener = tcpsock.Listen(g.config.WS, g.config.Settings.MaxLinks, g.pollers)
	if g.config.TLS != nil {
		config := g.config.TLS.Clone()
		config.NextProtos = []string{"http/1.1"}
		listener = tls.NewListener(listener, config)
	}
	err := g.web.Serve(listener)
	if g.ctx.Err() == nil {
		g.config.Log.Error("the WebSocket listener stopped", "error", err)
	}
}

// enter counts a goroutine that Close must wait for, unless Close has begun.
func (g *Gateway) enter() bool {
	g.mu.RLock()
	defer g.mu.RUnlock()
	if g.ctx.Err() != nil {
		return false
	}
	g.running.Add(1)
	return true
}

func (g *Gateway) probeOrUpgrade(w http.ResponseWriter, r *http.Request) {
	passes, upgrades := g.config.Probes[r.URL.Path], strings.EqualFold(r.Header.Get("Upgrade"), "websocket")
	if passes == nil && !upgrades && g.config.Route != nil {
		if handler := g.config.Route(r); handler != nil {
			handler.ServeHTTP(w, r)
			return
		}
	}
	if passes == nil || upgrades {
		g.upgrade(w, r)
		return
	}
	// An idle connection would hold one of the players' places.
	w.Header().Set("Connection", "close")
	if !passes() {
		http.Error(w, "not ready", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

func (g *Gateway) upgrade(w http.ResponseWriter, r *http.Request) {
	if g.tokenless.Add(1) > int64(g.config.Settings.MaxPending) || !g.enter() {
		g.tokenless.Add(-1)
		g.drop(dropHandshakeLimit)
		http.Error(w, errFull.Error(), http.StatusServiceUnavailable)
		return
	}
	pongs := rate.NewLimiter(maxPongs, maxPongs)
	socket, err := websocket.Accept(w, r, &websocket.AcceptOptions{
		OriginPatterns:     g.config.Origins,
		InsecureSkipVerify: len(g.config.Origins) == 0,
		OnPingReceived:     func(context.Context, []byte) bool { return pongs.Allow() },
	})
	if err != nil {
		g.tokenless.Add(-1)
		g.running.Done()
		g.drop(dropBadUpgrade)
		return
	}
	remote, _ := netip.ParseAddrPort(r.RemoteAddr)
	conn := newWebSocket(socket, r.Context().Value(connKey{}).(net.Conn))
	link := &socketLink{gateway: g, kind: transport.WebSocket, conn: conn, remote: remote}
	// Returning frees the request, and the deep stack that served it.
	go g.run(link, r.URL, time.Now().Add(openTimeout), func() { g.tokenless.Add(-1) })
}

// newWebSocket takes the connection that was upgraded, with or without TLS.
func newWebSocket(socket *websocket.Conn, stream net.Conn) clientConn {
	raw := stream
	if secured, ok := stream.(*tls.Conn); ok {
		raw = secured.NetConn()
	}
	if detached := raw.(*tcpsock.Conn).Detach(); detached != nil {
		return polledWebSocket{wsconn.NewPolled(socket, stream, detached)}
	}
	return webSocket{wsconn.New(socket, raw)}
}

type webSocket struct{ *wsconn.Conn }

func (s webSocket) Reply(reply []byte, _ bool) error { return s.Send(reply) }

type polledWebSocket struct{ *wsconn.Polled }

func (s polledWebSocket) Reply(reply []byte, _ bool) error { return s.Send(reply) }
