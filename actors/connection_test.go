package actors

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/rally/rally/actors/internal/owner"
	"github.com/rally/rally/actors/internal/session"
	"github.com/rally/rally/actors/internal/session/sessiontest"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/telemetry"
	"github.com/rally/rally/internal/transport"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// cable is a link in memory whose client speaks the whole protocol. A patchBay carries its packets.
type cable struct {
	*sessiontest.Link
	claims token.Claims
	sink   transport.Sink
	// deaf is a client that has stopped reading.
	deaf  bool
	delay time.Duration

	mu             sync.Mutex
	sent           []sentEnvelope
	closed, broken bool
}

type sentEnvelope struct {
	at    time.Time
	bytes []byte
}

func (c *cable) Send(envelope []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.broken {
		panic("planted in Send")
	}
	c.sent = append(c.sent, sentEnvelope{time.Now(), append([]byte(nil), envelope...)})
}

func (c *cable) Close()               { c.locked(func() { c.closed = true }) }
func (c *cable) Claims() token.Claims { return c.claims }
func (c *cable) Kind() transport.Kind { return transport.UDP }

func (c *cable) locked(use func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	use()
}

func (c *cable) isClosed() (closed bool) {
	c.locked(func() { closed = c.closed })
	return closed
}

type patchBay struct {
	*hosted
	began  time.Time
	cables []*cable
}

func newPatchBay(r *rig) *patchBay {
	return &patchBay{hosted: r.start("script", "ann", "bob"), began: time.Now()}
}

func (b *patchBay) plug(seat int, app *sessiontest.Player) *cable {
	c := &cable{claims: token.Claims{MatchID: b.id, Seat: seat, Grant: uint64(seat + 1)}}
	c.sink, _ = b.host.Accept(c)
	c.Link = app.Open(func(envelope []byte) { c.sink.Receive(time.Now(), envelope) }, time.Since(b.began))
	b.cables = append(b.cables, c)
	b.carry(100 * time.Millisecond)
	return c
}

func (b *patchBay) carry(length time.Duration) {
	for stop := time.Now().Add(length); time.Now().Before(stop); pass(5 * time.Millisecond) {
		for _, c := range b.cables {
			var arrived []sentEnvelope
			c.locked(func() {
				for len(c.sent) > 0 && time.Since(c.sent[0].at) >= c.delay {
					arrived, c.sent = append(arrived, c.sent[0]), c.sent[1:]
				}
			})
			for _, envelope := range arrived {
				if c.deaf {
					break
				}
				if err := c.Receive(envelope.bytes, time.Since(b.began)); err != nil {
					b.rig.t.Fatal(err)
				}
			}
			c.Flush(time.Since(b.began))
		}
	}
}

func TestCrashedConnectionOrChannelCostsOneResume(t *testing.T) {
	for kind, plant := range map[string]func(*patchBay, *cable){
		"connection": func(_ *patchBay, c *cable) { c.locked(func() { c.broken = true }) },
		"channel":    func(b *patchBay, _ *cable) { b.channels.Tell(owner.Holder{Seat: 0, Grant: 1}, (*owner.Delivery)(nil)) },
	} {
		withRig(t, func(r *rig) {
			bay, ann, bob := newPatchBay(r), &sessiontest.Player{Session: 1}, &sessiontest.Player{Session: 2}
			first := bay.plug(0, ann)
			bay.plug(1, bob)
			ann.Send([]byte("before"))
			bay.carry(5 * time.Millisecond)
			plant(bay, first)
			ann.Send([]byte("during"))
			bay.carry(2 * time.Second)
			want(t, kind+": link closed", first.isClosed(), true)
			want(t, kind+": players", r.host.metrics.Players.Value(), 1)
			want(t, kind+": seat connected", bay.status().Seats[0].Connected, false)

			bay.plug(0, ann)
			ann.Send([]byte("after"))
			bay.carry(time.Second)
			want(t, kind+": ann's events", fmt.Sprintf("%s", ann.Events), "[before during after]")
			want(t, kind+": bob's events", fmt.Sprintf("%s", bob.Events), "[before during after]")
			want(t, kind+": bob's story", bob.Told(), "welcome events")
			want(t, kind+": crashes", r.host.metrics.ActorRestarts.Values()[kind], 1)
			want(t, kind+": resyncs", r.host.metrics.Resyncs.Value(), 0)
		}, scripted(nil))
	}
}

func TestClientThatStopsReadingHoldsNobodyBack(t *testing.T) {
	const bursts, burst = 20, 1000
	flood := scripted(func(s *script, tick game.Tick) {
		for i := 0; s.Steps%15 == 0 && s.Steps <= 15*bursts && i < burst; i++ {
			_ = tick.Emit(game.Everyone(), fmt.Append(nil, (s.Steps/15-1)*burst+i))
		}
	})
	withRig(t, func(r *rig) {
		bay, ann, bob := newPatchBay(r), &sessiontest.Player{Session: 1}, &sessiontest.Player{Session: 2}
		bay.plug(0, ann)
		stuck := bay.plug(1, bob)
		stuck.deaf = true
		bay.carry(6500 * time.Millisecond)
		want(t, "ann's events", len(ann.Events), bursts*burst)
		for i, event := range ann.Events {
			if string(event) != fmt.Sprint(i) {
				t.Fatalf("event %d is %s", i, event)
			}
		}

		want(t, "bob's link closed", stuck.isClosed(), true)
		bay.plug(1, bob)
		bay.carry(time.Second)
		want(t, "bob's story", bob.Told(), "welcome resumed resync events")
		want(t, "bob's backlog was bounded", len(bob.Events) <= 16384, true)
	}, flood)
}

func TestResumeIsNotHeldUpByTheOldLinkNorUndoneByItsEnd(t *testing.T) {
	withRig(t, func(r *rig) {
		bay, ann := newPatchBay(r), &sessiontest.Player{Session: 1}
		old := bay.plug(0, ann)
		old.deaf = true
		want(t, "resumed at once", bay.plug(0, ann).Welcome != nil, true)
		old.sink.Closed()
		bay.carry(10 * time.Second)
		want(t, "players", r.host.metrics.Players.Value(), 1)
		wantList(t, "the game saw", bay.endAndRead(), "ann joined")
	}, scripted(nil))
}

func TestRestartedAppGetsAResyncAndItsCommandRuns(t *testing.T) {
	withRig(t, func(r *rig) {
		bay, before, after := newPatchBay(r), &sessiontest.Player{Session: 1}, &sessiontest.Player{Session: 2}
		before.Send([]byte("a"))
		old := bay.plug(0, before)
		after.Send([]byte("b"))
		want(t, "next command", bay.plug(0, after).Welcome.GetNextCommand(), 2)
		want(t, "the old link", old.Reason(), wirev1.CloseReason_CLOSE_REASON_REPLACED)
		want(t, "story", after.Told(), "welcome resync events")
		want(t, "events", fmt.Sprintf("%s", after.Events), "[b]")
	}, scripted(nil))
}

func (r *rig) recordSpans() *tracetest.SpanRecorder {
	spans := tracetest.NewSpanRecorder()
	r.host.tracer = telemetry.NewTracer(trace.NewTracerProvider(trace.WithSpanProcessor(spans)), "test")
	return spans
}

func TestJoinResumeAndLevelChangeAreTraced(t *testing.T) {
	withRig(t, func(r *rig) {
		spans := r.recordSpans()
		bay, ann := newPatchBay(r), &sessiontest.Player{Session: 1}
		bay.plug(0, ann)
		bay.plug(0, ann).delay = 250 * time.Millisecond
		bay.carry(8 * time.Second)
		var names []string
		for _, span := range spans.Ended() {
			for _, attr := range span.Attributes() {
				if attr == telemetry.Player("ann") {
					names = append(names, span.Name())
				}
			}
		}
		wantList(t, "ann's spans", names, "player.join", "player.resume", "player.level")
		want(t, "level", bay.status().Seats[0].Link.Level, wirev1.Level_LEVEL_FAIR)
	}, scripted(nil))
}

func TestABusyActorKeeps2048PacketsOrInputsAndEveryCommand(t *testing.T) {
	withRig(t, func(r *rig) {
		m, busy := r.start("script", "ann"), make(chan struct{})
		defer close(busy)
		m.tell(task(func(*matchActor) { <-busy }))
		pass(0)
		for range 3000 {
			m.tell(newPlayed(owner.Holder{}, new(session.Played)))
		}
		m.tell(new(measured))
		m.tell(new(command))
		want(r.t, "messages for the match", m.mailbox.UserMessageCount(), 2048+1)

		sink := m.dial(token.Claims{Grant: 1}, 1).sink
		sink.(*connectionSink).connection.PostSystemMessage(new(actor.SuspendMailbox))
		for range 3000 {
			sink.Receive(time.Now(), nil)
		}
		want(r.t, "packets dropped", r.host.metrics.Drops.Value(dropMailboxFull), 3000-2048)
	}, scripted(nil))
}
