package actors

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rally/rally/actors/internal/owner/ownertest"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/telemetry"
	"github.com/rally/rally/internal/transport"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// The rules of a match are tested in package owner. These tests are of the actors around it.

type script = ownertest.Script

var scripted = ownertest.Scripted

// rig is a host in virtual time.
type rig struct {
	t    *testing.T
	host *Host
	ids  int
}

func withRig(t *testing.T, test func(*rig), games ...game.Definition) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		host, err := NewHost(Config{Node: "test", Games: games, Metrics: new(telemetry.Metrics)})
		if err != nil {
			t.Fatal(err)
		}
		// protoactor counts dead letters on a goroutine that lasts a second.
		defer pass(2 * time.Second)
		defer host.Close()
		test(&rig{t: t, host: host})
	})
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// hosted is a match, and the journal that stands in for its standby.
type hosted struct {
	*Match
	rig *rig

	mu         sync.Mutex
	holding    bool
	appended   uint64
	checkpoint []byte
	entries    [][]byte
	ending     *logv1.Ending
	base       uint64
	resting    atomic.Bool
}

func (r *rig) start(name string, players ...string) *hosted {
	r.ids++
	start := &logv1.Start{MatchId: fmt.Sprint("m", r.ids), Game: name, MaxSeats: 4, Seed: uint64(r.ids)}
	for _, player := range players {
		start.Seats = append(start.Seats, &logv1.Grant{PlayerId: player})
	}
	return r.open(Spec{Start: start, Epoch: 1})
}

func (r *rig) open(spec Spec) *hosted {
	r.t.Helper()
	h := &hosted{rig: r, checkpoint: spec.Checkpoint, entries: spec.Entries}
	spec.Journal = (*standby)(h)
	var err error
	if h.Match, err = r.host.Open(r.t.Context(), spec); err != nil {
		r.t.Fatal(err)
	}
	h.Run()
	return h
}

// failOver closes the match, and opens it again from what the journal has.
func (h *hosted) failOver() *hosted {
	h.Close(nil)
	synctest.Wait()
	return h.rig.open(Spec{Checkpoint: h.checkpoint, Entries: h.entries, Index: h.base, Epoch: h.epoch + 1})
}

func (h *hosted) holdCommits(holding bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.holding = holding; !holding {
		h.Commit(h.appended)
		go h.Conclude()
	}
}

func (h *hosted) status() Status {
	h.rig.t.Helper()
	status, err := h.Status(h.rig.t.Context())
	if err != nil {
		h.rig.t.Fatal(err)
	}
	return status
}

func (h *hosted) ended() *logv1.Ending {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.ending
}

// endAndRead ends the match, and gives the game's diary.
func (h *hosted) endAndRead() []string {
	h.rig.t.Helper()
	ending, err := h.End(h.rig.t.Context(), logv1.Reason_REASON_ENDED_BY_API, "")
	var result script
	if err != nil || json.Unmarshal(ending.Data, &result) != nil {
		h.rig.t.Fatalf("End gave %v, %v", ending, err)
	}
	return result.Seen
}

type standby hosted

func (s *standby) Append(tick uint64, entry []byte, _ bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.appended, s.entries = tick, append(s.entries, slices.Clone(entry))
	if !s.holding {
		s.Commit(tick)
	}
}

func (s *standby) Checkpoint(index uint64, checkpoint []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.checkpoint, s.base, s.entries = checkpoint, index, nil
}

func (s *standby) Stepping(*logv1.Entry) {}

func (s *standby) Stuck() {}

func (s *standby) SeatsChanged() {}

func (s *standby) Report(*logv1.Report) {}

func (s *standby) Resting(resting bool) { s.resting.Store(resting) }

func (s *standby) CanSkip() bool { return true }

func (s *standby) Ended(_ uint64, ending *logv1.Ending) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ending = ending
	if !s.holding {
		go s.Conclude()
	}
}

// player is the barest of clients, on a link that loses nothing.
type player struct {
	claims  token.Claims
	session uint64
	sink    transport.Sink

	mu sync.Mutex
	heard
	// mute stops acknowledgements.
	mute               bool
	seq, ack, commands uint64
	acking             bool
}

type heard struct {
	welcome   *wirev1.Welcome
	messages  []*wirev1.Message
	position  uint64
	committed uint64
	snapshot  uint64
	round     uint32
	end       *wirev1.End
	closed    *wirev1.Close
	redirect  *wirev1.Redirect
}

func (h heard) events() (events []string) {
	for _, m := range h.messages {
		if m.Kind == wirev1.MessageKind_MESSAGE_KIND_UNSPECIFIED {
			events = append(events, string(m.Payload))
		}
	}
	return events
}

func (h *hosted) join(seat int) *player {
	return h.hello(token.Claims{Seat: seat, Grant: uint64(seat + 1)})
}

func (h *hosted) hello(claims token.Claims) *player {
	h.rig.ids++
	p := h.dial(claims, uint64(h.rig.ids))
	p.send(&wirev1.Envelope{Control: &wirev1.Control{Hello: &wirev1.Hello{Version: 1, Session: p.session, Generation: 1}}})
	return p
}

// resume goes on with an old player's session on a new link.
func (h *hosted) resume(old *player) *player {
	p, position := h.dial(old.claims, old.session), old.got().position
	p.position, p.commands = position, old.commands
	h.rig.ids++
	p.send(&wirev1.Envelope{Control: &wirev1.Control{Resume: &wirev1.Resume{
		Version: 1, Session: p.session, Generation: uint64(h.rig.ids), Position: position,
	}}})
	return p
}

func (h *hosted) dial(claims token.Claims, session uint64) *player {
	claims.MatchID = h.id
	p := &player{claims: claims, session: session}
	var ok bool
	if p.sink, ok = h.rig.host.Accept(p); !ok {
		h.rig.t.Fatal("the host refused a link")
	}
	return p
}

func (p *player) got() heard {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.heard
}

func (p *player) send(envelope *wirev1.Envelope) {
	p.mu.Lock()
	p.seq++
	envelope.Seq, envelope.Ack, envelope.AckBits, envelope.Position = p.seq, p.ack, 1<<32-1, p.position
	p.acking = false
	p.mu.Unlock()
	encoded, _ := envelope.MarshalVT()
	p.sink.Receive(time.Now(), encoded)
}

func (p *player) command(text string) { p.message(&wirev1.Message{Payload: []byte(text)}) }

func (p *player) message(message *wirev1.Message) {
	p.commands++
	message.Number = p.commands
	p.send(&wirev1.Envelope{Messages: []*wirev1.Message{message}})
}

func (p *player) Send(encoded []byte) {
	envelope := new(wirev1.Envelope)
	if err := envelope.UnmarshalVT(encoded); err != nil {
		panic(err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.mute {
		return
	}
	p.ack, p.committed = envelope.Seq, max(p.committed, envelope.Position)
	p.snapshot = max(p.snapshot, envelope.Snapshot.GetTick())
	p.control(envelope.Control)
	number := uint64(0)
	for _, message := range envelope.Messages {
		if number++; message.Number != 0 {
			number = message.Number
		}
		if number == p.position+1 {
			p.position, p.messages = number, append(p.messages, message)
		}
	}
	if !p.acking && p.closed == nil {
		p.acking = true
		time.AfterFunc(10*time.Millisecond, func() { p.send(new(wirev1.Envelope)) })
	}
}

func (p *player) control(control *wirev1.Control) {
	if control == nil {
		return
	}
	for _, welcome := range []*wirev1.Welcome{control.Welcome, control.Resumed} {
		if welcome != nil && p.welcome == nil {
			p.welcome, p.position = welcome, welcome.NextMessage-1
		}
	}
	p.round = max(p.round, control.Start.GetRound(), control.Reset_.GetRound())
	if control.End != nil {
		p.end = control.End
	}
	if control.Redirect != nil {
		p.redirect = control.Redirect
	}
	if control.Close != nil {
		p.closed = control.Close
	}
}

func (p *player) Close()               {}
func (p *player) Claims() token.Claims { return p.claims }
func (p *player) Kind() transport.Kind { return transport.UDP }

func want[T comparable](t *testing.T, what string, got, expected T) {
	t.Helper()
	if got != expected {
		t.Errorf("%s: got %v, want %v", what, got, expected)
	}
}

func wantList(t *testing.T, what string, got []string, expected ...string) {
	t.Helper()
	if !slices.Equal(got, expected) {
		t.Errorf("%s: got %q, want %q", what, got, expected)
	}
}
