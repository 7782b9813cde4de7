package dial

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/transport"
	"github.com/rally/rally/internal/transport/datagram"
	"github.com/rally/rally/internal/transport/handshake"
)

const (
	repeatInterval = 250 * time.Millisecond
	// refusalGrace is how long a genuine reply may take to overrule an unauthenticated refusal.
	refusalGrace = 500 * time.Millisecond
	// maxReadErrors in a row tell a dead socket from one that reports bounced datagrams.
	maxReadErrors = 256
)

// UDP opens a link from a fresh socket, repeating its handshake until ctx ends.
// Once it has returned, ctx has no effect on the link.
func UDP(ctx context.Context, address string, seat token.Token, options Options) (Conn, error) {
	open := func(ctx context.Context, socket net.Conn) (Conn, error) {
		return Over(ctx, socket, seat, options.StandbyID)
	}
	return Each(ctx, options, "udp", address, open, Conn.Close)
}

// Over is UDP on any socket whose reads and writes are whole datagrams. It takes the socket over.
func Over(ctx context.Context, socket io.ReadWriteCloser, seat token.Token, standbyID uint64) (Conn, error) {
	c := &udpConn{socket: socket}
	answer, err := c.shakeHands(ctx, seat, standbyID)
	if err == nil {
		err = replyError(answer.Reply, standbyID)
	}
	if err != nil {
		socket.Close()
		return nil, err
	}
	c.id = datagram.ID(answer.Reply.GetConnectionId())
	c.sealer, c.opener = datagram.NewSealer(c.id, answer.Keys.Send), datagram.NewOpener(answer.Keys.Receive)
	return c, nil
}

type udpConn struct {
	traffic
	socket io.ReadWriteCloser
	id     datagram.ID
	closed atomic.Bool

	opener   datagram.Opener
	incoming [transport.MaxDatagram + 1]byte

	mu       sync.Mutex
	sealer   datagram.Sealer
	outgoing []byte
}

func (c *udpConn) shakeHands(parent context.Context, seat token.Token, standbyID uint64) (handshake.Answer, error) {
	client, err := handshake.NewClient(seat, standbyID, rand.Reader)
	if err != nil {
		return handshake.Answer{}, err
	}
	ctx, cancel := context.WithCancel(parent)
	defer cancel()
	keepOpen := context.AfterFunc(ctx, func() { c.socket.Close() })
	sendInit := func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.write(client.Init())
	}
	sendInit()
	go repeat(ctx, sendInit)

	var refused error
	for {
		packet, err := c.read()
		if err != nil {
			// A closed port fails the attempt at once, so that the next endpoint is tried.
			return handshake.Answer{}, cmp.Or(refused, parent.Err(), err)
		}
		c.mu.Lock()
		answer := client.Receive(packet)
		c.mu.Unlock()
		switch {
		case answer.Reply != nil && keepOpen():
			return answer, nil
		case answer.Resend:
			sendInit()
		case answer.Refused != nil && refused == nil:
			refused = answer.Refused
			time.AfterFunc(refusalGrace, cancel)
		}
	}
}

func repeat(ctx context.Context, send func()) {
	ticker := time.NewTicker(repeatInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			send()
		}
	}
}

func (c *udpConn) read() ([]byte, error) {
	n, err := c.socket.Read(c.incoming[:])
	c.received.Add(uint64(n))
	return c.incoming[:n], err
}

func (c *udpConn) write(packet []byte) {
	n, _ := c.socket.Write(packet) // A failed write is a lost packet.
	c.sent.Add(uint64(max(n, 0)))
}

func (c *udpConn) seal(kind datagram.Type, payload []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.outgoing = c.sealer.Seal(c.outgoing[:0], kind, payload)
	c.write(c.outgoing)
}

func (c *udpConn) Send(envelope []byte) error {
	if len(envelope) > transport.MaxPayload {
		return ErrTooLarge
	}
	if c.closed.Load() {
		return ErrClosed
	}
	c.seal(datagram.Envelope, envelope)
	return nil
}

func (c *udpConn) Receive() ([]byte, error) {
	for failures := 0; ; {
		packet, err := c.read()
		if err != nil {
			// ICMP errors are not authenticated, so a few do not end the link.
			failures++
			if failures < maxReadErrors && !errors.Is(err, net.ErrClosed) {
				continue
			}
			c.Close()
			return nil, ErrClosed
		}
		failures = 0
		header, err := datagram.ParseHeader(packet)
		if err != nil || !header.Type.Sealed() || header.ID != c.id {
			continue
		}
		payload, _, err := c.opener.Open(packet)
		switch {
		case err != nil:
		case header.Type == datagram.Envelope:
			return payload, nil
		case header.Type == datagram.Challenge:
			c.seal(datagram.Response, payload)
		case header.Type == datagram.Close:
			c.closed.Store(true)
			c.socket.Close()
			return nil, ErrClosed
		}
	}
}

func (*udpConn) Wait(context.Context) {}

func (c *udpConn) Close() {
	if !c.closed.Swap(true) {
		c.seal(datagram.Close, nil)
		c.socket.Close()
	}
}

type traffic struct{ sent, received atomic.Uint64 }

func (t *traffic) Traffic() (sent, received uint64) { return t.sent.Load(), t.received.Load() }
