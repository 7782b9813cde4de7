// Package gateway is a node's door for players. It ends UDP handshakes, WebSockets and WebTransport sessions,
// checks tokens, and then hands the link to the actors, redirects it, or relays it to the owner.
package gateway

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rally/rally/internal/auth/keyring"
	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/base/wait"
	"github.com/rally/rally/internal/telemetry"
	"github.com/rally/rally/internal/transport"
	"github.com/rally/rally/internal/transport/datagram"
	"github.com/rally/rally/internal/transport/handshake"
	"github.com/rally/rally/internal/transport/relay"
	"github.com/rally/rally/internal/transport/standby"
	"github.com/rally/rally/internal/transport/tcpsock"
	"github.com/rally/rally/internal/transport/udpsock"
)

// Config is what a gateway is made from. It takes the sockets over, and each may be nil.
type Config struct {
	// Name is the node's name in the cluster.
	Name       string
	UDP, Relay *net.UDPConn
	WS         net.Listener
	// TLS, if set, makes WS speak wss.
	TLS *tls.Config
	// WebTransport needs WebTransportTLS.
	WebTransport    *net.UDPConn
	WebTransportTLS *tls.Config
	// Origins are the pages that may connect, as patterns such as "*.example.com" or
	// "https://example.com". With none, any page may: the token is the credential.
	Origins []string
	// Probes answer a plain GET of their paths on the WebSocket port.
	Probes map[string]func() bool
	// Route finds what answers any other request there that is no WebSocket. It may be nil, or return nil.
	Route func(*http.Request) http.Handler
	// Public is what clients are told of this node.
	Public token.Endpoint
	Keys   *keyring.Ring
	// Settings, if zero, are the defaults.
	Settings Settings
	Metrics  *telemetry.Metrics
	Log      *slog.Logger
}

// Gateway serves one node's sockets for players.
type Gateway struct {
	config   Config
	tag      transport.NodeTag
	metrics  *telemetry.Metrics
	router   transport.Router
	acceptor transport.Acceptor
	standby  *standby.Links

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	public, peers *udpsock.Socket
	web           *http.Server
	pollers       *tcpsock.Pollers
	quic          *quicDoor
	tokenless     atomic.Int64
	codec         *relay.Codec
	resolver      relay.Resolver
	// gate belongs to the public socket's goroutine.
	gate *handshake.Gate

	// exchanges bounds the key exchanges that run at once, so that ticks do not queue behind a crowd.
	exchanges   chan struct{}
	handshakeMu sync.Mutex
	handshakes  *handshake.Table[path]

	mu      sync.RWMutex
	links   map[datagram.ID]*udpLink
	tunnels map[uint64]*tunnel
}

// New makes a gateway that does not yet serve. If it fails, it closes the sockets.
func New(config Config) (*Gateway, error) {
	config.Settings = cmp.Or(config.Settings, DefaultSettings())
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	g := &Gateway{
		config:     config,
		tag:        transport.TagOf(config.Name),
		metrics:    cmp.Or(config.Metrics, new(telemetry.Metrics)),
		codec:      relay.NewCodec(config.Keys),
		gate:       handshake.NewGate(config.Settings.CookieRate),
		handshakes: handshake.NewTable[path](config.Settings.MaxPending),
		exchanges:  make(chan struct{}, max(runtime.GOMAXPROCS(0)/2, 1)),
		links:      map[datagram.ID]*udpLink{},
		tunnels:    map[uint64]*tunnel{},
	}
	g.ctx, g.cancel = context.WithCancel(context.Background())
	g.web, g.pollers = g.newWebServer(), tcpsock.NewPollers(config.Settings.ReadCadence)
	// The other half is always left to links that are in use.
	g.standby = standby.NewLinks(config.Settings.MaxLinks/2, g.Flush, g.metrics)
	var publicErr, peersErr, quicErr error
	g.public, publicErr = g.takeOver(config.UDP, transport.MaxDatagram)
	g.peers, peersErr = g.takeOver(config.Relay, relay.MaxFrame)
	g.quic, quicErr = g.newQUICDoor()
	if err := errors.Join(publicErr, peersErr, quicErr, config.Settings.Validate(), checkOrigins(config.Origins)); err != nil {
		g.Close()
		return nil, fmt.Errorf("gateway: %w", err)
	}
	return g, nil
}

func (g *Gateway) takeOver(conn *net.UDPConn, maxSize int) (*udpsock.Socket, error) {
	if conn == nil {
		return nil, nil
	}
	return udpsock.New(conn, g.socketOptions(maxSize))
}

func (g *Gateway) socketOptions(maxSize int) udpsock.Options {
	return udpsock.Options{
		MaxSize: maxSize,
		Cadence: g.config.Settings.ReadCadence,
		Unsent:  func(count int) { g.metrics.Drops.Add(dropBackedUp, count) },
		Sampled: func(backlog udpsock.Backlog) {
			g.metrics.UDPBacklog.Observe(backlog.Wait)
			g.metrics.Drops.Add(telemetry.DropReceiveBuffer, backlog.Dropped)
		},
	}
}

// Serve starts serving, and returns at once.
func (g *Gateway) Serve(router transport.Router, acceptor transport.Acceptor) {
	g.router, g.acceptor = router, acceptor
	if g.public != nil {
		g.running.Go(func() { g.public.Serve(g.readPublic) })
	}
	if g.peers != nil {
		g.running.Go(func() { g.peers.Serve(g.readPeers) })
	}
	if g.config.WS != nil {
		g.running.Go(g.serveWeb)
	}
	if g.quic != nil {
		g.quic.serve()
	}
	g.running.Go(func() {
		for wait.Sleep(g.ctx, standby.SweepEvery) {
			g.standby.Sweep(time.Now(), router.Live)
		}
	})
}

// accept hands over a link whose first envelope has arrived.
func (g *Gateway) accept(link transport.Link, isStandby bool) (transport.Sink, bool) {
	if isStandby {
		return g.standby.Add(link, g.acceptor, time.Now())
	}
	return g.acceptor.Accept(link)
}

// Announce tells the clients that keep standby links here that their match has come to this node.
func (g *Gateway) Announce(matchID string, epoch uint64) { g.standby.Announce(matchID, epoch) }

// Flush sends what all links have queued.
func (g *Gateway) Flush() {
	if g.public != nil {
		g.public.Flush()
	}
	if g.peers != nil {
		g.peers.Flush()
	}
}

// Close tells every client that its link has ended, frees the ports and waits for its goroutines.
func (g *Gateway) Close() {
	g.mu.Lock()
	g.cancel()
	links := slices.Collect(maps.Values(g.links))
	g.mu.Unlock()
	for _, link := range links {
		link.shutDown()
	}
	g.web.Close()
	if g.config.WS != nil {
		g.config.WS.Close()
	}
	if g.quic != nil {
		g.quic.close()
	}
	for _, socket := range []*udpsock.Socket{g.public, g.peers} {
		if socket != nil {
			socket.Close()
		}
	}
	g.running.Wait()
	g.pollers.Close()
}
