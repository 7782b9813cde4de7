package gateway

import (
	"bytes"
	"context"
	"crypto/rand"
	"net"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/rally/rally/internal/auth/keyring"
	"github.com/rally/rally/internal/auth/selfsigned"
	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/telemetry"
	"github.com/rally/rally/internal/transport"
	"github.com/rally/rally/internal/transport/datagram"
	"github.com/rally/rally/internal/transport/dial"
	"github.com/rally/rally/internal/transport/dial/wtdial"
	"github.com/rally/rally/internal/transport/handshake"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const waitTimeout = 30 * time.Second

var (
	clusterKey = strings.Repeat("k", 32)
	otherKey   = strings.Repeat("o", 32)
	everyKind  = []transport.Kind{transport.UDP, transport.WebSocket, transport.WebTransport}
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(waitTimeout); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func await[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(waitTimeout):
		t.Fatal("gave up waiting")
		panic("unreachable")
	}
}

func mint(key, matchID string, seat int) token.Token {
	entitlement := token.Entitlement{MatchID: matchID, Seat: seat, Grant: 1}
	return must(token.Parse(token.Mint(must(keyring.New(key)), entitlement, nil, certificates.Hashes(time.Now())...)))
}

// certificates are those of every node, whatever its keys.
var certificates = selfsigned.New(must(keyring.New(clusterKey)), selfsigned.MaxPeriod)

// node is a gateway on loopback that owns the match "here" and echoes every envelope.
type node struct {
	*Gateway
	udp, ws, wt, relay string
	accepted           chan *echo
	routes             sync.Map
	relays             sync.Map
}

type echo struct {
	transport.Link
	closed chan struct{}
	mu     sync.Mutex
	heard  []string
}

func listenUDP() *net.UDPConn {
	return must(net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}))
}

func startNode(t *testing.T, name string, changes ...func(*Config)) *node {
	config := Config{
		Name: name, UDP: listenUDP(), Relay: listenUDP(), WS: must(net.Listen("tcp", "127.0.0.1:0")),
		Keys: must(keyring.New(clusterKey)), Settings: DefaultSettings(),
		Public:       token.Endpoint{UDP: "balancer:1", WS: "ws://balancer", WebTransport: "https://balancer"},
		WebTransport: listenUDP(), WebTransportTLS: certificates.TLS(),
	}
	for _, change := range changes {
		change(&config)
	}
	n := &node{
		udp: config.UDP.LocalAddr().String(), relay: config.Relay.LocalAddr().String(),
		ws: "ws://" + config.WS.Addr().String(), wt: "https://" + config.WebTransport.LocalAddr().String(), accepted: make(chan *echo, 1024),
	}
	n.routes.Store("here", transport.Route{Place: transport.Here})
	n.Gateway = must(New(config))
	n.Serve(n, n)
	t.Cleanup(n.Close)
	return n
}

// relayTo makes the match "here" one that another node owns.
func (n *node) relayTo(owner *node) *node {
	n.routes.Store("here", transport.Route{Place: transport.Elsewhere, Public: owner.config.Public, RelayAddr: owner.relay})
	n.relays.Store(owner.tag, owner.relay)
	return n
}

func (n *node) Route(_ context.Context, matchID string) transport.Route {
	found, _ := n.routes.Load(matchID)
	route, _ := found.(transport.Route)
	return route
}

// RouteStandby knows this node by its tag, and the one that it relays to.
func (n *node) RouteStandby(matchID string, standbyID uint64) transport.Route {
	if standbyID == n.id() {
		return transport.Route{Place: transport.Here}
	}
	if _, known := n.RelayAddr(transport.NodeTag(standbyID)); known {
		return n.Route(context.Background(), matchID)
	}
	return transport.Route{}
}

func (n *node) id() uint64 { return uint64(n.tag) }

func (*node) Live(string) bool    { return true }
func (*node) Epoch(string) uint64 { return 0 }

func (n *node) RelayAddr(tag transport.NodeTag) (string, bool) {
	found, _ := n.relays.Load(tag)
	address, ok := found.(string)
	return address, ok
}

func (n *node) Accept(link transport.Link) (transport.Sink, bool) {
	if link.Claims().MatchID == "leaving" {
		return nil, false
	}
	e := &echo{Link: link, closed: make(chan struct{})}
	n.accepted <- e
	return e, true
}

func (e *echo) Receive(_ time.Time, envelope []byte) {
	e.mu.Lock()
	e.heard = append(e.heard, string(envelope))
	e.mu.Unlock()
	e.Send(envelope)
}

func (e *echo) Closed() { close(e.closed) }

// address is where the gateway takes the client to be.
func (e *echo) address() netip.AddrPort {
	link, ok := e.Link.(*udpLink)
	if !ok {
		return e.Link.(*socketLink).remote
	}
	link.sendMu.Lock()
	defer link.sendMu.Unlock()
	return link.path.client.Remote
}

func (e *echo) transcript() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return strings.Join(e.heard, " ")
}

func (n *node) dial(t *testing.T, kind transport.Kind, seat token.Token, options dial.Options) (dial.Conn, error) {
	ctx, cancel := context.WithTimeout(t.Context(), waitTimeout)
	defer cancel()
	open, address := dial.UDP, n.udp
	switch kind {
	case transport.WebSocket:
		open, address = dial.WebSocket, n.ws
	case transport.WebTransport:
		open, address, options.Pinned = wtdial.Dial, n.wt, options.TLS == nil
	}
	conn, err := open(ctx, address, seat, options)
	if err == nil {
		stuck := time.AfterFunc(waitTimeout, conn.Close)
		t.Cleanup(func() { stuck.Stop(); conn.Close() })
	}
	return conn, err
}

// join opens a link, again if a starved machine made the relay give up.
func (n *node) join(t *testing.T, kind transport.Kind, seat token.Token, options dial.Options) (conn dial.Conn) {
	t.Helper()
	eventually(t, "the link opens", func() bool {
		var err error
		if conn, err = n.dial(t, kind, seat, options); err != nil && err != dial.ErrUnavailable { //nolint:errorlint // It is never wrapped.
			t.Fatal(err)
		}
		return err == nil
	})
	return conn
}

func roundTrip(t *testing.T, conn dial.Conn, envelope []byte) {
	t.Helper()
	if err := conn.Send(envelope); err != nil {
		t.Fatal(err)
	}
	if got, err := conn.Receive(); err != nil || !bytes.Equal(got, envelope) {
		t.Fatalf("echo of %d bytes = %d bytes, %v", len(envelope), len(got), err)
	}
}

func (n *node) drops() (total uint64) {
	for _, count := range n.metrics.Drops.Values() {
		total += count
	}
	return total
}

// expectDrop sends a datagram and waits until it is counted, under the given reasons if there are any.
func (n *node) expectDrop(t *testing.T, from socket, packet []byte, reasons ...telemetry.DropReason) {
	t.Helper()
	count := n.drops
	if len(reasons) > 0 {
		count = func() uint64 { return n.metrics.Drops.Value(reasons[0]) }
	}
	before := count()
	from.send(packet)
	eventually(t, "a drop is counted", func() bool { return count() > before })
}

// socket is a client's UDP socket, for tests that make their own datagrams.
type socket struct{ net.Conn }

func newSocket(t *testing.T, address string) socket {
	conn := must(net.Dial("udp", address))
	t.Cleanup(func() { conn.Close() })
	return socket{conn}
}

func (s socket) send(packet []byte) { must(s.Write(packet)) }

func (s socket) next(t *testing.T) []byte {
	t.Helper()
	buffer := make([]byte, 2048)
	_ = s.SetReadDeadline(time.Now().Add(waitTimeout))
	n, err := s.Read(buffer)
	if err != nil {
		t.Fatal(err)
	}
	return buffer[:n]
}

// manual is a UDP client that does nothing by itself.
type manual struct {
	socket
	init, reply []byte
	sealer      datagram.Sealer
	opener      datagram.Opener
}

func shakeHands(t *testing.T, address string, seat token.Token) *manual {
	t.Helper()
	client := must(handshake.NewClient(seat, 0, rand.Reader))
	m := &manual{socket: newSocket(t, address), init: client.Init()}
	m.send(m.init)
	m.reply = m.next(t)
	answer := client.Receive(m.reply)
	id := datagram.ID(answer.Reply.GetConnectionId())
	if id == 0 {
		t.Fatalf("handshake answered with %+v", answer)
	}
	m.sealer, m.opener = datagram.NewSealer(id, answer.Keys.Send), datagram.NewOpener(answer.Keys.Receive)
	return m
}

func (m *manual) envelope(text string) []byte {
	return m.sealer.Seal(nil, datagram.Envelope, []byte(text))
}

func (m *manual) expect(t *testing.T, on socket, kind datagram.Type) string {
	t.Helper()
	packet := on.next(t)
	header := must(datagram.ParseHeader(packet))
	if header.Type != kind {
		t.Fatalf("got a datagram of type %d, want %d", header.Type, kind)
	}
	payload, _, err := m.opener.Open(packet)
	if err != nil {
		t.Fatal(err)
	}
	return string(payload)
}

// say sends an envelope from one socket, and expects its echo as the next datagram on another.
func (m *manual) say(t *testing.T, from, answeredOn socket, text string) {
	t.Helper()
	from.send(m.envelope(text))
	if got := m.expect(t, answeredOn, datagram.Envelope); got != text {
		t.Fatalf("echo = %q, want %q", got, text)
	}
}
