package gateway

import (
	"crypto/rand"
	"net/netip"
	"testing"
	"time"

	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/netcode/reliable"
	"github.com/rally/rally/internal/transport"
	"github.com/rally/rally/internal/transport/datagram"
	"github.com/rally/rally/internal/transport/dial"
	"github.com/rally/rally/internal/transport/handshake"
	"github.com/rally/rally/internal/transport/relay"
)

func TestEveryLinkCarriesTheLargestEnvelope(t *testing.T) {
	everyWay(t, func(t *testing.T, kind transport.Kind, entry, _ *node) {
		roundTrip(t, entry.join(t, kind, mint(clusterKey, "here", 0), dial.Options{}), make([]byte, reliable.MaxEnvelope))
	})
}

func TestANodeTakes500InitsASecondWithoutACookie(t *testing.T) {
	n, now, passed := startNode(t, "a"), time.Now(), 0
	for range 1000 {
		if n.gate.Check(now, netip.MustParseAddrPort("127.0.0.1:1"), handshake.Init{}) == nil {
			passed++
		}
	}
	if passed != 500 {
		t.Errorf("%d passed", passed)
	}
}

func TestANodeHolds16384RecentHandshakes(t *testing.T) {
	n := startNode(t, "a")
	n.handshakeMu.Lock()
	for i := range 16383 {
		n.handshakes.Add(handshake.Digest{byte(i), byte(i >> 8)}, path{}, token.Entitlement{Seat: i})
	}
	n.handshakeMu.Unlock()
	shakeHands(t, n.udp, mint(clusterKey, "here", 0))
	n.expectDrop(t, newSocket(t, n.udp), must(handshake.NewClient(mint(clusterKey, "here", 1), 0, rand.Reader)).Init(), dropHandshakeLimit)
}

func TestANodeHolds16384WebSocketsWithoutAToken(t *testing.T) {
	n := startNode(t, "a")
	n.tokenless.Add(16383)
	must(bareSocket(t, n, ""))
	if _, err := bareSocket(t, n, ""); err == nil {
		t.Error("one more was let in")
	}
}

func TestANodeHolds65536UDPLinks(t *testing.T) {
	n, standIn := startNode(t, "a"), new(udpLink)
	standIn.closed.Store(true)
	n.mu.Lock()
	for id := range datagram.ID(65535) {
		n.links[id] = standIn
	}
	n.mu.Unlock()
	last, over := shakeHands(t, n.udp, mint(clusterKey, "here", 0)), shakeHands(t, n.udp, mint(clusterKey, "here", 1))
	last.say(t, last.socket, last.socket, "in")
	n.expectDrop(t, over.socket, over.envelope("out"), dropLinkLimit)
}

func TestANewAddressIsChallengedAtMostEvery50ms(t *testing.T) {
	n := startNode(t, "a")
	link, began := newUDPLink(n.Gateway, 1, new(handshake.Pending[path])), time.Now()
	var moved path
	moved.client.Remote = netip.MustParseAddrPort(newSocket(t, n.udp).LocalAddr().String())
	for ms := range 1000 {
		link.challenge(began.Add(time.Duration(ms)*time.Millisecond), moved, 1200)
	}
	if sent := n.metrics.PacketsOut.Value(); sent != 20 {
		t.Errorf("%d challenges in a second", sent)
	}
}

func TestARelayedWebSocketQueues256Datagrams(t *testing.T) {
	n := startNode(t, "a")
	stream := n.newTunnel(netip.AddrPort{}, netip.AddrPort{}, transport.WebSocket).client.stream
	for range 300 {
		n.feedTunnel(relay.Frame{Stream: stream})
	}
	if dropped := n.metrics.Drops.Value(dropBackedUp); dropped != 300-256 {
		t.Errorf("%d of 300 were dropped", dropped)
	}
}
