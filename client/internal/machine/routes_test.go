package machine_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rally/rally/client/internal/link"
	"github.com/rally/rally/internal/lab/netsim"
	"github.com/rally/rally/internal/netcode/quality"
	"github.com/rally/rally/internal/transport"
)

var seeds = flag.Int("seeds", 8, "number of seeds for the test of random faults")

func TestAnyEndpointLeadsToTheOwner(t *testing.T) {
	inWorld(t, `{}`, func(w *world) {
		w.nodes[2].dead = true
		a := w.join(0, func(a *app) { a.endpoints = append(a.endpoints[2:], a.endpoints[1]) })
		if a.Welcome().Node != "a" || w.now() > 600*ms {
			t.Errorf("joined on %s after %v", a.Welcome().Node, w.now())
		}
	})
}

func TestWithoutAStandbyLinkClientsStillFindTheNewOwner(t *testing.T) {
	for _, delay := range []time.Duration{20 * ms, 550 * ms, 900 * ms} {
		t.Run(delay.String(), func(t *testing.T) {
			inWorld(t, `{}`, func(w *world) {
				// The token names only the first owner, so the standby is known from the match alone.
				w.nodes[1].id = 0
				w.match.SetStandby(w.nodes[1].route())
				a := w.join(0, func(a *app) { a.endpoints = a.endpoints[:1] })
				a.chatter(time.Second)
				w.kill()
				a.send()
				w.run(delay)
				w.takeOver(1)
				a.chatter(time.Second)
				a.expect(a.sent)
				if a.standbyDials > 1 {
					t.Errorf("%d standby links were dialled, and only the second standby takes any", a.standbyDials)
				}
				t.Logf("gap %v, %d dials", a.longestGap, a.dials)
				if a.longestGap > max(delay*3/2, 300*ms)+150*ms || a.Welcome().Epoch != 2 {
					t.Errorf("a gap of %v, and now in epoch %d", a.longestGap, a.Welcome().Epoch)
				}
				fresh := w.fresh
				w.run(time.Second)
				if w.fresh-fresh != 60 {
					t.Errorf("%d of 60 inputs were in time on the new owner", w.fresh-fresh)
				}
			})
		})
	}
}

func TestARedirectIsFollowedAtOnce(t *testing.T) {
	inWorld(t, `{}`, func(w *world) {
		a := w.join(0)
		a.chatter(time.Second)
		a.send()
		w.handOver(2)
		a.expect(a.sent)
		if a.longestGap > 120*ms || a.Welcome().Node != "c" || a.dials != 2 {
			t.Errorf("a gap of %v, and now on %s after %d dials", a.longestGap, a.Welcome().Node, a.dials)
		}
	})
}

func TestARedirectToANodeThatHasDiedIsSoonGivenUp(t *testing.T) {
	inWorld(t, `{}`, func(w *world) {
		a := w.join(0)
		w.nodes[2].dead = true
		w.freeze().Close(w.nodes[2].route())
		w.takeOver(1)
		w.until("the move", 250*ms, func() bool { return a.Welcome().Node == "b" })
	})
}

func TestAnOwnerThatIsCutOffLosesItsPlayersToTheStandby(t *testing.T) {
	inWorld(t, `{}`, func(w *world) {
		a := w.join(0)
		a.chatter(time.Second)
		w.match.Suspend()
		a.chatter(500 * ms)
		w.takeOver(1)
		w.until("the move", 500*ms, func() bool { return a.Welcome().Node == "b" })
		a.expect(a.sent)
	})
}

func TestAClientFallsBackToWebSocketAndReturns(t *testing.T) {
	inWorld(t, `{}`, func(w *world) {
		a := w.join(0)
		a.drop = func(p packet) bool { return p.link.Kind() == transport.UDP }
		if took := a.awaitResumes(1); a.kind() != transport.WebSocket || took < 1800*ms || took > 2400*ms {
			t.Errorf("on %v after %v", a.kind(), took)
		}
		w.run(100 * ms)
		a.longestGap = 0
		since := len(a.told)
		// The first try for UDP fails, and the second works. Neither disturbs the play.
		a.chatter(21 * time.Second)
		a.drop = nil
		a.chatter(10 * time.Second)
		a.expect(a.sent)
		troubled := slices.ContainsFunc(a.told[since:], func(s string) bool { return strings.HasPrefix(s, "reconnecting") })
		if a.kind() != transport.UDP || troubled || a.longestGap > 100*ms {
			t.Errorf("on %v, with a gap of %v; told of trouble: %v", a.kind(), a.longestGap, troubled)
		}
	})
}

func TestAClientKeepsToTheTransportItWasGiven(t *testing.T) {
	inWorld(t, `{}`, func(w *world) {
		a := w.join(0, func(a *app) { a.settings.Only, a.settings.RetryUDPAfter = transport.WebSocket, time.Second })
		w.run(3 * time.Second)
		if a.kind() != transport.WebSocket || a.dials != 1 {
			t.Errorf("on %v after %d dials", a.kind(), a.dials)
		}
		b := w.start(1, func(a *app) { a.settings.Only, a.endpoints = transport.UDP, nil })
		if !errors.Is(b.Status().Err, link.ErrUnreachable) {
			t.Errorf("without an endpoint: %+v", b.Status())
		}
	})
}

func TestALinkThatStaysBadIsReplaced(t *testing.T) {
	inWorld(t, `{}`, func(w *world) {
		a := w.join(0, over(netsim.Profile{Delay: 450 * ms}))
		w.until("a bad link", 5*time.Second, func() bool { return a.level == quality.Bad })
		w.run(29 * time.Second)
		if _, reading := a.Quality(); a.Stats().Resumes > 0 || (reading.RTT-900*ms).Abs() > 10*ms {
			t.Errorf("%+v on a link of %+v", a.Stats(), reading)
		}
		a.awaitResumes(1)
	})
}

func TestEverythingArrivesOnceUnderRandomFaults(t *testing.T) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			inWorld(t, `{"Crowd": 2}`, func(w *world) { suffer(w, seed) })
		})
	}
}

// suffer puts two players through faults, of which none may cost them anything.
func suffer(w *world, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	w.seed = seed << 20
	a, b := w.join(0), w.join(1)
	for range 12 {
		victim := w.apps[random.IntN(2)]
		victim.drop, victim.profile = nil, netsim.Profile{
			Delay: time.Duration(1+random.IntN(100)) * ms, Jitter: time.Duration(random.IntN(30)) * ms,
			Loss: random.Float64() * 0.3, Burst: random.Float64() * 4, Duplicate: 0.05, Reorder: 0.05,
		}
		switch random.IntN(9) {
		case 0:
			victim.cut()
		case 1:
			victim.drop = everything
		case 2:
			up := random.IntN(2) == 0
			victim.drop = func(p packet) bool { return p.up == up }
		case 3:
			victim.drop = func(p packet) bool { return p.link.Kind() == transport.UDP }
		case 4:
			old := w.owner
			w.kill()
			w.run(time.Duration(random.IntN(600)) * ms)
			w.takeOver((slices.Index(w.nodes, old) + 1) % 3)
			old.dead = false
		case 5:
			a.send(fmt.Sprint(len(a.sent), strings.Repeat("x", random.IntN(5000))))
		case 6:
			w.handOver((slices.Index(w.nodes, w.owner) + 1 + random.IntN(2)) % 3)
		case 7:
			w.match.SetStandby(w.nodes[(slices.Index(w.nodes, w.owner)+1+random.IntN(2))%3].route())
		}
		a.chatter(time.Duration(random.IntN(1000)) * ms)
	}
	for _, app := range w.apps {
		app.drop, app.profile = nil, netsim.Profile{Delay: 10 * ms}
	}
	for _, app := range []*app{a, b} {
		app.expect(a.sent)
		w.until("a current view", 5*time.Second, func() bool { return app.state() == link.Connected && w.tick-app.tick < 6 })
		if stats := app.Stats(); stats.Resyncs+stats.HashMismatches > 0 || string(app.entities[0].Data) != fmt.Sprint(len(a.sent)) {
			w.t.Errorf("%+v, and the game counted %s of %d commands", stats, app.entities[0].Data, len(a.sent))
		}
	}
}
