// Package wsconn carries envelopes over a WebSocket, one a frame, without ever blocking a sender.
package wsconn

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/rally/rally/internal/auth/token"
)

const (
	// MaxOpening bounds the first frame each way. A longer frame, at any time, closes the socket.
	MaxOpening = token.MaxLength + 64
	// MaxQueued bounds the bytes that wait for a blocked socket. It holds the largest snapshot.
	MaxQueued = 384 << 10
	// keptBuffer is the largest queue that is kept for reuse.
	keptBuffer = 4 << 10
	// closeGrace is how long a peer has to take the last frames.
	closeGrace = time.Second
)

var (
	// ErrBadFrame is a text frame, or one that is too long. It was skipped, and the socket is intact.
	ErrBadFrame = errors.New("WebSocket frame is not an envelope")
	// ErrBackedUp means that a frame was dropped because MaxQueued bytes are waiting.
	ErrBackedUp = errors.New("WebSocket is backed up")
)

// Conn is an open WebSocket. One goroutine may receive, and any may send and close.
type Conn struct {
	reader
	raw  io.Closer
	wake chan struct{}
	done chan struct{}

	mu sync.Mutex
	// queue is frames, each behind two bytes of length.
	queue   []byte
	closing bool
}

// New starts a socket's writer, which runs until Close. Closing raw, the TCP connection beneath,
// is how a peer that has stopped reading is cut off.
func New(socket *websocket.Conn, raw io.Closer) *Conn {
	c := &Conn{reader: newReader(socket), raw: raw, wake: make(chan struct{}, 1), done: make(chan struct{})}
	go c.write()
	return c
}

// Send queues a copy of a frame of at most MaxOpening bytes.
func (c *Conn) Send(frame []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closing {
		return net.ErrClosed
	}
	if len(c.queue)+len(frame) > MaxQueued {
		return ErrBackedUp
	}
	c.queue = append(binary.BigEndian.AppendUint16(c.queue, uint16(len(frame))), frame...)
	c.wakeWriter()
	return nil
}

// Close sends what is queued and closes the socket, in the background.
func (c *Conn) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closing {
		return
	}
	c.closing = true
	c.wakeWriter()
	go func() {
		select {
		case <-c.done:
		case <-time.After(closeGrace):
			c.raw.Close()
		}
	}()
}

// Done is closed when the socket is.
func (c *Conn) Done() <-chan struct{} { return c.done }

func (c *Conn) wakeWriter() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

func (c *Conn) write() {
	defer close(c.done)
	var frames []byte
	for closing := false; !closing; {
		<-c.wake
		if cap(frames) > keptBuffer {
			frames = nil
		}
		c.mu.Lock()
		frames, c.queue, closing = c.queue, frames[:0], c.closing
		c.mu.Unlock()
		for rest := frames; len(rest) > 0; {
			end := 2 + int(binary.BigEndian.Uint16(rest))
			if c.socket.Write(context.Background(), websocket.MessageBinary, rest[2:end]) != nil {
				c.raw.Close() // The reader finds out, and calls Close.
				break
			}
			rest = rest[end:]
		}
	}
	_ = c.socket.Close(websocket.StatusNormalClosure, "") // The peer may be gone already.
}
