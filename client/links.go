package client

import (
	"context"

	"github.com/rally/rally/client/internal/link"
	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/transport"
	"github.com/rally/rally/internal/transport/dial"
)

// links is the machine's link.Network. The client's mutex guards it.
type links struct {
	client  *Client
	seat    token.Token
	options dial.Options
	open    map[link.ID]*socket
	// sent and received are the bytes of the links that have closed.
	sent, received uint64
}

type socket struct {
	cancel context.CancelFunc
	// conn is nil during the dial.
	conn dial.Conn
}

func (l *links) Dial(id link.ID, target link.Target) { l.DialStandby(id, target, 0) }

func (l *links) DialStandby(id link.ID, target link.Target, standbyID uint64) {
	options, seat := l.options, l.seat
	options.StandbyID, options.Pinned = standbyID, target.Endpoint.Pinned
	ctx, cancel := context.WithCancel(context.Background())
	l.open[id] = &socket{cancel: cancel}
	go func() {
		defer cancel()
		err := l.serve(ctx, id, target, seat, options)
		l.client.machine.Lost(id, err, l.client.lock())
		l.client.unlock()
	}()
}

func (l *links) Trust(certificateHashes [][]byte) { l.seat.CertificateHashes = certificateHashes }

// serve dials a link and reads from it until it ends.
func (l *links) serve(ctx context.Context, id link.ID, target link.Target, seat token.Token, options dial.Options) error {
	open, c := dial.UDP, l.client
	switch target.Kind {
	case transport.WebSocket:
		open = dial.WebSocket
	case transport.WebTransport:
		open = dial.WebTransport
	}
	conn, err := open(ctx, target.Address(), seat, options)
	if err != nil {
		return err
	}
	now := c.lock()
	if s := l.open[id]; s != nil {
		s.conn = conn
		c.machine.Opened(id, now)
	} else {
		conn.Close()
	}
	c.unlock()
	for {
		envelope, err := conn.Receive()
		if err != nil {
			return err
		}
		c.machine.Receive(id, envelope, c.lock())
		c.unlock()
	}
}

func (l *links) Send(id link.ID, envelope []byte) {
	// A link that cannot send is found out by its silence, or by its reader.
	_ = l.open[id].conn.Send(envelope)
}

func (l *links) Close(id link.ID) {
	s := l.open[id]
	delete(l.open, id)
	s.cancel()
	if s.conn != nil {
		s.conn.Close()
		sent, received := s.conn.Traffic()
		l.sent, l.received = l.sent+sent, l.received+received
	}
}

func (l *links) conns() (conns []dial.Conn) {
	for _, s := range l.open {
		if s.conn != nil {
			conns = append(conns, s.conn)
		}
	}
	return conns
}

func (l *links) traffic() (sent, received uint64) {
	sent, received = l.sent, l.received
	for _, s := range l.open {
		if s.conn != nil {
			up, down := s.conn.Traffic()
			sent, received = sent+up, received+down
		}
	}
	return sent, received
}
