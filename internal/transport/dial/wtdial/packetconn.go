package wtdial

import (
	"errors"
	"net"
	"sync/atomic"
)

// maxReadErrors in a row tell a dead socket from one that reports bounced datagrams.
const maxReadErrors = 256

// packetConn is a connected socket as QUIC wants it.
type packetConn struct {
	net.Conn
	// Until it is established, a closed port fails the attempt at once, so that the next endpoint is tried.
	established atomic.Bool
}

func (c *packetConn) ReadFrom(buffer []byte) (int, net.Addr, error) {
	for failures := 1; ; failures++ {
		n, err := c.Read(buffer)
		// ICMP errors are not authenticated, so a few do not end the link.
		if err == nil || !c.established.Load() || failures == maxReadErrors || errors.Is(err, net.ErrClosed) {
			return n, c.RemoteAddr(), err
		}
	}
}

func (c *packetConn) WriteTo(packet []byte, _ net.Addr) (int, error) {
	if n, err := c.Write(packet); !c.established.Load() {
		return n, err
	}
	return len(packet), nil // A failed write is a lost packet.
}

// One link needs no larger buffers, and quic-go logs a warning unless it can ask for them.
func (*packetConn) SetReadBuffer(int) error  { return nil }
func (*packetConn) SetWriteBuffer(int) error { return nil }
