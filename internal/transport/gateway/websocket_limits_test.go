package gateway

import (
	"context"
	"crypto/rand"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"

	"github.com/rally/rally/internal/auth/keyring"
	"github.com/rally/rally/internal/transport"
	"github.com/rally/rally/internal/transport/datagram"
	"github.com/rally/rally/internal/transport/handshake"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// pipes is a listener in memory, so that a gateway can run in virtual time.
type pipes struct {
	waiting chan net.Conn
	ctx     context.Context
	cancel  context.CancelFunc
}

func (p *pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.waiting:
		return conn, nil
	case <-p.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (p *pipes) Close() error { p.cancel(); return nil }
func (*pipes) Addr() net.Addr { return &net.TCPAddr{} }

// webNode is a node that serves only WebSockets, over pipes. It sends on its relay socket, but does
// not read it.
type webNode struct {
	*node
	t     *testing.T
	pipes *pipes
}

func inVirtualTime(t *testing.T, settings Settings, test func(*testing.T, webNode)) {
	synctest.Test(t, func(t *testing.T) {
		n := webNode{node: &node{accepted: make(chan *echo, 8)}, t: t, pipes: &pipes{waiting: make(chan net.Conn, 8)}}
		n.pipes.ctx, n.pipes.cancel = context.WithCancel(context.Background())
		n.Gateway = must(New(Config{WS: n.pipes, Relay: listenUDP(), Keys: must(keyring.New(clusterKey)), Settings: settings}))
		n.routes.Store("here", transport.Route{Place: transport.Here})
		n.router, n.acceptor = n.node, n.node
		n.running.Go(n.serveWeb)
		// Goroutines that close sockets outlast the gateway for a moment.
		t.Cleanup(func() { n.Close(); time.Sleep(time.Minute) })
		test(t, n)
	})
}

func (n webNode) connect() net.Conn {
	near, far := net.Pipe()
	n.pipes.waiting <- far
	n.t.Cleanup(func() { near.Close() })
	return near
}

func (n webNode) dialSocket() (*websocket.Conn, error) {
	ctx, cancel := context.WithTimeout(n.t.Context(), time.Second)
	defer cancel()
	dial := func(context.Context, string, string) (net.Conn, error) { return n.connect(), nil }
	client := &http.Client{Transport: &http.Transport{DialContext: dial}}
	socket, _, err := websocket.Dial(ctx, "ws://node", &websocket.DialOptions{HTTPClient: client}) //nolint:bodyclose // The socket owns the body.
	return socket, err
}

func openFrame() []byte {
	return must((&wirev1.Open{Version: 1, Token: mint(clusterKey, "here", 0).Text()}).MarshalVT())
}

func (n webNode) open() (*websocket.Conn, wirev1.OpenStatus) {
	var reply wirev1.OpenReply
	socket := must(n.dialSocket())
	if err := reply.UnmarshalVT(must(exchange(n.t, socket, openFrame()))); err != nil {
		n.t.Fatal(err)
	}
	return socket, reply.Status
}

func (n webNode) awaitClose(socket *websocket.Conn) {
	ctx, cancel := context.WithTimeout(n.t.Context(), time.Hour)
	defer cancel()
	if frame, _, err := socket.Read(ctx); err == nil {
		n.t.Errorf("got a frame: %v", frame)
	}
}

func TestEachStepOfAnOpeningHas5Seconds(t *testing.T) {
	for step, stall := range map[string]func(webNode){
		"the upgrade": func(n webNode) {
			conn := n.connect()
			_ = conn.SetReadDeadline(time.Now().Add(time.Hour))
			_, _ = io.Copy(io.Discard, conn)
		},
		"the token":          func(n webNode) { n.awaitClose(must(n.dialSocket())) },
		"the first envelope": func(n webNode) { socket, _ := n.open(); n.awaitClose(socket) },
	} {
		inVirtualTime(t, DefaultSettings(), func(t *testing.T, n webNode) {
			began := time.Now()
			stall(n)
			if took := time.Since(began); took != 5*time.Second {
				t.Errorf("%s had %v", step, took)
			}
		})
	}
}

func TestAnUpgradesHeadersMayTake16KiB(t *testing.T) {
	// net/http allows 4 KiB more than it is told.
	for size, fits := range map[int]bool{16 << 10: true, 20 << 10: false} {
		n := startNode(t, "a")
		socket, _, err := websocket.Dial(t.Context(), n.ws, &websocket.DialOptions{ //nolint:bodyclose // The socket owns the body.
			HTTPClient: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}},
			HTTPHeader: http.Header{"Cookie": {strings.Repeat("a", size)}},
		})
		if (err == nil) != fits {
			t.Errorf("%d bytes: %v", size, err)
		}
		if err == nil {
			_ = socket.CloseNow()
		}
	}
}

func TestAFrameOver8256BytesClosesTheSocket(t *testing.T) {
	for size, survives := range map[int]bool{8256: true, 8257: false} {
		inVirtualTime(t, DefaultSettings(), func(t *testing.T, n webNode) {
			socket, _ := n.open()
			go func() {
				_ = socket.Write(t.Context(), websocket.MessageBinary, make([]byte, size))
				_ = socket.Write(t.Context(), websocket.MessageBinary, []byte("after"))
			}()
			if _, echo, err := socket.Read(t.Context()); (string(echo) == "after") != survives {
				t.Errorf("after %d bytes: %q, %v", size, echo, err)
			}
		})
	}
}

func TestAWebSocketQueues384KiB(t *testing.T) {
	inVirtualTime(t, DefaultSettings(), func(t *testing.T, n webNode) {
		socket, _ := n.open()
		// The echo of this is never read, and holds up the writer.
		_ = socket.Write(t.Context(), websocket.MessageBinary, []byte("hello"))
		stuck := await(t, n.accepted)
		synctest.Wait()
		for range 1000 {
			// With its length, a frame takes 1 KiB.
			stuck.Send(make([]byte, 1022))
		}
		if dropped := n.metrics.Drops.Value(dropBackedUp); dropped != 1000-384 {
			t.Errorf("%d of 1,000 frames were dropped", dropped)
		}
	})
}

func TestWebSocketsBeyondMaxLinksWaitToBeAccepted(t *testing.T) {
	settings := DefaultSettings()
	settings.MaxLinks = 2
	inVirtualTime(t, settings, func(t *testing.T, n webNode) {
		must(n.dialSocket())
		must(n.dialSocket())
		if _, err := n.dialSocket(); err == nil {
			t.Error("a third was let in")
		}
	})
}

// hungRouter never finds a match.
type hungRouter struct{ transport.Router }

func (hungRouter) Route(ctx context.Context, _ string) transport.Route {
	<-ctx.Done()
	return transport.Route{}
}

func TestANodeLooksForAMatchFor2Seconds(t *testing.T) {
	inVirtualTime(t, DefaultSettings(), func(t *testing.T, n webNode) {
		n.router = hungRouter{}
		began := time.Now()
		if _, status := n.open(); status != wirev1.OpenStatus_OPEN_STATUS_UNAVAILABLE || time.Since(began) != 2*time.Second {
			t.Errorf("%v after %v", status, time.Since(began))
		}
	})
}

// relayToMute makes the match "here" one whose owner is a socket that says nothing by itself.
func (n webNode) relayToMute() socket {
	owner := listenUDP()
	n.t.Cleanup(func() { owner.Close() })
	n.routes.Store("here", transport.Route{Place: transport.Elsewhere, RelayAddr: owner.LocalAddr().String()})
	return socket{owner}
}

func TestTheOwnerOfARelayedWebSocketHas600msToAnswer(t *testing.T) {
	inVirtualTime(t, DefaultSettings(), func(t *testing.T, n webNode) {
		n.relayToMute()
		began := time.Now()
		if _, status := n.open(); status != wirev1.OpenStatus_OPEN_STATUS_UNAVAILABLE || time.Since(began) != 600*time.Millisecond {
			t.Errorf("%v after %v", status, time.Since(began))
		}
	})
}

func TestARelayedWebSocketEndsAfter15SecondsOfSilenceFromItsOwner(t *testing.T) {
	inVirtualTime(t, DefaultSettings(), func(t *testing.T, n webNode) {
		owner := n.relayToMute()
		go func() {
			buffer := make([]byte, 2048)
			frame := must(n.codec.Parse(buffer[:must(owner.Read(buffer))]))
			init := must(handshake.ParseInit(must(datagram.ParseHeader(frame.Datagram)), frame.Datagram))
			request := must(handshake.Verify(n.config.Keys, init, rand.Reader))
			frame.Datagram, _, _ = request.Answer(&wirev1.OpenReply{Status: wirev1.OpenStatus_OPEN_STATUS_ACCEPTED})
			n.feedTunnel(frame)
		}()
		began := time.Now()
		socket, status := n.open()
		n.awaitClose(socket)
		if status != wirev1.OpenStatus_OPEN_STATUS_ACCEPTED || time.Since(began) != 15*time.Second {
			t.Errorf("%v, and closed after %v", status, time.Since(began))
		}
	})
}
