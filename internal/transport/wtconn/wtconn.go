// Package wtconn carries envelopes over a WebTransport session, one a datagram, without ever blocking a sender.
package wtconn

import (
	"context"
	"encoding/binary"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	"github.com/quic-go/webtransport-go"
)

const (
	// MaxQueued bounds the bytes that wait for QUIC's congestion window. It holds the largest snapshot.
	MaxQueued = 384 << 10
	// keptBuffer is the largest queue that is kept for reuse.
	keptBuffer = 4 << 10
	// closeGrace is how long a peer has to take the last datagrams, or a refusal.
	closeGrace = time.Second
	// closeMargin, beyond a round trip, lets the peer read the last datagram before the close discards it.
	closeMargin = 20 * time.Millisecond
)

// ErrBackedUp means that an envelope was dropped because MaxQueued bytes are waiting.
var ErrBackedUp = errors.New("WebTransport session is backed up")

// empty stands for an envelope of no bytes, which not every browser can send. It decodes as no envelope.
const empty = "\x00"

// Conn is an open session, with a QUIC connection of its own. One goroutine may receive, and any may send and close.
type Conn struct {
	quic    *quic.Conn
	session *webtransport.Session
	// opening is the stream on which the server's end owes its reply.
	opening *webtransport.Stream
	// open ends when Close is called.
	open    context.Context
	endOpen context.CancelFunc
	wake    chan struct{}
	done    chan struct{}

	mu sync.Mutex
	// queue is datagrams, each behind two bytes of length.
	queue   []byte
	closing bool
	// refused tells that the last thing sent was a reply that opens no link.
	refused bool
}

// New starts a session's writer, which runs until Close.
func New(conn *quic.Conn, session *webtransport.Session) *Conn {
	c := &Conn{quic: conn, session: session, wake: make(chan struct{}, 1), done: make(chan struct{})}
	c.open, c.endOpen = context.WithCancel(context.Background())
	go c.write()
	return c
}

// Receive waits for an envelope. The peer decides its size, up to that of a QUIC packet.
func (c *Conn) Receive() ([]byte, error) {
	envelope, err := c.session.ReceiveDatagram(c.open)
	if string(envelope) == empty {
		return envelope[:0], err
	}
	return envelope, err
}

// Send queues a copy of an envelope of at most transport.MaxPayload bytes.
func (c *Conn) Send(envelope []byte) error {
	if len(envelope) == 0 {
		envelope = []byte(empty)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closing {
		return net.ErrClosed
	}
	if len(c.queue)+len(envelope) > MaxQueued {
		return ErrBackedUp
	}
	c.queue = append(binary.BigEndian.AppendUint16(c.queue, uint16(len(envelope))), envelope...)
	c.wakeWriter()
	return nil
}

// Close sends what is queued and closes the connection, in the background.
func (c *Conn) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closing {
		return
	}
	c.closing = true
	c.endOpen()
	c.wakeWriter()
	go func() {
		select {
		case <-c.done:
		case <-time.After(closeGrace):
			Abort(c.quic)
		}
	}()
}

// Abort closes a connection at once, and tells the peer.
func Abort(conn *quic.Conn) {
	_ = conn.CloseWithError(quic.ApplicationErrorCode(http3.ErrCodeNoError), "") // It never fails.
}

// Done is closed when the connection is, after Close.
func (c *Conn) Done() <-chan struct{} { return c.done }

func (c *Conn) wakeWriter() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// write has a goroutine because QUIC blocks a sender once 32 datagrams wait for its congestion window.
func (c *Conn) write() {
	defer close(c.done)
	var datagrams []byte
	for closing := false; !closing; {
		<-c.wake
		if cap(datagrams) > keptBuffer {
			datagrams = nil
		}
		c.mu.Lock()
		datagrams, c.queue, closing = c.queue, datagrams[:0], c.closing
		c.mu.Unlock()
		for rest := datagrams; len(rest) > 0; {
			end := 2 + int(binary.BigEndian.Uint16(rest))
			// One that is too large for the peer is lost. If the session has ended, the reader finds out.
			_ = c.session.SendDatagram(rest[2:end])
			rest = rest[end:]
		}
	}
	c.linger()
	Abort(c.quic)
}

// linger waits for the peer to close, but no longer than it needs to read what was sent last.
func (c *Conn) linger() {
	wait := c.quic.ConnectionStats().SmoothedRTT + closeMargin
	c.mu.Lock()
	if c.refused {
		wait = closeGrace
	}
	c.mu.Unlock()
	select {
	case <-c.session.Context().Done():
	case <-time.After(wait):
	}
}
