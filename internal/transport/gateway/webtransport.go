package gateway

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	"github.com/quic-go/webtransport-go"
	"golang.org/x/time/rate"

	"github.com/rally/rally/internal/auth/origin"
	"github.com/rally/rally/internal/transport"
	"github.com/rally/rally/internal/transport/udpsock"
	"github.com/rally/rally/internal/transport/wtconn"
)

const (
	// maxQUICPacket is the largest that quic-go reads, and tells its peers of.
	maxQUICPacket = 1452
	purposeReset  = "quic stateless reset"
)

// literalPattern keeps the brackets of an IPv6 address from reading as a class of characters.
var literalPattern = strings.NewReplacer("[", `\[`, "]", `\]`)

// quicDoor takes WebTransport sessions, one for each QUIC connection.
type quicDoor struct {
	gateway   *Gateway
	socket    *udpsock.PacketConn
	transport *quic.Transport
	listener  *quic.EarlyListener
	server    *webtransport.Server
	// connections counts from the first packet of a handshake.
	connections atomic.Int64
	// serving has the accepting goroutine and each connection's, which need the socket until they end.
	serving sync.WaitGroup
}

// visit is a QUIC connection's progress towards a link.
type visit struct {
	conn *quic.Conn
	// tokenBy is when it is closed, unless it has shown a token.
	tokenBy time.Time
	// shown frees its place among the tokenless. It may be called again.
	shown func()
	// requested is set by its first request, and linked once a link has the job of closing it.
	requested, linked atomic.Bool
}

type visitKey struct{}

func (g *Gateway) newQUICDoor() (*quicDoor, error) {
	if g.config.WebTransport == nil {
		return nil, nil
	}
	socket, err := udpsock.NewPacketConn(g.config.WebTransport, g.socketOptions(maxQUICPacket))
	if err != nil {
		return nil, err
	}
	d := &quicDoor{gateway: g, socket: socket}
	unproven := rate.NewLimiter(rate.Limit(g.config.Settings.CookieRate), g.config.Settings.CookieRate)
	d.transport = &quic.Transport{
		Conn: socket, ConnContext: d.admit, StatelessResetKey: g.resetKey(),
		VerifySourceAddress: func(net.Addr) bool {
			if unproven.Allow() {
				return false
			}
			g.drop(dropNeedsCookie)
			return true
		},
	}
	origins := g.origins()
	d.server = &webtransport.Server{
		H3:          &http3.Server{Handler: http.HandlerFunc(d.upgrade), MaxHeaderBytes: maxHeaderBytes},
		Config:      wtconn.SessionConfig(),
		CheckOrigin: func(r *http.Request) bool { return origin.Admitted(r, origins) },
	}
	d.listener, err = d.transport.ListenEarly(http3.ConfigureTLSConfig(g.config.WebTransportTLS), wtconn.QUICConfig())
	return d, err
}

// resetKey lets a node that has restarted tell its former clients so. No other node can end their connections with it.
func (g *Gateway) resetKey() *quic.StatelessResetKey {
	key := g.config.Keys.Signing(purposeReset)
	mac := hmac.New(sha256.New, key.Secret[:])
	mac.Write([]byte(g.config.Name))
	return (*quic.StatelessResetKey)(mac.Sum(nil))
}

// origins adds the node's own page to a list, since that is on another port and may open a WebSocket.
func (g *Gateway) origins() []string {
	own, err := url.Parse(g.config.Public.WS)
	if err != nil || len(g.config.Origins) == 0 {
		return g.config.Origins
	}
	return append(slices.Clone(g.config.Origins), literalPattern.Replace(own.Host))
}

// admit comes before any costly work for a connection. The context ends with the connection or its handshake.
func (d *quicDoor) admit(ctx context.Context, _ *quic.ClientInfo) (context.Context, error) {
	g := d.gateway
	v := &visit{tokenBy: time.Now().Add(openTimeout), shown: sync.OnceFunc(func() { g.tokenless.Add(-1) })}
	tokenless, connections := g.tokenless.Add(1), d.connections.Add(1)
	leave := func() {
		v.shown()
		d.connections.Add(-1)
	}
	switch {
	case tokenless > int64(g.config.Settings.MaxPending):
		g.drop(dropHandshakeLimit)
	case connections > int64(g.config.Settings.MaxLinks):
		g.drop(dropLinkLimit)
	default:
		context.AfterFunc(ctx, leave)
		return context.WithValue(ctx, visitKey{}, v), nil
	}
	leave()
	return nil, errFull
}

func (d *quicDoor) serve() {
	d.serving.Go(func() {
		for {
			conn, err := d.listener.Accept(d.gateway.ctx)
			if err != nil {
				if d.gateway.ctx.Err() == nil {
					d.gateway.config.Log.Error("the WebTransport listener stopped", "error", err)
				}
				return
			}
			d.serving.Go(func() { d.serveConn(conn) })
		}
	})
}

func (d *quicDoor) serveConn(conn *quic.Conn) {
	v := conn.Context().Value(visitKey{}).(*visit)
	v.conn = conn
	turnAway := func() {
		if !v.linked.Load() {
			wtconn.Abort(conn)
		}
	}
	defer time.AfterFunc(time.Until(v.tokenBy), turnAway).Stop()
	defer context.AfterFunc(d.gateway.ctx, turnAway)()
	if d.server.ServeQUICConn(conn) != nil {
		wtconn.Abort(conn)
	}
}

func (d *quicDoor) upgrade(w http.ResponseWriter, r *http.Request) {
	g, v := d.gateway, r.Context().Value(visitKey{}).(*visit)
	if v.requested.Swap(true) {
		g.drop(dropBadUpgrade)
		wtconn.Abort(v.conn)
		return
	}
	session, err := d.server.Upgrade(w, r)
	if err != nil {
		g.drop(dropBadUpgrade)
		w.WriteHeader(http.StatusForbidden)
		return
	}
	if !g.enter() {
		return
	}
	v.linked.Store(true)
	remote, _ := netip.ParseAddrPort(r.RemoteAddr)
	link := &socketLink{gateway: g, kind: transport.WebTransport, conn: wtconn.New(v.conn, session), remote: remote}
	// Returning frees the request, and the deep stack that served it.
	go g.run(link, r.URL, v.tokenBy, v.shown)
}

// close follows the end of the gateway's context, which has every connection tell its client.
func (d *quicDoor) close() {
	if d.listener != nil {
		d.listener.Close()
	}
	d.serving.Wait()
	d.server.Close()
	d.socket.Close()
	d.transport.Close()
}
