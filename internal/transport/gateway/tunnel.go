package gateway

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/netip"
	"time"

	"github.com/rally/rally/internal/transport"
	"github.com/rally/rally/internal/transport/dial"
	"github.com/rally/rally/internal/transport/refusal"
	"github.com/rally/rally/internal/transport/relay"
	"github.com/rally/rally/internal/transport/udpsock"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

const (
	// tunnelTimeout is short, so that a client soon tries again if the owner has died.
	tunnelTimeout = 600 * time.Millisecond
	// tunnelSilence outlasts an owner's heartbeats, and a standby's answers to keep-alives.
	tunnelSilence = 15 * time.Second
	// tunnelQueue bounds the datagrams that wait for a tunnel's goroutine. More are dropped.
	tunnelQueue = 256
)

// tunnel is a datagram socket to an owner, through the relay, on behalf of one socketLink.
type tunnel struct {
	gateway  *Gateway
	owner    netip.AddrPort
	client   path
	incoming chan []byte
	ctx      context.Context
	cancel   context.CancelFunc
}

// relayLink stands in for a link's client as a UDP client of the owner. The handshake
// gives the stretch between the nodes fresh keys and a replay window.
func (g *Gateway) relayLink(link *socketLink, opened opening, owner netip.AddrPort) {
	ctx, cancel := context.WithTimeout(g.ctx, tunnelTimeout)
	upstream, err := dial.Over(ctx, g.newTunnel(owner, link.remote, link.kind), opened.seat, opened.standbyID)
	cancel()
	if err != nil {
		status := wirev1.OpenStatus_OPEN_STATUS_UNAVAILABLE
		if errors.Is(err, refusal.ErrMatchOver) {
			status = wirev1.OpenStatus_OPEN_STATUS_MATCH_OVER
		}
		link.reply(&wirev1.OpenReply{Status: status, EndReason: refusal.EndReason(err)})
		return
	}
	defer upstream.Close()
	link.reply(&wirev1.OpenReply{Status: transport.Accepted(opened.standbyID)})

	g.running.Go(func() {
		silent := time.AfterFunc(tunnelSilence, upstream.Close)
		defer silent.Stop()
		defer link.Close()
		for envelope, err := upstream.Receive(); err == nil; envelope, err = upstream.Receive() {
			silent.Reset(tunnelSilence)
			link.Send(envelope)
		}
	})
	link.read(func() {
		for {
			if envelope, ok := link.receive(); !ok || upstream.Send(envelope) != nil {
				return
			}
		}
	})
}

func (g *Gateway) newTunnel(owner, client netip.AddrPort, kind transport.Kind) *tunnel {
	t := &tunnel{
		gateway:  g,
		owner:    owner,
		client:   path{client: udpsock.Peer{Remote: client}, stream: newStream(kind)},
		incoming: make(chan []byte, tunnelQueue),
	}
	t.ctx, t.cancel = context.WithCancel(g.ctx)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.tunnels[t.client.stream] = t
	return t
}

func (g *Gateway) feedTunnel(frame relay.Frame) {
	g.mu.RLock()
	t := g.tunnels[frame.Stream]
	g.mu.RUnlock()
	if t == nil {
		g.drop(dropNoConnection)
		return
	}
	select {
	case t.incoming <- bytes.Clone(frame.Datagram):
		g.metrics.PacketsRelayed.Inc()
	default:
		g.drop(dropBackedUp)
	}
}

func (t *tunnel) Read(buffer []byte) (int, error) {
	select {
	case packet := <-t.incoming:
		return copy(buffer, packet), nil
	case <-t.ctx.Done():
		return 0, net.ErrClosed
	}
}

func (t *tunnel) Write(packet []byte) (int, error) {
	t.gateway.forward(t.owner, t.client, packet)
	t.gateway.peers.Flush()
	return len(packet), nil
}

func (t *tunnel) Close() error {
	t.cancel()
	t.gateway.mu.Lock()
	defer t.gateway.mu.Unlock()
	delete(t.gateway.tunnels, t.client.stream)
	return nil
}
