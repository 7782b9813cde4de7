package gateway

import (
	"errors"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/transport"
	"github.com/rally/rally/internal/transport/wsconn"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// wsLink is a client's WebSocket to this node.
type wsLink struct {
	gateway     *Gateway
	conn        *wsconn.Conn
	entitlement token.Entitlement
	remote      netip.AddrPort
	onward      onward
	closed      atomic.Bool
}

func (l *wsLink) reply(reply *wirev1.OpenReply) {
	if frame, err := reply.MarshalVT(); err == nil {
		l.Send(frame)
	}
}

// serve hands the link and its envelopes to the actors, until it ends.
func (l *wsLink) serve(isStandby bool) {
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

func (l *wsLink) receive() ([]byte, bool) {
	for {
		envelope, err := l.conn.Receive()
		if errors.Is(err, wsconn.ErrBadFrame) {
			l.gateway.drop(dropJunk)
			continue
		}
		if err != nil {
			return nil, false
		}
		l.gateway.metrics.PacketsIn.Inc()
		l.gateway.metrics.BytesIn.Add(len(envelope))
		return envelope, true
	}
}

func (l *wsLink) Send(envelope []byte) {
	if len(envelope) > transport.MaxPayload {
		l.gateway.drop(dropOversized)
		return
	}
	switch err := l.conn.Send(envelope); {
	case err == nil:
		l.gateway.metrics.PacketsOut.Inc()
		l.gateway.metrics.BytesOut.Add(len(envelope))
	case errors.Is(err, wsconn.ErrBackedUp):
		l.gateway.drop(dropBackedUp)
	}
}

func (l *wsLink) Close() {
	l.closed.Store(true)
	l.conn.Close()
}

func (l *wsLink) Claims() token.Entitlement { return l.entitlement }
func (*wsLink) Kind() transport.Kind        { return transport.WebSocket }
