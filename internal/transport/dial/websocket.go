package dial

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"

	"github.com/coder/websocket"

	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/transport"
	"github.com/rally/rally/internal/transport/refusal"
	"github.com/rally/rally/internal/transport/wsconn"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// WebSocket opens a link. Once it has returned, ctx has no effect on the link.
func WebSocket(ctx context.Context, url string, seat token.Token, options Options) (Conn, error) {
	web := &http.Transport{DialContext: options.dial, TLSClientConfig: options.TLS, Proxy: http.ProxyFromEnvironment}
	defer web.CloseIdleConnections()
	var raw net.Conn
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) { raw = got.Conn }})
	socket, _, err := websocket.Dial(traced, url, &websocket.DialOptions{HTTPClient: &http.Client{Transport: web}}) //nolint:bodyclose // The socket owns the body.
	if err != nil {
		return nil, err
	}
	c := &wsConn{socket: wsconn.New(socket, raw)}
	if err := c.open(ctx, seat, options.StandbyID); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

type wsConn struct {
	traffic
	socket *wsconn.Conn
}

func (c *wsConn) open(ctx context.Context, seat token.Token, standbyID uint64) error {
	frame, err := (&wirev1.Open{Version: transport.Version, Token: seat.Text(), StandbyId: standbyID}).MarshalVT()
	if err != nil || len(frame) > wsconn.MaxOpening {
		return refusal.ErrBadToken
	}
	if err := c.send(frame); err != nil {
		return err
	}
	var reply wirev1.OpenReply
	frame, err = c.socket.ReceiveOpening(ctx)
	if err == nil {
		err = reply.UnmarshalVT(frame)
	}
	if err != nil {
		return fmt.Errorf("read the server's first frame: %w", err)
	}
	c.received.Add(uint64(len(frame)))
	return replyError(&reply, standbyID)
}

func (c *wsConn) Send(envelope []byte) error {
	if len(envelope) > transport.MaxPayload {
		return ErrTooLarge
	}
	return c.send(envelope)
}

func (c *wsConn) send(frame []byte) error {
	switch err := c.socket.Send(frame); {
	case err == nil:
		c.sent.Add(uint64(len(frame)))
	case !errors.Is(err, wsconn.ErrBackedUp):
		return ErrClosed
	}
	return nil
}

func (c *wsConn) Receive() ([]byte, error) {
	envelope, err := c.socket.Receive()
	if err != nil {
		c.Close()
		return nil, fmt.Errorf("%w: %w", ErrClosed, err)
	}
	c.received.Add(uint64(len(envelope)))
	return envelope, nil
}

func (c *wsConn) Close() { c.socket.Close() }

func (c *wsConn) Wait(ctx context.Context) {
	select {
	case <-c.socket.Done():
	case <-ctx.Done():
	}
}
