package client_test

import (
	"context"
	"errors"
	"io"
	"net"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rally/rally/client"
	"github.com/rally/rally/game/gametest"
)

// await reads updates until one of type U passes the test.
func await[U client.Update](t *testing.T, c *client.Client, wanted func(U) bool) U {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for {
		update, err := c.Next(ctx)
		if err != nil {
			t.Fatalf("waiting for a %T: %v", *new(U), err)
		}
		if u, ok := update.(U); ok && (wanted == nil || wanted(u)) {
			return u
		}
	}
}

func send(t *testing.T, c *client.Client, command string) {
	t.Helper()
	if _, err := c.Send([]byte(command)); err != nil {
		t.Fatal(err)
	}
}

func is(payload string) func(client.Event) bool {
	return func(e client.Event) bool { return string(e.Payload) == payload }
}

func TestOnARealNode(t *testing.T) {
	t.Cleanup(func() { expectNoClientGoroutines(t) })
	node := gametest.StartNode(t, walk, digest, shopGame)
	for name, test := range map[string]func(*testing.T, *gametest.Node){
		"a match from join to end":        playToTheEnd,
		"leaving":                         leave,
		"falling back to WebSocket":       fallBack,
		"prediction and interpolation":    hideLatency,
		"an app that stops reading":       stopReading,
		"requests":                        askTheGame,
		"an older schema":                 playOnAnOlderSchema,
		"lockstep":                        stepInLockstep,
		"a join that cannot be completed": failToJoin,
	} {
		t.Run(name, func(t *testing.T) { test(t, node) })
	}
}

func expectNoClientGoroutines(t *testing.T) {
	stacks := make([]byte, 4<<20)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		all := string(stacks[:runtime.Stack(stacks, true)])
		if !strings.Contains(all, "rally/client.") && !strings.Contains(all, "rally/internal/transport/dial.") {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("closed clients have left goroutines:\n%s", all)
		}
	}
}

func playToTheEnd(t *testing.T, node *gametest.Node) {
	id, tokens := node.CreateMatch("walk", "", "ada", "bo")
	ada, bo := node.Join(tokens[0], client.WithTransport(client.UDP)), node.Join(tokens[1], client.WithTransport(client.WebSocket))
	if info := bo.Info(); info.MatchID != id || info.PlayerID != "bo" || info.Seat != 1 || info.TickRate != 60 || info.Transport != client.WebSocket {
		t.Errorf("bo has %+v", info)
	}
	if _, seen := await[*client.Snapshot](t, ada, nil).Find(1); seen {
		t.Error("ada was sent bo's private entity")
	}
	await(t, bo, func(s *client.Snapshot) bool { _, seen := s.Find(1); return seen })
	send(t, ada, "end")
	for _, c := range []*client.Client{ada, bo} {
		await(t, c, is("end"))
		end := await(t, c, func(s client.Status) bool { return s.State == client.Closed })
		if _, err := c.Next(t.Context()); end.Reason != "finished" || string(end.Result) != `{"done":1}` || !errors.Is(err, io.EOF) {
			t.Errorf("ended with %+v, then %v", end, err)
		}
		if stats := c.Stats(); stats.BytesSent == 0 || stats.BytesReceived == 0 || stats.Snapshots == 0 {
			t.Errorf("counted %+v", stats)
		}
	}
	if _, err := client.Join(t.Context(), tokens[0]); !errors.Is(err, client.ErrMatchOver) {
		t.Errorf("joining afterwards gave %v", err)
	}
}

func leave(t *testing.T, node *gametest.Node) {
	_, tokens := node.CreateMatch("walk", "", "ada", "bo")
	ada, bo := node.Join(tokens[0]), node.Join(tokens[1])
	send(t, ada, "bye")
	if err := ada.Leave(t.Context()); err != nil {
		t.Fatal(err)
	}
	await(t, bo, is("bye"))
	// The farewell has no answer, but it was sent before this command.
	send(t, bo, "alone")
	await(t, bo, is("alone"))
	if _, err := client.Join(t.Context(), tokens[0]); !errors.Is(err, client.ErrSeatGone) {
		t.Errorf("joining again gave %v", err)
	}
	node.Join(tokens[1])
	await(t, bo, func(s client.Status) bool { return s.State == client.Failed })
	if _, err := bo.Next(t.Context()); !errors.Is(err, client.ErrReplaced) {
		t.Errorf("the replaced client got %v", err)
	}
}

var errBlocked = errors.New("blocked by the test")

func onlyOver(allowed string) client.Option {
	return client.WithDialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		if network != allowed {
			return nil, errBlocked
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	})
}

func fallBack(t *testing.T, node *gametest.Node) {
	_, tokens := node.CreateMatch("walk", "", "ada")
	c := node.Join(tokens[0], onlyOver("tcp"), client.WithReconnect(client.Reconnect{WebSocketAfter: 100 * time.Millisecond}))
	if got := c.Info().Transport; got != client.WebSocket {
		t.Errorf("joined over %v", got)
	}
}

func failToJoin(t *testing.T, node *gametest.Node) {
	_, tokens := node.CreateMatch("walk", "", "ada")
	_, err := client.Join(t.Context(), tokens[0], onlyOver(""), client.WithReconnect(client.Reconnect{MaxAttempts: 2}))
	if !errors.Is(err, client.ErrUnreachable) || !strings.Contains(err.Error(), errBlocked.Error()) {
		t.Errorf("without a network: %v", err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := client.Join(ctx, tokens[0], onlyOver("")); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("out of time: %v", err)
	}
}

func hideLatency(t *testing.T, node *gametest.Node) {
	_, tokens := node.CreateMatch("walk", "", "ada")
	c := node.Join(tokens[0])
	if err := c.SetInput([]byte{3}); err != nil {
		t.Fatal(err)
	}
	var restored float64
	predictor := client.Predictor[float64]{
		Restore: func(s *client.Snapshot) float64 { restored = position(s, 0); return restored },
		Step:    func(x float64, input []byte) float64 { return x + 3*float64(len(input)) },
	}
	await(t, c, func(*client.Snapshot) bool {
		x, ok := predictor.Predict(c)
		return ok && restored > 0 && x > restored
	})
	clock := client.Interpolator[float64]{
		Decode: func(s *client.Snapshot) float64 { return position(s, clockEntity) },
		Blend:  func(from, to, fraction float64) float64 { return from + (to-from)*fraction },
	}
	await(t, c, func(s *client.Snapshot) bool {
		shown, ok := clock.Sample(c)
		return ok && shown < float64(s.Tick) && shown > float64(s.Tick)-10 && shown != float64(int(shown))
	})
}

func stopReading(t *testing.T, node *gametest.Node) {
	_, tokens := node.CreateMatch("walk", "", "ada", "bo")
	ada, bo := node.Join(tokens[0]), node.Join(tokens[1])
	// More than the client queues, so the rest has to wait on the server.
	const floods = 5
	read := func(c *client.Client) {
		await(t, c, is("flood"))
		for i := range 1000 {
			if got := await[client.Event](t, c, nil); string(got.Payload) != strconv.Itoa(i) {
				t.Fatalf("event %q in place of %d", got.Payload, i)
			}
		}
	}
	for range floods {
		send(t, ada, "flood")
		read(ada)
	}
	for range floods {
		read(bo)
	}
}
