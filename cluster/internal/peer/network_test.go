package peer

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/rally/rally/internal/auth/keyring"
	"github.com/rally/rally/internal/telemetry"
	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
)

var oldKey, newKey = strings.Repeat("o", 32), strings.Repeat("n", 32)

type testNode struct {
	*Network
	t        *testing.T
	received chan *peerv1.Message
	broke    chan uint64
}

func (n testNode) Receive(_ uint64, m *peerv1.Message) { n.received <- proto.CloneOf(m) }

func (n testNode) Interrupted(uint64) {}

func (n testNode) Disconnected(peer uint64) {
	select {
	case n.broke <- peer:
	default:
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func start(t *testing.T, id uint64, settings Settings, keys ...string) testNode {
	n := testNode{t: t, received: make(chan *peerv1.Message, 1000), broke: make(chan uint64, 1)}
	quiet := slog.New(slog.DiscardHandler)
	n.Network = New(Config{
		Self: id, Listener: must(net.Listen("tcp", "127.0.0.1:0")), Keys: must(keyring.New(keys...)), Handler: n,
		Settings: settings, Metrics: new(telemetry.Metrics), Log: quiet,
	})
	n.Serve()
	t.Cleanup(n.Close)
	return n
}

func (n testNode) address() string { return n.Listener.Addr().String() }

func next[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(time.Minute):
		t.Fatal("nothing came")
	}
	return value
}

func (n testNode) expect(kind peerv1.Kind) *peerv1.Message {
	n.t.Helper()
	m := next(n.t, n.received)
	if m.GetKind() != kind {
		n.t.Fatalf("got %v, want %v", m.GetKind(), kind)
	}
	return m
}

func (n testNode) connectTo(other testNode) {
	n.t.Helper()
	n.Connect(other.Self, other.address())
	n.expect(peerv1.Kind_KIND_HELLO)
	other.expect(peerv1.Kind_KIND_HELLO)
}

func TestMessagesArriveInOrderWhateverTheirSize(t *testing.T) {
	a, b := start(t, 1, DefaultSettings(), oldKey), start(t, 2, DefaultSettings(), oldKey)
	sizes := []int{0, 1, readBuffer - 8, readBuffer, 5 << 20, 100}
	for tick, size := range sizes {
		b.Send(1, &peerv1.Message{Kind: peerv1.Kind_KIND_ENTRY, Tick: uint64(tick), Data: bytes.Repeat([]byte{byte(tick)}, size)})
	}
	a.connectTo(b)
	for tick, size := range sizes {
		if m := a.expect(peerv1.Kind_KIND_ENTRY); m.Tick != uint64(tick) || !bytes.Equal(m.Data, bytes.Repeat([]byte{byte(tick)}, size)) {
			t.Errorf("message %d came as tick %d with %d bytes", tick, m.Tick, len(m.Data))
		}
	}
	b.Close()
	if peer := next(t, a.broke); peer != 2 {
		t.Errorf("the connection to %d broke", peer)
	}
}

func TestResetIsNoDeathButARefusalIs(t *testing.T) {
	for name, dialerDies := range map[string]bool{"the dialer dies": true, "the listener dies": false} {
		t.Run(name, func(t *testing.T) {
			a, b := start(t, 1, DefaultSettings(), oldKey), start(t, 2, DefaultSettings(), oldKey)
			b.Connect(1, a.address())
			a.connectTo(b)
			for range 5 {
				r := a.remote(2)
				r.mu.Lock()
				_ = r.newest.socket.Close()
				r.mu.Unlock()
				a.expect(peerv1.Kind_KIND_HELLO)
				b.expect(peerv1.Kind_KIND_HELLO)
			}
			if len(a.broke)+len(b.broke) > 0 || a.Metrics.Drops.Value(dropRefused) > 0 {
				t.Fatalf("a reset was taken for a death, or the drops are %v", a.Metrics.Drops.Values())
			}
			if dialerDies {
				a, b = b, a
			}
			b.Close()
			next(t, a.broke)
		})
	}
}

func TestVisitReachesAPeerThatWouldNotDial(t *testing.T) {
	a, b := start(t, 1, DefaultSettings(), oldKey), start(t, 2, DefaultSettings(), oldKey)
	b.Visit(1, a.address())
	a.expect(peerv1.Kind_KIND_HELLO)
	b.expect(peerv1.Kind_KIND_HELLO)
}

func TestFlushDoesNotWaitForTheBatch(t *testing.T) {
	slow := Settings{BatchEvery: time.Hour, UrgentEvery: time.Hour}
	a, b := start(t, 1, slow, oldKey), start(t, 2, slow, oldKey)
	a.connectTo(b)
	a.Send(2, &peerv1.Message{Kind: peerv1.Kind_KIND_ENTRY})
	a.Flush(2)
	b.expect(peerv1.Kind_KIND_ENTRY)
}

func TestOnlyAnUrgentMessageCutsTheBatchShort(t *testing.T) {
	patient := Settings{BatchEvery: time.Hour}
	a, b := start(t, 1, patient, oldKey), start(t, 2, patient, oldKey)
	a.connectTo(b)
	a.Send(2, &peerv1.Message{Kind: peerv1.Kind_KIND_PING, Urgent: true})
	b.expect(peerv1.Kind_KIND_PING)
	a.Send(2, &peerv1.Message{Kind: peerv1.Kind_KIND_ENTRY})
	b.Send(1, &peerv1.Message{Kind: peerv1.Kind_KIND_PONG, Urgent: true})
	if a.expect(peerv1.Kind_KIND_PONG); len(b.received) > 0 {
		t.Fatal("the entry did not wait for its batch")
	}
	a.Send(2, &peerv1.Message{Kind: peerv1.Kind_KIND_PING, Urgent: true})
	b.expect(peerv1.Kind_KIND_ENTRY)
	b.expect(peerv1.Kind_KIND_PING)
}

func TestPeerWithoutTheKeyGetsNowhere(t *testing.T) {
	// Each stranger trusts the other end, so only that end's own check can stop the connection.
	for name, keys := range map[string][2][]string{
		"as dialer":   {{newKey, oldKey}, {oldKey}},
		"as listener": {{oldKey}, {newKey, oldKey}},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := start(t, 1, DefaultSettings(), keys[0]...), start(t, 2, DefaultSettings(), keys[1]...)
			a.Send(2, &peerv1.Message{Kind: peerv1.Kind_KIND_PING})
			a.Connect(2, b.address())
			next(t, a.broke)
			if len(a.received)+len(b.received) > 0 {
				t.Error("a message got through")
			}
		})
	}
}

func TestJunkIsRefusedAndCounted(t *testing.T) {
	n := start(t, 2, DefaultSettings(), oldKey)
	conn := must(net.Dial("tcp", n.address()))
	defer conn.Close()
	must(conn.Write([]byte("GET / HTTP/1.1\r\n\r\n")))
	_, _ = io.Copy(io.Discard, conn)
	n.Close()
	if n.Metrics.Drops.Value(dropRefused) != 1 || len(n.received) > 0 {
		t.Errorf("the drops are %v", n.Metrics.Drops.Values())
	}
}

func TestEveryStepOfAKeyRotationConnectsToTheNext(t *testing.T) {
	steps := [][]string{{oldKey}, {oldKey, newKey}, {newKey, oldKey}, {newKey}}
	for i := range len(steps) - 1 {
		a, b := start(t, 1, DefaultSettings(), steps[i]...), start(t, 2, DefaultSettings(), steps[0]...)
		if err := b.Keys.Set(steps[i+1]...); err != nil {
			t.Fatal(err)
		}
		a.connectTo(b)
	}
}

func TestNewRunAtTheSameAddressIsNotTheOldOne(t *testing.T) {
	a, restarted := start(t, 1, DefaultSettings(), oldKey), start(t, 3, DefaultSettings(), oldKey)
	a.Send(2, &peerv1.Message{Kind: peerv1.Kind_KIND_PING})
	a.Connect(2, restarted.address())
	if peer := next(t, a.broke); peer != 2 || len(restarted.received) > 0 {
		t.Errorf("the connection to %d broke, and the new run got %d messages", peer, len(restarted.received))
	}
}

func TestBacklogIsBounded(t *testing.T) {
	n := start(t, 2, DefaultSettings(), oldKey)
	for range 65 {
		n.Send(1, &peerv1.Message{Kind: peerv1.Kind_KIND_CHECKPOINT, Data: make([]byte, 1<<20)})
	}
	if dropped := n.Metrics.Drops.Value(dropBacklog); dropped != 1 {
		t.Errorf("%d of 65 messages of 1 MiB were dropped, want 1", dropped)
	}
}

func TestFrameOver128MiBIsRefusedUnread(t *testing.T) {
	header := binary.BigEndian.AppendUint32(nil, 128<<20+1)
	if _, err := readFrame(bufio.NewReader(bytes.NewReader(header))); err == nil || !strings.Contains(err.Error(), "over the limit") {
		t.Errorf("got %v", err)
	}
}

func TestConnectionsThatHaveNotProvedTheKeyAreBounded(t *testing.T) {
	t.Parallel()
	n := start(t, 2, DefaultSettings(), oldKey)
	closed := make(chan int, 129)
	for i := range 129 {
		conn := must(net.Dial("tcp", n.address()))
		defer conn.Close()
		go func() {
			_, _ = io.Copy(io.Discard, conn)
			closed <- i
		}()
	}
	if first := next(t, closed); first != 128 {
		t.Errorf("connection %d was closed first, want the one over the limit", first)
	}
	// The others run out of time.
	for range 128 {
		next(t, closed)
	}
}

// The fixture is what node 1 said to node 2 in format 1: a hello, an open, an entry and a call.
func TestReadsFormat1AndSkipsWhatItCannotRead(t *testing.T) {
	n := start(t, 2, DefaultSettings(), oldKey)
	conn := must(tls.Dial("tcp", n.address(), tlsConfig(n.Keys)))
	defer conn.Close()
	newer := must((&peerv1.Message{Format: Format + 1, Kind: peerv1.Kind_KIND_RELEASE}).MarshalVT())
	must(conn.Write(bytes.Join([][]byte{
		must(os.ReadFile("testdata/format-1.bin")), {0, 0, 0, byte(len(newer))}, newer, {0, 0, 0, 1, 0xff},
		appendFrame(nil, &peerv1.Message{Kind: peerv1.Kind_KIND_PING}),
	}, nil)))
	n.expect(peerv1.Kind_KIND_HELLO)
	open, entry, call := n.expect(peerv1.Kind_KIND_OPEN), n.expect(peerv1.Kind_KIND_ENTRY), n.expect(peerv1.Kind_KIND_CALL)
	if open.MatchId != "m" || open.Epoch != 3 || entry.Stream != 7 || entry.Tick != 100 || string(entry.Data) != "entry" ||
		call.Call.GetRemoveSeat().GetPlayerId() != "ada" {
		t.Errorf("the fixture reads as %v, %v, %v", open, entry, call)
	}
	if n.expect(peerv1.Kind_KIND_PING); n.Metrics.Drops.Value(dropUnreadable) != 2 {
		t.Errorf("the drops are %v", n.Metrics.Drops.Values())
	}
}

func FuzzReadFrame(f *testing.F) {
	f.Add(appendFrame(nil, &peerv1.Message{Kind: peerv1.Kind_KIND_ENTRY, Data: []byte("entry")}))
	f.Add([]byte{0xff, 0xff, 0xff, 0xff})
	f.Add([]byte{0, 0, 0, 9, 1})
	f.Fuzz(func(t *testing.T, stream []byte) {
		frame, err := readFrame(bufio.NewReaderSize(bytes.NewReader(stream), 16))
		if err == nil && !bytes.HasPrefix(stream[lengthSize:], frame) {
			t.Errorf("read %x from %x", frame, stream)
		}
	})
}
