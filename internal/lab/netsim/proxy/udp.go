package proxy

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"time"

	"github.com/rally/rally/internal/lab/netsim"
)

const (
	// maxDatagram is above any MTU. Longer datagrams are cut.
	maxDatagram = 9216
	// flowTimeout is how long a client may be silent before it is forgotten.
	flowTimeout = time.Minute
)

// flow is one UDP client's network.
type flow struct {
	clientEnd, serverEnd *netsim.Socket
	upstream             net.Conn
}

func (f *flow) adopt(c conditions) {
	f.clientEnd.Outgoing(func(path *netsim.Path) { path.Profile, path.Down = c.profile, c.down[toServer] })
	f.serverEnd.Outgoing(func(path *netsim.Path) { path.Profile, path.Down = c.profile, c.down[toClient] })
}

func (f *flow) close() {
	f.clientEnd.Close()
	f.serverEnd.Close()
	f.upstream.Close()
}

func (p *Proxy) serveUDP(targets []string) {
	_ = p.udp.SetReadBuffer(4 << 20) // A smaller buffer only adds loss.
	turn := 0
	pump(p.udp.ReadFromUDPAddrPort, func(packet []byte, client netip.AddrPort) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.flows[client] == nil && len(p.flows) < MaxClients && p.ctx.Err() == nil {
			p.startFlow(client, targets[turn%len(targets)])
			turn++
		}
		if f := p.flows[client]; f != nil {
			_ = f.upstream.SetReadDeadline(time.Now().Add(flowTimeout))
			_, _ = f.clientEnd.Write(packet)
		}
	})
}

// startFlow needs the lock.
func (p *Proxy) startFlow(client netip.AddrPort, target string) {
	upstream, err := net.Dial("udp", target)
	if err != nil {
		return
	}
	f := &flow{upstream: upstream}
	f.clientEnd, f.serverEnd = netsim.Pipe(p.seed, p.conditions.profile)
	f.adopt(p.conditions)
	p.seed++
	p.flows[client] = f

	// A failed write is one more lost packet.
	p.running.Go(func() {
		pump(f.serverEnd.ReadFrom, func(packet []byte, _ net.Addr) { _, _ = upstream.Write(packet) })
	})
	p.running.Go(func() {
		pump(f.clientEnd.ReadFrom, func(packet []byte, _ net.Addr) { _, _ = p.udp.WriteToUDPAddrPort(packet, client) })
	})
	p.running.Go(func() {
		pump(upstream.(*net.UDPConn).ReadFromUDPAddrPort, func(packet []byte, _ netip.AddrPort) { _, _ = f.serverEnd.Write(packet) })
		p.mu.Lock()
		defer p.mu.Unlock()
		f.close()
		if p.flows[client] == f {
			delete(p.flows, client)
		}
	})
}

// pump reads until its socket closes or times out. Other errors are datagrams that bounced.
func pump[Address any](read func([]byte) (int, Address, error), pass func([]byte, Address)) {
	buffer := make([]byte, maxDatagram)
	for {
		n, from, err := read(buffer)
		if errors.Is(err, net.ErrClosed) || errors.Is(err, os.ErrDeadlineExceeded) {
			return
		}
		if err == nil {
			pass(buffer[:n], from)
		}
	}
}
