package client

import (
	"context"
	"crypto/tls"
	"net"
	"strings"
	"time"

	"github.com/rally/rally/client/internal/link"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/transport"
	"github.com/rally/rally/internal/transport/dial"
)

// Option changes how Join connects.
type Option func(*config)

type config struct {
	settings link.Settings
	dial     dial.Options
	schema   game.Schema
}

// Transport is a way to reach the cluster.
type Transport uint8

// The transports. Auto prefers UDP, falls back to WebSocket, and goes back when it can.
const (
	Auto      Transport = 0
	UDP                 = Transport(transport.UDP)
	WebSocket           = Transport(transport.WebSocket)
	// WebTransport is used only when it is asked for, in a program that imports client/webtransport.
	WebTransport = Transport(transport.WebTransport)
)

func (t Transport) String() string { return nameOf(t, "auto", "udp", "ws", "webtransport") }

// WithTransport limits the client to one transport.
func WithTransport(t Transport) Option {
	return func(c *config) { c.settings.Only = transport.Kind(t) }
}

// WithTLS sets how wss:// and https:// endpoints are verified. The default is the system's roots.
func WithTLS(settings *tls.Config) Option {
	return func(c *config) { c.dial.TLS = settings }
}

// WithDialer opens the client's sockets, on network "udp" or "tcp". Use it to pick an interface,
// or to send a client through `rally proxy`. It is given a name as it is, so choosing among the name's addresses is its job.
func WithDialer(dial func(ctx context.Context, network, address string) (net.Conn, error)) Option {
	return func(c *config) { c.dial.Dial = dial }
}

// WithRelay names a URL of the cluster's players' port, to play through if the token's own endpoints cannot be
// reached. It is tried after Reconnect.WebSocketAfter, and may be given more than once.
func WithRelay(url string) Option {
	if rest, isHTTP := strings.CutPrefix(url, "http"); isHTTP {
		url = "ws" + rest
	}
	separator := "?"
	if strings.Contains(url, "?") {
		separator = "&"
	}
	return func(c *config) { c.settings.Relays = append(c.settings.Relays, url+separator+transport.RelayQuery) }
}

// Reconnect tunes how a client replaces its link. A zero field keeps its default.
type Reconnect struct {
	// Silence is how long the server may be quiet before a resume starts: 300 ms.
	Silence time.Duration
	// WebSocketAfter is how long UDP is tried alone: 1.5 s.
	WebSocketAfter time.Duration
	// RetryUDPAfter is how often a client on WebSocket tries UDP again: 15 s.
	RetryUDPAfter time.Duration
	// FreshPathAfter is how long a link may be Bad before another is tried: 30 s.
	FreshPathAfter time.Duration
	// MaxBackoff bounds the pause between attempts: 500 ms.
	MaxBackoff time.Duration
	// GiveUpAfter bounds a join and each reconnect: as long as the server holds the seat, or 30 s.
	GiveUpAfter time.Duration
	// MaxAttempts bounds the attempts in a row: no bound.
	MaxAttempts int
}

// WithReconnect changes when the client looks for another link, and when it gives up.
func WithReconnect(r Reconnect) Option {
	return func(c *config) {
		s := &c.settings
		override(&s.Silence, r.Silence)
		override(&s.WebSocketAfter, r.WebSocketAfter)
		override(&s.RetryUDPAfter, r.RetryUDPAfter)
		override(&s.FreshPathAfter, r.FreshPathAfter)
		override(&s.MaxBackoff, r.MaxBackoff)
		override(&s.GiveUpAfter, r.GiveUpAfter)
		override(&s.MaxAttempts, r.MaxAttempts)
	}
}

func override[T int | time.Duration](setting *T, value T) {
	if value > 0 {
		*setting = value
	}
}
