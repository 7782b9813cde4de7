package machine_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rally/rally/client/internal/link"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/lab/netsim"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

const sleepy = `{"Sleepy": true}`

func (a *app) shows(commands int) func() bool {
	return func() bool { return len(a.entities) > 0 && string(a.entities[0].Data) == fmt.Sprint(commands) }
}

func TestASleepingMatchsLinkCarriesOnlyHeartbeats(t *testing.T) {
	inWorld(t, sleepy, func(w *world) {
		a, packets := w.join(0), 0
		w.run(time.Second)
		a.drop = func(p packet) bool {
			if p.link.standbyID == 0 {
				packets++
			}
			return false
		}
		w.run(20 * time.Second)
		if packets > 30 || a.Stats().Resumes > 0 || len(a.told) > 3 {
			t.Errorf("%d packets in 20 s, and the app was told %q", packets, a.told)
		}
		a.send("ask")
		if took := w.until("the reply", time.Second, func() bool { return slices.Contains(a.told, "reply 1 answer") }); took > 25*ms {
			t.Errorf("a move took %v over a round trip of 20 ms", took)
		}
	})
}

func TestInputsGoOnWhenAMatchWakes(t *testing.T) {
	inWorld(t, sleepy, func(w *world) {
		a := w.join(0)
		w.run(5 * time.Second)
		a.send("wake")
		w.run(200 * ms)
		fresh := w.fresh
		w.run(time.Second)
		if w.fresh-fresh != 60 || a.Stats().InputsMissed > 3 {
			t.Errorf("%d of 60 inputs counted, with %+v", w.fresh-fresh, a.Stats())
		}
	})
}

func TestTheLastViewOfASleepingMatchArrivesOverAnyLink(t *testing.T) {
	for _, loss := range []float64{0, 0.3} {
		inWorld(t, `{"Sleepy": true, "Crowd": 1500}`, func(w *world) {
			w.join(1)
			w.run(time.Second)
			a := w.join(0, over(netsim.Profile{Delay: 30 * ms, Loss: loss}))
			for commands := range 5 {
				w.until("the view", 20*time.Second, func() bool { return a.shows(commands)() && len(a.entities) == 1501 })
				a.send()
			}
			if stats := a.Stats(); stats.HashMismatches+stats.Resyncs > 0 {
				t.Errorf("at a loss of %v: %+v", loss, stats)
			}
		})
	}
}

func TestAClientFindsASleepingMatchsNewOwnerByItsHeartbeatOrAMove(t *testing.T) {
	for moves, limit := range map[bool]time.Duration{true: 600 * ms, false: 3 * time.Second} {
		inWorld(t, sleepy, func(w *world) {
			w.match.SetStandby(&wirev1.Route{Udp: "b", Ws: "ws://b"}) // It takes no standby links.
			a := w.join(0)
			w.run(5 * time.Second)
			w.kill()
			w.takeOver(1)
			if moves {
				a.send()
			}
			w.until("the resume", limit, func() bool { return a.Stats().Resumes > 0 })
			a.send()
			a.expect(a.sent)
			w.until("the view", time.Second, a.shows(len(a.sent)))
			if slices.ContainsFunc(w.changes, func(c game.Change) bool { return c.Kind == game.Dropped }) {
				t.Errorf("the game saw %v", w.changes)
			}
		})
	}
}

// asReleased takes the features out of a client's claims.
func asReleased(a *app) {
	a.rewrite = func(e *wirev1.Envelope) {
		if hello := e.GetControl().GetHello(); hello != nil {
			hello.Features = nil
		}
	}
}

func TestAClientOfTheFirstReleaseIsNeverLeftInSilenceAndGetsTheLastView(t *testing.T) {
	for params, rate := range map[string]int{sleepy: 60, `{}`: 1} {
		inWorld(t, params, func(w *world) {
			a := w.join(0, asReleased)
			heard, longest, lost := w.now(), time.Duration(0), 0
			a.drop = func(p packet) bool {
				if p.GetReport() != nil {
					longest, heard = max(longest, w.now()-heard), w.now()
				}
				if p.GetSnapshot() != nil && params == sleepy {
					lost++
					return lost <= 2
				}
				return false
			}
			a.send()
			w.run(5 * time.Second)
			if longest > 110*ms || !a.shows(1)() || len(a.Welcome().Features) > 0 {
				t.Errorf("at %d Hz it heard nothing for %v, and holds %v", rate, longest, a.entities)
			}
		}, func(def *game.Definition) { def.TickRate = rate })
	}
}

func TestTheLargestResultArrivesEvenAcrossAResume(t *testing.T) {
	inWorld(t, `{}`, func(w *world) {
		a := w.join(0, over(netsim.Profile{Delay: 30 * ms, Loss: 0.1}))
		a.send("long result")
		w.run(200 * ms)
		a.cut()
		w.until("the end", 9*time.Second, func() bool { return a.state() == link.Closed })
		if result := a.Status().Result; len(result) != 60_007 {
			t.Errorf("the result has %d bytes", len(result))
		}
	})
}
