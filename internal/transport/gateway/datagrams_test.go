package gateway

import (
	"bytes"
	"crypto/rand"
	"errors"
	"net/netip"
	"testing"

	"github.com/rally/rally/internal/auth/keyring"
	"github.com/rally/rally/internal/transport"
	"github.com/rally/rally/internal/transport/datagram"
	"github.com/rally/rally/internal/transport/dial"
	"github.com/rally/rally/internal/transport/handshake"
	"github.com/rally/rally/internal/transport/refusal"
	"github.com/rally/rally/internal/transport/relay"
)

func noCadence(c *Config) { c.Settings.ReadCadence = 0 }

func TestBadDatagramsAreCountedAndChangeNothing(t *testing.T) {
	n := startNode(t, "a", noCadence)
	m, stranger := shakeHands(t, n.udp, mint(clusterKey, "here", 0)), newSocket(t, n.udp)
	first := m.envelope("first")
	m.send(first)
	m.expect(t, m.socket, datagram.Envelope)
	link := await(t, n.accepted)

	unsent := m.envelope("last")
	for _, from := range []socket{m.socket, stranger} {
		n.expectDrop(t, from, []byte("GET / HTTP/1.1\r\n\r\n"), dropJunk)
		n.expectDrop(t, from, append(bytes.Clone(unsent), make([]byte, transport.MaxDatagram)...), dropOversized)
		n.expectDrop(t, from, append(bytes.Clone(unsent), 0), dropForged)
		n.expectDrop(t, from, first, dropReplayed)
		n.expectDrop(t, from, m.reply, dropJunk)
		for i := range unsent {
			n.expectDrop(t, from, unsent[:i])
			altered := bytes.Clone(unsent)
			altered[i] ^= 1
			n.expectDrop(t, from, altered)
		}
	}

	m.send(unsent)
	m.expect(t, m.socket, datagram.Envelope)
	if got := link.transcript(); got != "first last" || link.address().String() != m.LocalAddr().String() {
		t.Errorf("the link heard %q, and is at %v", got, link.address())
	}
	if sent := n.metrics.PacketsOut.Value(); sent != 3 {
		t.Errorf("%d datagrams were sent, want a reply and two echoes", sent)
	}
}

func TestTruncatedInitGetsNoAnswer(t *testing.T) {
	n := startNode(t, "a", noCadence)
	init, from := must(handshake.NewClient(mint(clusterKey, "here", 0), 0, rand.Reader)).Init(), newSocket(t, n.udp)
	for length := range init {
		from.send(init[:length])
		if length%64 == 0 || length == len(init)-1 {
			eventually(t, "all are counted", func() bool { return n.metrics.Drops.Value(dropTruncated) == uint64(length+1) })
		}
	}
	if sent := n.metrics.PacketsOut.Value(); sent != 0 {
		t.Errorf("%d datagrams were sent", sent)
	}
}

func TestOtherVersionIsToldSo(t *testing.T) {
	n := startNode(t, "a")
	client, from := must(handshake.NewClient(mint(clusterKey, "here", 0), 0, rand.Reader)), newSocket(t, n.udp)
	newer := bytes.Clone(client.Init())
	newer[1] += 1 << 4
	n.expectDrop(t, from, newer, dropVersion)
	if got := client.Receive(from.next(t)); !errors.Is(got.Refused, refusal.ErrWrongVersion) {
		t.Errorf("got %+v", got)
	}
}

func TestReplayedHandshakeLeavesTheLinkAlone(t *testing.T) {
	n := startNode(t, "a")
	m := shakeHands(t, n.udp, mint(clusterKey, "here", 0))
	if len(n.accepted) != 0 {
		t.Fatal("a handshake alone reached the actors")
	}
	m.send(m.init)
	if !bytes.Equal(m.next(t), m.reply) {
		t.Fatal("a repeated handshake got another reply")
	}
	first := m.envelope("first")
	m.send(first)
	m.expect(t, m.socket, datagram.Envelope)

	stranger := newSocket(t, n.udp)
	stranger.send(m.init)
	if reply := stranger.next(t); bytes.Equal(reply, m.reply) || len(reply) > len(m.init) {
		t.Error("a replay from elsewhere got the connection's own reply, or more than it sent")
	}
	m.say(t, m.socket, m.socket, "second")

	link := await(t, n.accepted)
	link.Close()
	n.expectDrop(t, stranger, first, dropNoConnection)
	if len(n.accepted) != 0 || link.transcript() != "first second" {
		t.Errorf("%d more links, and heard %q", len(n.accepted), link.transcript())
	}
}

func TestOnlyAGenuineEnvelopeStartsALink(t *testing.T) {
	n := startNode(t, "a")
	m := shakeHands(t, n.udp, mint(clusterKey, "here", 0))
	forged := m.envelope("x")
	forged[len(forged)-1]++
	n.expectDrop(t, m.socket, forged, dropForged)
	n.expectDrop(t, m.socket, m.sealer.Seal(nil, datagram.Response, nil), dropNoConnection)
	if len(n.accepted) != 0 {
		t.Fatal("a link started")
	}
	m.say(t, m.socket, m.socket, "genuine")
}

func TestNewAddressIsChallengedAndThenFollowed(t *testing.T) {
	owner := startNode(t, "owner")
	for name, entry := range map[string]*node{"direct": owner, "by another node": startNode(t, "entry").relayTo(owner)} {
		t.Run(name, func(t *testing.T) {
			m, moved := shakeHands(t, owner.udp, mint(clusterKey, "here", 0)), newSocket(t, entry.udp)
			m.say(t, m.socket, m.socket, "before")
			link := await(t, owner.accepted)

			m.say(t, moved, m.socket, "unproven")
			secret := m.expect(t, moved, datagram.Challenge)
			moved.send(m.sealer.Seal(nil, datagram.Response, []byte("a guess!")))
			m.send(m.sealer.Seal(nil, datagram.Response, []byte(secret)))
			straggler := m.envelope("straggler")
			m.say(t, m.socket, m.socket, "not moved by a wrong answer or a wrong path")

			moved.send(m.sealer.Seal(nil, datagram.Response, []byte(secret)))
			m.say(t, moved, moved, "after")
			m.send(straggler)
			m.expect(t, moved, datagram.Envelope)
			if link.address().String() != moved.LocalAddr().String() {
				t.Errorf("the link is at %v", link.address())
			}
		})
	}
}

func TestUnprovenAddressGetsNoMoreThanItSent(t *testing.T) {
	n := startNode(t, "a")
	m := shakeHands(t, n.udp, mint(clusterKey, "here", 0))
	m.say(t, m.socket, m.socket, "")
	before := n.metrics.PacketsOut.Value()
	m.say(t, newSocket(t, n.udp), m.socket, "")
	if sent := n.metrics.PacketsOut.Value() - before; sent != 1 {
		t.Errorf("an empty envelope drew %d datagrams, want only its echo", sent)
	}
}

func TestManyPlayersOnOneAddressGetInByCookie(t *testing.T) {
	owner := startNode(t, "owner", func(c *Config) { c.Settings.CookieRate = 0 })
	entry := startNode(t, "entry", func(c *Config) { c.Settings.CookieRate = 0 }).relayTo(owner)
	for seat := range 100 {
		roundTrip(t, entry.join(t, transport.UDP, mint(clusterKey, "here", seat), dial.Options{}), []byte("hello"))
	}
	if asked := entry.metrics.Drops.Value(dropNeedsCookie); asked < 100 {
		t.Errorf("%d cookies were asked for", asked)
	}
}

func TestHandshakesAndLinksAreLimited(t *testing.T) {
	n := startNode(t, "a", func(c *Config) { c.Settings.MaxPending, c.Settings.MaxLinks = 2, 1 })
	first, second := shakeHands(t, n.udp, mint(clusterKey, "here", 0)), shakeHands(t, n.udp, mint(clusterKey, "here", 1))
	third := must(handshake.NewClient(mint(clusterKey, "here", 2), 0, rand.Reader))
	n.expectDrop(t, newSocket(t, n.udp), third.Init(), dropHandshakeLimit)
	first.say(t, first.socket, first.socket, "in")
	n.expectDrop(t, second.socket, second.envelope("out"), dropLinkLimit)
}

func TestRelayPortWantsTheClusterKey(t *testing.T) {
	n := startNode(t, "a")
	init := must(handshake.NewClient(mint(clusterKey, "here", 0), 0, rand.Reader)).Init()
	from, outsider := newSocket(t, n.relay), relay.NewCodec(must(keyring.New(otherKey)))
	n.expectDrop(t, from, init, dropJunk)
	for _, direction := range []relay.Direction{relay.ToOwner, relay.ToClient} {
		n.expectDrop(t, from, outsider.Append(nil, relay.Frame{Direction: direction, Datagram: init}), dropRelayForged)
	}
	n.expectDrop(t, from, outsider.Append(nil, relay.Frame{Direction: 9}), dropRelayUnknown)
	if sent := n.metrics.PacketsOut.Value(); sent != 0 {
		t.Errorf("%d datagrams were sent", sent)
	}
}

func TestRelayedWebSocketIsEncryptedBetweenNodes(t *testing.T) {
	owner, tap := startNode(t, "owner"), listenUDP()
	entry := startNode(t, "entry")
	entry.routes.Store("here", transport.Route{Place: transport.Elsewhere, RelayAddr: tap.LocalAddr().String()})
	tapped := make(chan []byte)
	go func() {
		var all []byte
		buffer := make([]byte, 2048)
		for {
			n, from, err := tap.ReadFromUDPAddrPort(buffer)
			if err != nil {
				tapped <- all
				return
			}
			all = append(all, buffer[:n]...)
			to := owner.relay
			if from.String() == to {
				to = entry.relay
			}
			_, _ = tap.WriteToUDPAddrPort(buffer[:n], netip.MustParseAddrPort(to))
		}
	}()
	seat := mint(clusterKey, "here", 0)
	roundTrip(t, entry.join(t, transport.WebSocket, seat, dial.Options{}), []byte("a private word"))
	tap.Close()
	if all := await(t, tapped); len(all) == 0 || bytes.Contains(all, []byte("private")) || bytes.Contains(all, seat.Secret[:]) {
		t.Errorf("the %d bytes between the nodes give something away", len(all))
	}
}
