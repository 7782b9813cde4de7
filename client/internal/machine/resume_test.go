package machine_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rally/rally/client/internal/link"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/lab/netsim"
	"github.com/rally/rally/internal/netcode/quality"
	"github.com/rally/rally/internal/transport"
	"github.com/rally/rally/internal/transport/refusal"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

func (a *app) expectTold(since int, want ...string) {
	a.w.t.Helper()
	if got := a.told[since:]; !slices.Equal(got, want) {
		a.w.t.Errorf("the app was told %q, want %q", got, want)
	}
}

func (a *app) awaitResumes(n uint64) time.Duration {
	a.w.t.Helper()
	return a.w.until("a resume", 10*time.Second, func() bool { return a.Stats().Resumes == n })
}

func TestResumeNamesTheLastSnapshotAndThePendingCommands(t *testing.T) {
	inWorld(t, `{}`, func(w *world) {
		a := w.join(0)
		a.chatter(time.Second)
		a.expect(a.sent)
		w.until("a seventh snapshot", time.Second, func() bool { return a.Stats().Snapshots%7 == 0 })
		var resume *wirev1.Resume
		old, tick := a.open()[0], a.tick
		a.drop = func(p packet) bool {
			if r := p.GetControl().GetResume(); r != nil {
				resume = r
			}
			return p.link == old
		}
		a.send("11", "12")
		a.cut()
		a.expect(a.sent)
		if resume.SnapshotTick != tick || resume.Position != 10 || resume.FirstPending != 11 || resume.PendingCount != 2 {
			t.Errorf("after the snapshot of tick %d the resume is %v", tick, resume)
		}
	})
}

func TestTheThirdDropInARowFailsWithALimitOfTwo(t *testing.T) {
	inWorld(t, `{}`, func(w *world) {
		a := w.join(0, func(a *app) { a.settings.MaxAttempts = 2 })
		dropAndWait := func(attempt int) {
			a.cut()
			w.until("an attempt", time.Second, func() bool { return a.Status().Attempt == attempt })
		}
		dropAndWait(1)
		dropAndWait(2)
		a.awaitResumes(1)
		since := len(a.told)
		dropAndWait(1)
		dropAndWait(2)
		dropAndWait(0)
		a.expectTold(since, "reconnecting 1", "reconnecting 2", "failed")
		if !errors.Is(a.Status().Err, link.ErrUnreachable) || len(a.open()) > 0 {
			t.Errorf("failed with %v and %d open links", a.Status().Err, len(a.open()))
		}
	})
}

func TestALostHelloIsRepeatedEvery250ms(t *testing.T) {
	inWorld(t, `{}`, func(w *world) {
		var hellos []time.Duration
		a := w.join(0, func(a *app) {
			a.drop = func(p packet) bool {
				if p.GetControl().GetHello() == nil {
					return false
				}
				hellos = append(hellos, w.now())
				return len(hellos) < 3
			}
		})
		if len(hellos) != 3 || hellos[1]-hellos[0] != 250*ms || hellos[2]-hellos[1] != 250*ms {
			t.Errorf("hellos at %v", hellos)
		}
		a.expectTold(0, "connecting 1", "connected", "round 1")
	})
}

func TestAResumeBesideABlockedLinkKeepsThePlayerInTheGame(t *testing.T) {
	inWorld(t, `{}`, func(w *world) {
		a := w.join(0)
		old := a.open()[0]
		a.drop = func(p packet) bool { return p.link == old }
		if took := a.awaitResumes(1); took < 300*ms || took > 400*ms {
			t.Errorf("resumed after %v", took)
		}
		// Long enough for the old connection to time out on the server.
		a.chatter(8 * time.Second)
		a.expect(a.sent)
		if len(w.changes) != 1 || a.playLinks() != 1 || a.Stats().Resumes != 1 {
			t.Errorf("the game saw %v; %d links; %+v", w.changes, len(a.open()), a.Stats())
		}
	})
}

func TestACommandRunsOnceThoughItsAckAndThenResumedAreLost(t *testing.T) {
	inWorld(t, `{}`, func(w *world) {
		a := w.join(0)
		old, answers := a.open()[0], 0
		a.drop = func(p packet) bool {
			if p.GetControl().GetResumed() != nil {
				answers++
				return answers <= 3
			}
			return p.link == old && !p.up
		}
		a.send("once")
		a.expect(a.sent)
		if count := string(a.entities[0].Data); count != "1" || answers <= 3 {
			t.Errorf("the game counted %s commands, after %d answers", count, answers)
		}
	})
}

func TestResumedComesBeforeTheEventsThatWereMissed(t *testing.T) {
	inWorld(t, `{}`, func(w *world) {
		a, b := w.join(0), w.join(1)
		since := len(a.told)
		a.cut()
		for range 40 {
			b.send()
			w.run(3 * ms)
		}
		a.expect(b.sent)
		if got := a.told[since:][:3]; !slices.Equal(got, []string{"reconnecting 1", "resumed", "event 1"}) {
			t.Errorf("the app was told %q", got)
		}
	})
}

func TestBothEndsSettleOnOneLinkWhenUDPAndWebSocketBothGetThrough(t *testing.T) {
	inWorld(t, `{}`, func(w *world) {
		a := w.join(0)
		old, claimed := a.open()[0], map[transport.Kind]bool{}
		a.drop = func(p packet) bool {
			if p.GetControl().GetResumed() != nil {
				claimed[p.link.Kind()] = true
			}
			// Claims reach the server, but no answer comes back until there has been one of each kind.
			return p.link == old || (p.Envelope != nil && !p.up && len(claimed) < 2)
		}
		a.chatter(5 * time.Second)
		a.expect(a.sent)
		status, err := w.match.Status(w.t.Context())
		if err != nil || len(claimed) != 2 || a.playLinks() != 1 || status.Seats[0].Link.Transport != a.kind().String() {
			t.Errorf("claims on %v, %d links, the client on %v, the server on %+v: %v", claimed, len(a.open()), a.kind(), status.Seats[0], err)
		}
	})
}

func TestARestartedAppIsToldToResyncAndItsCommandRuns(t *testing.T) {
	inWorld(t, `{}`, func(w *world) {
		first := w.join(0)
		first.send("1", "2")
		first.expect(first.sent)
		second := w.join(0)
		second.send("3")
		second.expect(second.sent)
		second.expectTold(0, "connecting 1", "connected", "resync", "round 1", "event 3")
		if !errors.Is(first.Status().Err, refusal.ErrReplaced) {
			t.Errorf("the first app has %+v", first.Status())
		}
	})
}

func TestAClientThatComesBackToAnEmptyMatchSeesItsState(t *testing.T) {
	inWorld(t, `{"Crowd": 3}`, func(w *world) {
		a, b := w.join(0), w.join(1)
		a.drop = everything
		b.send("x", "y")
		b.expect(b.sent)
		b.Close(true, w.now())
		w.run(8 * time.Second)
		a.drop = nil
		a.expect(b.sent)
		if string(a.entities[0].Data) != "2" || len(a.entities) != 4 || a.Stats().HashMismatches > 0 {
			t.Errorf("the client holds %v, with %+v", a.entities, a.Stats())
		}
		if !slices.Contains(w.changes, game.Change{Kind: game.Left, Seat: 1, PlayerID: "p1", Cause: game.Quit}) {
			t.Errorf("the game saw %v", w.changes)
		}
	})
}

func TestAnOutageLosesNothingAndPlayIsBackWithinASecond(t *testing.T) {
	outages := map[string]func(packet) bool{
		"both ways": everything,
		"up":        func(p packet) bool { return p.up },
		"down":      func(p packet) bool { return !p.up },
	}
	for name, outage := range outages {
		for _, length := range []time.Duration{400 * ms, 5 * time.Second, 7 * time.Second} {
			t.Run(fmt.Sprint(name, " ", length), func(t *testing.T) {
				inWorld(t, `{}`, func(w *world) {
					a := w.join(0, over(netsim.Profile{Delay: 50 * ms, Jitter: 5 * ms}))
					a.drop = outage
					a.chatter(length)
					if length > time.Second && a.state() != link.Reconnecting {
						t.Errorf("during the outage the app was told %q", a.told)
					}
					a.drop = nil
					fresh := w.fresh
					took := w.until("play", time.Second, func() bool {
						return len(a.events) == len(a.sent) && w.fresh > fresh && w.tick-a.tick < 6 && a.state() == link.Connected
					})
					t.Logf("play is back after %v and %d dials", took, a.dials)
					a.expect(a.sent)
					w.run(time.Second)
					if length > time.Second && a.level != quality.Good {
						t.Errorf("the link is graded %v afterwards", a.level)
					}
				})
			})
		}
	}
}

func TestAClientGivesUpWhenItsSeatIsNoLongerHeld(t *testing.T) {
	inWorld(t, `{}`, func(w *world) {
		a := w.join(0)
		a.drop = everything
		attempt, last := 0, w.now()
		took := w.until("failure", time.Minute, func() bool {
			if a.Status().Attempt != attempt {
				attempt, last = a.Status().Attempt, w.now()
			}
			if w.now()-last > 501*ms || len(a.open()) > 19 {
				t.Fatalf("attempt %d began %v ago, and %d sockets are open", attempt, w.now()-last, len(a.open()))
			}
			return a.state() == link.Failed
		})
		if took < 30*time.Second || took > 31*time.Second || !errors.Is(a.Status().Err, link.ErrUnreachable) {
			t.Errorf("%+v after %v", a.Status(), took)
		}
	})
}

func TestAStallOfTheClientIsNotTakenForADeadLink(t *testing.T) {
	inWorld(t, `{}`, func(w *world) {
		a := w.join(0)
		since := len(a.told)
		a.stalled = true
		w.run(time.Second)
		a.stalled = false
		// The timer wins the race against the socket.
		a.Woke(a.Deadline(), w.now())
		w.run(time.Second)
		if told := strings.Join(a.told[since:], " "); strings.Contains(told, "reconnecting") {
			t.Errorf("the app was told %q", told)
		}
	})
}

func TestRepeatedFalseAlarmsMakeAClientPatientForAWhile(t *testing.T) {
	inWorld(t, `{}`, func(w *world) {
		a := w.join(0)
		hiccup := func() (alarmed bool) {
			a.drop = everything
			w.run(350 * ms)
			alarmed, a.drop = a.state() == link.Reconnecting, nil
			w.run(500 * ms)
			return alarmed
		}
		first, second := hiccup(), hiccup()
		w.run(20 * time.Second)
		if third := hiccup(); !first || second || !third {
			t.Errorf("alarms: %v, then %v, and much later %v", first, second, third)
		}
	})
}
