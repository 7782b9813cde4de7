package udpsock

import (
	"errors"
	"iter"
	"net"
	"net/netip"
	"runtime"
	"sync"
	"time"
)

// PacketConn is a Socket as a net.PacketConn, which gives a library that reads and writes one datagram
// at a time the benefit of batches. One goroutine must read from it until that fails. It has no deadlines.
type PacketConn struct {
	socket *Socket
	local  net.Addr
	// next resumes the socket's reader as a coroutine, and batch is what remains of its last read.
	next  func() ([]Packet, bool)
	batch []Packet

	queued    chan struct{}
	closed    chan struct{}
	closeOnce sync.Once
}

// NewPacketConn takes over a connection, which the caller must not use again.
func NewPacketConn(conn *net.UDPConn, options Options) (*PacketConn, error) {
	c := &PacketConn{local: conn.LocalAddr(), queued: make(chan struct{}, 1), closed: make(chan struct{})}
	var err error
	if c.socket, err = New(conn, options); err != nil {
		return nil, err
	}
	go c.flush()
	return c, nil
}

// ReadFrom gives a *net.UDPAddr that also holds the address which the datagram was sent to, for WriteTo to answer from.
func (c *PacketConn) ReadFrom(buffer []byte) (int, net.Addr, error) {
	if c.next == nil {
		// Closing the socket ends the sequence, so nothing needs to stop it.
		c.next, _ = iter.Pull(func(yield func([]Packet) bool) {
			c.socket.Serve(func(_ time.Time, packets []Packet) { yield(packets) })
		})
	}
	for len(c.batch) == 0 {
		var open bool
		if c.batch, open = c.next(); !open {
			return 0, nil, net.ErrClosed
		}
	}
	packet := c.batch[0]
	c.batch = c.batch[1:]
	return copy(buffer, packet.Data), addrOf(packet.Peer), nil
}

// WriteTo queues a datagram of at most MaxSize bytes.
func (c *PacketConn) WriteTo(data []byte, to net.Addr) (int, error) {
	c.socket.Send(peerOf(to.(*net.UDPAddr)), data)
	select {
	case c.queued <- struct{}{}:
	default:
	}
	return len(data), nil
}

func (c *PacketConn) flush() {
	for {
		select {
		case <-c.closed:
			return
		case <-c.queued:
			// The writers that are ready to run get to join the batch.
			runtime.Gosched()
			c.socket.Flush()
		}
	}
}

// addrOf keeps the local address in the spare capacity of the IP. A type of its own would be cleaner,
// but quic-go compares any other than *net.UDPAddr by its text, for every packet.
func addrOf(peer Peer) *net.UDPAddr {
	held := &struct {
		addr net.UDPAddr
		ips  [2 * net.IPv6len]byte
	}{}
	*(*[net.IPv6len]byte)(held.ips[:]), *(*[net.IPv6len]byte)(held.ips[net.IPv6len:]) = peer.Remote.Addr().As16(), peer.Local.As16()
	held.addr = net.UDPAddr{IP: held.ips[:net.IPv6len], Port: int(peer.Remote.Port()), Zone: peer.Remote.Addr().Zone()}
	return &held.addr
}

func peerOf(addr *net.UDPAddr) Peer {
	peer := Peer{Remote: netip.AddrPortFrom(addr.AddrPort().Addr().Unmap(), uint16(addr.Port))}
	if cap(addr.IP) == 2*net.IPv6len {
		if local := [net.IPv6len]byte(addr.IP[net.IPv6len:cap(addr.IP)]); local != [net.IPv6len]byte{} {
			peer.Local = netip.AddrFrom16(local).Unmap()
		}
	}
	return peer
}

// Close sends what is queued, frees the port and makes ReadFrom fail.
func (c *PacketConn) Close() error {
	c.closeOnce.Do(func() { close(c.closed) })
	c.socket.Close()
	return nil
}

func (c *PacketConn) LocalAddr() net.Addr { return c.local }

// SetReadBuffer and SetWriteBuffer have nothing to do, since a Socket asks for large buffers itself.
func (*PacketConn) SetReadBuffer(int) error  { return nil }
func (*PacketConn) SetWriteBuffer(int) error { return nil }

func (*PacketConn) SetDeadline(time.Time) error      { return errors.ErrUnsupported }
func (*PacketConn) SetReadDeadline(time.Time) error  { return errors.ErrUnsupported }
func (*PacketConn) SetWriteDeadline(time.Time) error { return errors.ErrUnsupported }
