package gateway

import (
	"errors"
	"net/netip"
	"sync"
	"time"

	"github.com/rally/rally/internal/transport"
	"github.com/rally/rally/internal/transport/datagram"
	"github.com/rally/rally/internal/transport/handshake"
	"github.com/rally/rally/internal/transport/relay"
	"github.com/rally/rally/internal/transport/udpsock"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// path is the way by which a client's datagrams come and go.
type path struct {
	client udpsock.Peer
	// via is the relaying node, if there is one, and stream its name for the client's WebSocket or WebTransport session.
	via    netip.AddrPort
	stream uint64
}

func (p path) relayed() bool { return p.via.IsValid() }

func (p path) kind() transport.Kind {
	switch {
	case p.stream == 0:
		return transport.UDP
	case p.stream%2 == 1:
		return transport.WebSocket
	}
	return transport.WebTransport
}

// newStream draws a number from which kind can tell the kind.
func newStream(kind transport.Kind) uint64 {
	if kind == transport.WebSocket {
		return random64() | 1
	}
	return random64()&^1 | 2
}

var buffers = sync.Pool{New: func() any { return new([relay.MaxFrame]byte) }}

// send queues a datagram for a client.
func (g *Gateway) send(to path, packet []byte) {
	if to.relayed() {
		g.sendFrame(to.via, relay.Frame{Direction: relay.ToClient, Client: to.client, Stream: to.stream, Datagram: packet})
		return
	}
	g.metrics.PacketsOut.Inc()
	g.metrics.BytesOut.Add(len(packet))
	g.public.Send(to.client, packet)
}

func (g *Gateway) sendFrame(to netip.AddrPort, frame relay.Frame) {
	buffer := buffers.Get().(*[relay.MaxFrame]byte)
	g.peers.Send(udpsock.Peer{Remote: to}, g.codec.Append(buffer[:0], frame))
	buffers.Put(buffer)
}

// forward passes a client's datagram to the owner of its match.
func (g *Gateway) forward(owner netip.AddrPort, from path, packet []byte) {
	g.metrics.PacketsRelayed.Inc()
	g.sendFrame(owner, relay.Frame{Direction: relay.ToOwner, Client: from.client, Stream: from.stream, Datagram: packet})
}

func (g *Gateway) readPublic(now time.Time, packets []udpsock.Packet) {
	size := 0
	for i := range packets {
		size += len(packets[i].Data)
		g.receive(now, path{client: packets[i].Peer}, packets[i].Data)
	}
	g.metrics.PacketsIn.Add(len(packets))
	g.metrics.BytesIn.Add(size)
	g.Flush()
}

func (g *Gateway) readPeers(now time.Time, packets []udpsock.Packet) {
	for _, packet := range packets {
		frame, err := g.codec.Parse(packet.Data)
		switch {
		case err != nil:
			g.reject(err)
		case frame.Direction == relay.ToOwner:
			g.receive(now, path{client: frame.Client, via: packet.Peer.Remote, stream: frame.Stream}, frame.Datagram)
		case frame.Stream != 0:
			g.feedTunnel(frame)
		case g.public != nil:
			g.metrics.PacketsRelayed.Inc()
			g.send(path{client: frame.Client}, frame.Datagram)
		}
	}
	g.Flush()
}

// receive takes a client's datagram, which came directly or through a relay.
func (g *Gateway) receive(now time.Time, from path, packet []byte) {
	header, err := datagram.ParseHeader(packet)
	switch {
	case err != nil:
		g.reject(err)
		if errors.Is(err, datagram.ErrVersion) && header.Type == datagram.Init && len(packet) >= handshake.InitSize {
			g.refuseStranger(from, header.ID, wirev1.OpenStatus_OPEN_STATUS_WRONG_VERSION)
		}
	case header.Type == datagram.Init:
		g.receiveInit(now, from, header, packet)
	case !header.Type.Sealed():
		g.drop(dropJunk)
	case header.ID.Owner() == g.tag:
		g.receiveSealed(now, from, header, packet)
	case !g.relaySealed(now, from, header.ID.Owner(), packet):
		g.drop(dropNoConnection)
	}
}

func (g *Gateway) receiveSealed(now time.Time, from path, header datagram.Header, packet []byte) {
	g.mu.RLock()
	link := g.links[header.ID]
	g.mu.RUnlock()
	if link == nil {
		link = g.establish(now, header, packet)
	}
	if link != nil {
		link.receive(now, from, header.Type, packet)
	}
}

func (g *Gateway) relaySealed(now time.Time, from path, tag transport.NodeTag, packet []byte) bool {
	if g.peers == nil || from.relayed() {
		return false
	}
	hostPort, known := g.router.RelayAddr(tag)
	if !known {
		return false
	}
	owner, known := g.resolver.Cached(now, hostPort)
	if known {
		g.forward(owner, from, packet)
	}
	return known
}
