package wsconn

import (
	"context"
	"io"

	"github.com/coder/websocket"

	"github.com/rally/rally/internal/transport"
)

type reader struct {
	socket *websocket.Conn
	buffer []byte
}

func newReader(socket *websocket.Conn) reader {
	socket.SetReadLimit(MaxOpening)
	return reader{socket: socket}
}

// ReceiveOpening reads the first frame.
func (c *reader) ReceiveOpening(ctx context.Context) ([]byte, error) {
	kind, frame, err := c.socket.Read(ctx)
	if err == nil && kind != websocket.MessageBinary {
		return nil, ErrBadFrame
	}
	return frame, err
}

// Receive waits for an envelope, which is valid until the next call.
func (c *reader) Receive() ([]byte, error) {
	kind, frame, err := c.socket.Reader(context.Background())
	if err != nil {
		return nil, err
	}
	if c.buffer == nil {
		c.buffer = make([]byte, transport.MaxPayload+1)
	}
	for n := 0; n < len(c.buffer) && kind == websocket.MessageBinary; {
		read, err := frame.Read(c.buffer[n:])
		n += read
		if err == io.EOF { // A wrapped EOF is a frame cut short.
			if n > transport.MaxPayload {
				return nil, ErrBadFrame
			}
			return c.buffer[:n], nil
		}
		if err != nil {
			return nil, err
		}
	}
	if _, err := io.Copy(io.Discard, frame); err != nil {
		return nil, err
	}
	return nil, ErrBadFrame
}
