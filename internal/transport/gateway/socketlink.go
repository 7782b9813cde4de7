package gateway

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/transport"
	"github.com/rally/rally/internal/transport/wsconn"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

var errFull = errors.New("this node takes no more connections just now")

// clientConn is a WebSocket or a WebTransport session. Only ReceiveOpening, Reply and Receive may block.
type clientConn interface {
	ReceiveOpening(context.Context) ([]byte, error)
	// Reply answers the opening, and says whether envelopes may follow.
	Reply(reply []byte, opens bool) error
	Receive() ([]byte, error)
	// Send fails with net.ErrClosed once the connection is closed, and otherwise only if it is backed up.
	Send(envelope []byte) error
	Close()
	Done() <-chan struct{}
}

// socketLink is a client's WebSocket or WebTransport session to this node.
type socketLink struct {
	gateway     *Gateway
	kind        transport.Kind
	conn        clientConn
	entitlement token.Entitlement
	remote      netip.AddrPort
	onward      onward
	closed      atomic.Bool
}

func (l *socketLink) reply(reply *wirev1.OpenReply) {
	if frame, err := reply.MarshalVT(); err == nil {
		l.count(l.conn.Reply(frame, opensLink(reply)), len(frame))
	}
}

// read runs a function that receives from the link. It must wait for nothing else, since it may share its goroutine with other links'.
func (l *socketLink) read(receiver func()) {
	if polled, ok := l.conn.(polledWebSocket); ok {
		polled.Run(receiver)
	} else {
		receiver()
	}
}

// serve hands the link and its envelopes to the actors, until it ends.
func (l *socketLink) serve(isStandby bool) {
	silent := time.AfterFunc(openTimeout, l.conn.Close)
	envelope, ok := l.receive()
	silent.Stop()
	if !ok {
		return
	}
	sink, ok := l.gateway.accept(l, isStandby)
	if !ok {
		return
	}
	for ; ok && !l.closed.Load(); envelope, ok = l.receive() {
		sink.Receive(time.Now(), envelope)
		l.gateway.Flush()
	}
	if !l.closed.Swap(true) {
		sink.Closed()
		l.gateway.Flush()
	}
}

func (l *socketLink) receive() ([]byte, bool) {
	for {
		envelope, err := l.conn.Receive()
		if errors.Is(err, wsconn.ErrBadFrame) {
			l.gateway.drop(dropJunk)
			continue
		}
		if err != nil {
			return nil, false
		}
		if len(envelope) > transport.MaxPayload {
			l.gateway.drop(dropOversized)
			continue
		}
		l.gateway.metrics.PacketsIn.Inc()
		l.gateway.metrics.BytesIn.Add(len(envelope))
		return envelope, true
	}
}

func (l *socketLink) Send(envelope []byte) {
	if len(envelope) > transport.MaxPayload {
		l.gateway.drop(dropOversized)
		return
	}
	l.count(l.conn.Send(envelope), len(envelope))
}

// count takes the outcome of a send.
func (l *socketLink) count(err error, size int) {
	switch {
	case err == nil:
		l.gateway.metrics.PacketsOut.Inc()
		l.gateway.metrics.BytesOut.Add(size)
	case !errors.Is(err, net.ErrClosed):
		l.gateway.drop(dropBackedUp)
	}
}

func (l *socketLink) Close() {
	l.closed.Store(true)
	l.conn.Close()
}

func (l *socketLink) Claims() token.Entitlement { return l.entitlement }
func (l *socketLink) Kind() transport.Kind      { return l.kind }
