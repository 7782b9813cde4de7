package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	pathpattern "path"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/net/netutil"

	"github.com/rally/rally/internal/token"
	"github.com/rally/rally/internal/transport"
	"github.com/rally/rally/internal/wsconn"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// openTimeout bounds each step of an opening: the upgrade, the token and the first envelope.
const openTimeout = 5 * time.Second

type rawConnKey struct{}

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
		Handler:        http.HandlerFunc(g.upgrade),
		ReadTimeout:    openTimeout,
		WriteTimeout:   openTimeout,
		MaxHeaderBytes: 16 << 10,
		// Scanners and health checks fail TLS handshakes all day.
		ErrorLog: slog.NewLogLogger(g.config.Log.Handler(), slog.LevelDebug),
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			if secured, ok := conn.(*tls.Conn); ok {
				conn = secured.NetConn()
			}
			return context.WithValue(ctx, rawConnKey{}, conn)
		},
	}
}

func (g *Gateway) serveWeb() {
	listener := netutil.LimitListener(g.config.WS, g.config.Settings.MaxLinks)
	if g.config.TLS != nil {
		config := g.config.TLS.Clone()
		config.NextProtos = []string{"http/1.1"}
		listener = tls.NewListener(listener, config)
	}
	if err := g.web.Serve(listener); g.ctx.Err() == nil {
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

func (g *Gateway) upgrade(w http.ResponseWriter, r *http.Request) {
	if g.opening.Add(1) > int64(g.config.Settings.MaxPending) || !g.enter() {
		g.opening.Add(-1)
		g.drop(dropHandshakeLimit)
		http.Error(w, "this node takes no more connections just now", http.StatusServiceUnavailable)
		return
	}
	socket, err := websocket.Accept(w, r, &websocket.AcceptOptions{
		OriginPatterns:     g.config.Origins,
		InsecureSkipVerify: len(g.config.Origins) == 0,
	})
	if err != nil {
		g.opening.Add(-1)
		g.running.Done()
		g.drop(dropBadUpgrade)
		return
	}
	remote, _ := netip.ParseAddrPort(r.RemoteAddr)
	link := &wsLink{gateway: g, conn: wsconn.New(socket, r.Context().Value(rawConnKey{}).(net.Conn)), remote: remote}
	// Returning frees the request, and the deep stack that served it.
	go func() {
		defer g.running.Done()
		defer context.AfterFunc(g.ctx, link.conn.Close)()
		g.open(link)
		link.conn.Close()
		<-link.conn.Done()
	}()
}

// open answers a WebSocket's first frame, and serves the link if it is accepted.
func (g *Gateway) open(link *wsLink) {
	seat, refusal, err := g.readToken(link)
	g.opening.Add(-1)
	if err != nil {
		g.reject(err)
		if refusal != 0 {
			g.countRefusal(refusal)
			link.reply(&wirev1.OpenReply{Status: refusal})
		}
		return
	}
	verdict := g.decide(link.claims.MatchID, transport.WebSocket, false)
	if verdict.owner.IsValid() {
		g.relayWebSocket(link, seat, verdict.owner)
		return
	}
	link.reply(verdict.reply)
	if verdict.accepted() {
		link.serve()
	}
}

var errWrongVersion = errors.New("wrong protocol version")

// readToken fills in the link's claims. With an error it gives the refusal to send, if any.
func (g *Gateway) readToken(link *wsLink) (token.Token, wirev1.OpenStatus, error) {
	ctx, cancel := context.WithTimeout(g.ctx, openTimeout)
	defer cancel()
	var open wirev1.Open
	frame, err := link.conn.ReceiveOpening(ctx)
	if err == nil {
		err = open.UnmarshalVT(frame)
	}
	if err != nil {
		return token.Token{}, 0, err
	}
	if open.Version != transport.Version {
		return token.Token{}, wirev1.OpenStatus_OPEN_STATUS_WRONG_VERSION, errWrongVersion
	}
	seat, err := token.Parse(open.Token)
	if err == nil {
		link.claims, err = token.Verify(g.config.Keys, seat)
	}
	return seat, wirev1.OpenStatus_OPEN_STATUS_BAD_TOKEN, err
}
