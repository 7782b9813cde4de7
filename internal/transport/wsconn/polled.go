package wsconn

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/rally/rally/internal/transport/tcpsock"
)

// The first byte of a whole message, and the second if a 16-bit length follows: RFC 6455, section 5.2.
const (
	binaryFrame = 0x82
	closeFrame  = 0x88
	longLength  = 126
)

// Polled is the server's end of a WebSocket whose connection has been detached. It needs no goroutine
// to write, and must be read within Run. The library parses frames; a server's own are only a length and the bytes.
type Polled struct {
	reader
	raw  *tcpsock.Socket
	done chan struct{}

	mu sync.Mutex
	// stream is the connection above TLS. Each frame is one write, so those of the library fall between.
	stream  io.Writer
	frame   []byte
	closing bool
}

// NewPolled takes a socket, the stream that it was made on, and the connection beneath that.
func NewPolled(socket *websocket.Conn, stream io.Writer, raw *tcpsock.Socket) *Polled {
	return &Polled{reader: newReader(socket), raw: raw, stream: stream, done: make(chan struct{})}
}

// Run runs a function that receives, and waits for nothing else.
func (c *Polled) Run(receiver func()) { c.raw.Run(receiver) }

// Send writes a frame of at most MaxOpening bytes.
func (c *Polled) Send(frame []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closing {
		return net.ErrClosed
	}
	if c.raw.Backlog()+len(frame) > MaxQueued {
		return ErrBackedUp
	}
	return c.write(binaryFrame, frame)
}

func (c *Polled) write(kind byte, payload []byte) error {
	if len(payload) < longLength {
		c.frame = append(c.frame[:0], kind, byte(len(payload)))
	} else {
		c.frame = binary.BigEndian.AppendUint16(append(c.frame[:0], kind, longLength), uint16(len(payload)))
	}
	c.frame = append(c.frame, payload...)
	if _, err := c.stream.Write(c.frame); err != nil {
		c.raw.Close() // The reader finds out, and calls Close.
		return net.ErrClosed
	}
	return nil
}

// Close sends what is queued and closes the socket, in the background.
func (c *Polled) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closing {
		return
	}
	c.closing = true
	_ = c.write(closeFrame, binary.BigEndian.AppendUint16(nil, uint16(websocket.StatusNormalClosure)))
	c.raw.CloseWrite()
	go c.linger()
}

// linger reads to the peer's end, since closing with bytes unread would reset the connection, and could lose the last frames.
func (c *Polled) linger() {
	defer close(c.done)
	defer time.AfterFunc(closeGrace, c.raw.Close).Stop()
	c.Run(func() {
		for _, err := c.Receive(); err == nil || errors.Is(err, ErrBadFrame); {
			_, err = c.Receive()
		}
	})
	_ = c.socket.CloseNow()
}

// Done is closed when the socket is.
func (c *Polled) Done() <-chan struct{} { return c.done }
