//go:build linux

package main

import (
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/rally/rally/internal/transport/udpsock"
)

const maxDatagram = 1200

// sharedSocket carries every bot's datagrams in batches, each bot from a loopback address of its
// own.
type sharedSocket struct {
	socket *udpsock.Socket

	mu    sync.Mutex
	conns map[netip.Addr]*sharedConn
	last  netip.Addr
}

func newSharedSocket() (*sharedSocket, error) {
	// Only a socket bound to all addresses may pick the source of each datagram.
	conn, err := net.ListenUDP("udp4", &net.UDPAddr{})
	if err != nil {
		return nil, err
	}
	socket, err := udpsock.New(conn, udpsock.Options{MaxSize: maxDatagram, Cadence: time.Millisecond})
	if err != nil {
		return nil, err
	}
	s := &sharedSocket{socket: socket, conns: map[netip.Addr]*sharedConn{}, last: netip.AddrFrom4([4]byte{127, 1, 0, 0})}
	go socket.Serve(s.receive)
	return s, nil
}

func (s *sharedSocket) dial(remote netip.AddrPort) *sharedConn {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last = s.last.Next()
	c := &sharedConn{shared: s, peer: udpsock.Peer{Remote: remote, Local: s.last}, incoming: make(chan []byte, 256)}
	s.conns[s.last] = c
	return c
}

func (s *sharedSocket) receive(_ time.Time, packets []udpsock.Packet) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, packet := range packets {
		if c := s.conns[packet.Peer.Local]; c != nil && len(c.incoming) < cap(c.incoming) {
			c.incoming <- append([]byte(nil), packet.Data...)
		}
	}
}

// sharedConn is one bot's share. What it writes waits for the socket's next flush.
type sharedConn struct {
	shared   *sharedSocket
	peer     udpsock.Peer
	incoming chan []byte
}

func (c *sharedConn) Read(buffer []byte) (int, error) {
	packet, open := <-c.incoming
	if !open {
		return 0, net.ErrClosed
	}
	return copy(buffer, packet), nil
}

func (c *sharedConn) Write(packet []byte) (int, error) {
	c.shared.socket.Send(c.peer, packet)
	return len(packet), nil
}

func (c *sharedConn) Close() error {
	c.shared.mu.Lock()
	defer c.shared.mu.Unlock()
	if c.shared.conns[c.peer.Local] == c {
		delete(c.shared.conns, c.peer.Local)
		close(c.incoming)
	}
	return nil
}
