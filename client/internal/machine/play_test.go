package machine_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rally/rally/client/internal/link"
	"github.com/rally/rally/client/internal/play"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/lab/netsim"
	"github.com/rally/rally/internal/transport/refusal"
)

func TestTheEndFollowsTheLastEvent(t *testing.T) {
	inWorld(t, `{}`, func(w *world) {
		a := w.join(0, over(netsim.Profile{Delay: 20 * ms, Loss: 0.2}))
		a.send(strings.Repeat("x", game.MaxMessage), "end")
		w.until("the end", 10*time.Second, func() bool { return a.state() == link.Closed })
		if s := a.Status(); !slices.Equal(a.events, a.sent) || s.Reason != "finished" || string(s.Result) != `{"won":true}` || len(a.open()) > 0 {
			t.Errorf("%d events, then %+v", len(a.events), s)
		}
		if _, err := a.Send(nil, w.now()); !errors.Is(err, play.ErrClosed) {
			t.Errorf("a send after the end gave %v", err)
		}
	})
}

func TestRefusalsAreFinalAndNamed(t *testing.T) {
	inWorld(t, `{}`, func(w *world) {
		expect := func(a *app, want error) {
			t.Helper()
			w.until(want.Error(), 3*time.Second, func() bool { return a.state() == link.Failed })
			if !errors.Is(a.Status().Err, want) || len(a.open()) > 0 {
				t.Errorf("failed with %v and %d open links, want %v", a.Status().Err, len(a.open()), want)
			}
		}
		expect(w.start(0, func(a *app) { a.entitlement.Expires = time.Now() }), refusal.ErrExpired)
		expect(w.start(3), refusal.ErrSeatGone)

		a, b := w.join(0), w.join(1)
		a.drop = everything
		w.publish()
		if err := w.match.RemoveSeat(w.t.Context(), "p0"); err != nil {
			t.Fatal(err)
		}
		w.run(2 * time.Second)
		a.drop = nil
		expect(a, refusal.ErrSeatGone)

		b.send("end")
		w.run(time.Second)
		expect(w.start(1), refusal.ErrMatchOver)
	})
}

func TestLimitsOnWhatIsSent(t *testing.T) {
	inWorld(t, `{}`, func(w *world) {
		a, watcher := w.join(0), w.join(game.Spectator)
		for range 8192 {
			a.send()
		}
		send := func(a *app, size int) error { _, err := a.Send(make([]byte, size), w.now()); return err }
		for i, c := range [][2]error{
			{send(a, 1), play.ErrBacklog},
			{send(a, 64<<10+1), play.ErrTooLarge},
			{a.SetInput(make([]byte, 97), 0), play.ErrTooLarge},
			{send(watcher, 1), play.ErrSpectator},
			{watcher.SetInput([]byte{1}, 0), play.ErrSpectator},
		} {
			if !errors.Is(c[0], c[1]) {
				t.Errorf("case %d: got %v, want %v", i, c[0], c[1])
			}
		}
		watcher.expect(a.sent)
	})
}

func TestAFloodOfCommandsStaysUnderTheServersPacketRate(t *testing.T) {
	inWorld(t, `{}`, func(w *world) {
		a, packets := w.join(0), 0
		a.drop = func(p packet) bool {
			if p.up {
				packets++
			}
			return false
		}
		for range 1000 {
			a.send()
			w.step()
		}
		if packets > 240 {
			t.Errorf("%d packets in a second", packets)
		}
		a.expect(a.sent)
	})
}

func TestEventsWaitForABusyApp(t *testing.T) {
	inWorld(t, `{}`, func(w *world) {
		a, b := w.join(0), w.join(1)
		a.busy = true
		for range 700 {
			b.send()
		}
		b.expect(b.sent)
		w.run(3 * time.Second)
		if len(a.events) > 0 {
			t.Fatalf("a busy app got %d events", len(a.events))
		}
		a.busy = false
		a.Deliver(w.now())
		a.expect(b.sent)
	})
}

func TestRoundsAndRejectionsReachTheApp(t *testing.T) {
	inWorld(t, `{}`, func(w *world) {
		a := w.join(0)
		since := len(a.told)
		for _, command := range []string{"panic", "round"} {
			a.send(command)
			w.run(300 * ms)
		}
		a.cut()
		w.run(300 * ms)
		slices.Sort(a.told[since+1 : since+3])
		if !slices.Equal(a.told[since:], []string{"rejected 1", "event round", "round 2", "reconnecting 1", "resumed"}) {
			t.Errorf("the app was told %q", a.told[since:])
		}
		fresh := w.fresh
		w.run(time.Second)
		if w.fresh-fresh != 60 {
			t.Errorf("%d of 60 inputs counted in the new round", w.fresh-fresh)
		}
	})
}

func TestLostFirstSnapshotsAreFollowedByFullOnes(t *testing.T) {
	inWorld(t, `{"Crowd": 60}`, func(w *world) {
		var bases []uint64
		a := w.join(0, func(a *app) {
			a.drop = func(p packet) bool {
				if s := p.GetSnapshot(); s == nil || s.Fragment+1 < s.Fragments {
					return false
				}
				bases = append(bases, p.Snapshot.BaseTick)
				return len(bases) <= 2
			}
		})
		w.run(time.Second)
		if !slices.Equal(bases[:3], []uint64{0, 0, 0}) || bases[len(bases)-1] == 0 || len(a.entities) != 61 || a.Stats().HashMismatches > 0 {
			t.Errorf("bases %v, %d entities, %+v", bases, len(a.entities), a.Stats())
		}
	})
}

func TestAHashMismatchAsksForAFullSnapshot(t *testing.T) {
	inWorld(t, `{}`, func(w *world) {
		a := w.join(0)
		w.run(200 * ms)
		var spoiled []byte
		full := 0
		a.drop = func(p packet) bool {
			s := p.GetSnapshot()
			if s != nil && s.BaseTick == 0 {
				full++
			}
			if s == nil || spoiled != nil {
				return false
			}
			s.Hash++
			spoiled, _ = p.MarshalVT()
			return true
		}
		w.until("a snapshot", time.Second, func() bool { return spoiled != nil })
		a.Receive(a.open()[0].id, spoiled, w.now())
		w.run(500 * ms)
		if a.Stats().HashMismatches != 1 || full == 0 || full > 3 || w.tick-a.tick > 4 {
			t.Errorf("%+v, %d full snapshots, %d ticks behind", a.Stats(), full, w.tick-a.tick)
		}
	})
}

func TestSnapshotAgeStaysBoundedOnAThinLink(t *testing.T) {
	// The full stream is 130 kB a second.
	inWorld(t, `{"Crowd": 100}`, func(w *world) {
		a := w.join(0, over(netsim.Profile{Delay: 20 * ms, Rate: 20_000, Queue: 10 * time.Second}))
		w.run(5 * time.Second)
		var oldest uint64
		for range 100 {
			w.run(100 * ms)
			oldest = max(oldest, w.tick-a.tick)
		}
		t.Logf("the oldest snapshot on screen was %d ticks old", oldest)
		if oldest > 45 || len(a.entities) != 101 {
			t.Errorf("%d ticks old, with %d entities", oldest, len(a.entities))
		}
	})
}
