package dial

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/transport"
	"github.com/rally/rally/internal/transport/refusal"
	"github.com/rally/rally/internal/transport/wsconn"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// Session is a WebSocket or a WebTransport session, whose own TLS guards the token and the envelopes.
type Session interface {
	// Open sends the first message and returns the answer.
	Open(ctx context.Context, request []byte) ([]byte, error)
	// Send fails with net.ErrClosed once the session is closed. Any other error is a loss.
	Send(envelope []byte) error
	Receive() ([]byte, error)
	Close()
	Done() <-chan struct{}
}

// On opens a link on a session, which it takes over.
func On(ctx context.Context, session Session, seat token.Token, standbyID uint64) (Conn, error) {
	c := &sessionConn{session: session}
	if err := c.open(ctx, seat, standbyID); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

type sessionConn struct {
	traffic
	session Session
}

func (c *sessionConn) open(ctx context.Context, seat token.Token, standbyID uint64) error {
	request, err := (&wirev1.Open{Version: transport.Version, Token: seat.Text(), StandbyId: standbyID}).MarshalVT()
	if err != nil || len(request) > wsconn.MaxOpening {
		return refusal.ErrBadToken
	}
	var reply wirev1.OpenReply
	answer, err := c.session.Open(ctx, request)
	if err == nil {
		err = reply.UnmarshalVT(answer)
	}
	if err != nil {
		return fmt.Errorf("read the server's first message: %w", err)
	}
	c.sent.Add(uint64(len(request)))
	c.received.Add(uint64(len(answer)))
	return replyError(&reply, standbyID)
}

func (c *sessionConn) Send(envelope []byte) error {
	if len(envelope) > transport.MaxPayload {
		return ErrTooLarge
	}
	switch err := c.session.Send(envelope); {
	case err == nil:
		c.sent.Add(uint64(len(envelope)))
	case errors.Is(err, net.ErrClosed):
		return ErrClosed
	}
	return nil
}

func (c *sessionConn) Receive() ([]byte, error) {
	envelope, err := c.session.Receive()
	if err != nil {
		c.Close()
		return nil, fmt.Errorf("%w: %w", ErrClosed, err)
	}
	c.received.Add(uint64(len(envelope)))
	return envelope, nil
}

func (c *sessionConn) Close() { c.session.Close() }

func (c *sessionConn) Wait(ctx context.Context) {
	select {
	case <-c.session.Done():
	case <-ctx.Done():
	}
}
