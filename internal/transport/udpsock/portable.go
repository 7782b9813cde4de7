package udpsock

import (
	"errors"
	"net"
	"net/netip"
	"time"
)

// portable is a device that needs only package net.
type portable struct {
	conn    *net.UDPConn
	maxSize int
}

func (p portable) serve(handle func(time.Time, []Packet)) {
	// Windows fails a read that does not fit, so there is room for any datagram.
	buffer, packets := make([]byte, 64<<10), make([]Packet, 1)
	for {
		n, from, err := p.conn.ReadFromUDPAddrPort(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			continue // An earlier datagram bounced.
		}
		packets[0] = Packet{Peer{Remote: netip.AddrPortFrom(from.Addr().Unmap(), from.Port())}, buffer[:min(n, p.maxSize+1)]}
		handle(time.Now(), packets)
	}
}

func (p portable) write(packets []Packet) (dropped int) {
	for _, packet := range packets {
		if _, err := p.conn.WriteToUDPAddrPort(packet.Data, packet.Peer.Remote); err != nil {
			dropped++
		}
	}
	return dropped
}

func (p portable) close() { p.conn.Close() }
