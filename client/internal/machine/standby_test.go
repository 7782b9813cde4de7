package machine_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/lab/netsim"
	"github.com/rally/rally/internal/transport"
)

func (n *node) standbyLinks() int { return int(n.metrics.StandbyLinks.Value()) }

// standBy waits until a node has so many standby links, and their clients know it.
func (w *world) standBy(index, links int) {
	w.t.Helper()
	w.until("the standby links", 2*time.Minute, func() bool { return w.nodes[index].standbyLinks() == links })
	w.run(100 * ms)
}

// patient takes the silence timer out of a test.
func patient(a *app) { a.settings.Silence = time.Hour }

func TestTheNewOwnerBringsItsClientsOverAtOnce(t *testing.T) {
	for name, client := range map[string]struct {
		seat game.Seat
		kind transport.Kind
	}{"udp": {0, transport.UDP}, "ws": {0, transport.WebSocket}, "spectator": {game.Spectator, transport.UDP}} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, `{}`, func(w *world) {
				a := w.join(client.seat, patient, func(a *app) { a.settings.Only = client.kind })
				w.join(1)
				// The second failover needs a link to the new owner's standby.
				for heir := 1; heir <= 2; heir++ {
					w.standBy(heir, 2)
					a.told, a.longestGap = nil, 0
					w.kill()
					w.run(20 * ms)
					w.takeOver(heir)
					w.run(200 * ms)
					told := slices.DeleteFunc(a.told, func(s string) bool { return s == "resync" && client.seat == game.Spectator })
					// That is the takeover, three crossings, the wait for a tick, and the usual gap.
					if a.longestGap > (20+30+17+34)*ms || a.Welcome().Epoch != w.epoch || !slices.Equal(told, []string{"reconnecting 1", "resumed"}) {
						t.Errorf("a gap of %v, and now in epoch %d; told %q", a.longestGap, a.Welcome().Epoch, a.told)
					}
				}
				if a.dials != 1 || a.kind() != client.kind {
					t.Errorf("on %v after %d dials", a.kind(), a.dials)
				}
			})
		})
	}
}

func TestTheNoticeBringsOverTheClientsOfASleepingMatch(t *testing.T) {
	inWorld(t, sleepy, func(w *world) {
		a := w.join(0)
		w.run(time.Minute)
		w.kill()
		w.takeOver(1)
		w.until("the move", 35*ms, func() bool { return a.Welcome().Node == "b" })
		a.send()
		a.expect(a.sent)
	})
}

func TestAClientLeavesAnOwnerThatRunsOnAfterLosingTheMatch(t *testing.T) {
	inWorld(t, `{}`, func(w *world) {
		a := w.join(0)
		w.standBy(1, 1)
		w.fence()
		a.send()
		w.takeOver(1)
		w.until("the move", 60*ms, func() bool { return a.Welcome().Node == "b" })
		a.expect(a.sent)
	})
}

func TestALostNoticeOrClaimCostsLittle(t *testing.T) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			inWorld(t, `{}`, func(w *world) {
				w.seed = seed << 20
				a := w.join(0, patient, over(netsim.Profile{Delay: 5 * ms, Jitter: 2 * ms, Duplicate: 0.2}))
				w.standBy(1, 1)
				notices, claims := seed%2, seed/2%2
				a.drop = func(p packet) bool {
					left := &notices
					if p.up {
						left = &claims
					}
					lose := *left > 0 && (p.GetControl().GetTakeover() != nil || p.GetControl().GetResume() != nil)
					if lose {
						*left--
					}
					return lose
				}
				a.send()
				w.kill()
				w.takeOver(1)
				w.until("the move", 120*ms, func() bool { return a.Welcome().Node == "b" })
				a.expect(a.sent)
				if stats := a.Stats(); a.dials != 1 || stats.Resumes != 1 || notices+claims > 0 {
					t.Errorf("%+v after %d dials", stats, a.dials)
				}
			})
		})
	}
}

func TestAKeepAliveFetchesANoticeWhoseRepeatsWereAllLost(t *testing.T) {
	inWorld(t, `{}`, func(w *world) {
		a := w.join(0)
		w.standBy(1, 1)
		a.drop = func(p packet) bool { return p.link.standbyID != 0 }
		w.fence()
		w.takeOver(1)
		w.run(3 * time.Second)
		a.drop = nil
		w.until("the move", 7*time.Second, func() bool { return a.Welcome().Node == "b" })
		if a.dials != 1 {
			t.Errorf("%d dials", a.dials)
		}
	})
}

func TestANoticeOfNoLaterEpochIsIgnored(t *testing.T) {
	inWorld(t, `{}`, func(w *world) {
		a := w.join(0)
		w.standBy(1, 1)
		w.nodes[1].standby.Announce("m", w.epoch)
		w.run(2 * time.Second)
		if slices.Contains(a.told, "reconnecting 1") || a.standbyDials != 1 {
			t.Errorf("told %q, after %d standby dials", a.told, a.standbyDials)
		}
	})
}

func TestAHandoverToTheStandbyNeedsNoHandshake(t *testing.T) {
	inWorld(t, `{}`, func(w *world) {
		a := w.join(0)
		w.standBy(1, 1)
		a.send()
		w.freeze().Close(w.nodes[1].route())
		w.run(40 * ms)
		w.takeOver(1)
		a.expect(a.sent)
		if a.dials != 1 || a.Welcome().Node != "b" {
			t.Errorf("on %s after %d dials", a.Welcome().Node, a.dials)
		}
	})
}

func TestAClientOpensItsStandbyLinkToAnHeirAtOnce(t *testing.T) {
	// The heir is the standby, which the client has yet to dial, or another node.
	for heir, settle := range map[int]time.Duration{1: 0, 2: 2 * time.Second} {
		inWorld(t, `{}`, func(w *world) {
			a := w.join(0)
			w.run(settle)
			route := w.nodes[heir].route()
			route.Heir = true
			w.match.SetStandby(route)
			w.until("the link", 50*ms, func() bool { return w.nodes[heir].standbyLinks() == 1 })
			a.send()
			w.handOver(heir)
			a.expect(a.sent)
			if a.dials != 1 || a.Welcome().Epoch != 2 {
				t.Errorf("in epoch %d after %d dials", a.Welcome().Epoch, a.dials)
			}
		})
	}
}

func TestAStandbyLinkThatHasDiedUnnoticedOnlyDelaysARedirect(t *testing.T) {
	inWorld(t, `{}`, func(w *world) {
		a := w.join(0)
		w.standBy(1, 1)
		a.drop = func(p packet) bool { return p.link.standbyID != 0 }
		w.handOver(1)
		w.until("the move", 200*ms, func() bool { return a.Welcome().Node == "b" })
	})
}

func TestTheStandbyLinkFollowsTheStandby(t *testing.T) {
	inWorld(t, `{}`, func(w *world) {
		a := w.join(0, patient)
		w.standBy(1, 1)
		w.match.SetStandby(nil)
		w.until("the old link to close", 50*ms, func() bool { return w.nodes[1].standbyLinks() == 0 })
		w.match.SetStandby(w.nodes[2].route())
		w.standBy(2, 1)
		// The same address, after a restart.
		w.nodes[2].id = 7
		w.match.SetStandby(w.nodes[2].route())
		w.run(2 * time.Second)
		w.kill()
		w.takeOver(2)
		w.until("the move", 60*ms, func() bool { return a.Welcome().Node == "c" })
		w.standBy(2, 0)
		if a.standbyDials != 3 {
			t.Errorf("%d dials for three standbys", a.standbyDials)
		}
	})
}

func TestAnIdleStandbyLinkCostsOneEmptyEnvelopeEachWayIn10Seconds(t *testing.T) {
	inWorld(t, `{}`, func(w *world) {
		a := w.join(0)
		w.standBy(1, 1)
		packets, size := 0, 0
		a.drop = func(p packet) bool {
			if p.link.standbyID != 0 {
				packets, size = packets+1, size+p.SizeVT()
			}
			return false
		}
		w.run(41 * time.Second)
		if packets != 8 || size != 0 || a.standbyDials != 1 || w.nodes[1].standbyLinks() != 1 {
			t.Errorf("%d packets of %d bytes, and %d dials", packets, size, a.standbyDials)
		}
		a.Close(false, w.now())
		w.until("the link to close", 50*ms, func() bool { return w.nodes[1].standbyLinks() == 0 })
	})
}

func TestAStandbyLinkThatStopsAnsweringIsReplaced(t *testing.T) {
	inWorld(t, `{}`, func(w *world) {
		a := w.join(0)
		w.standBy(1, 1)
		first := a.links[len(a.links)-1]
		a.drop, a.told = func(p packet) bool { return p.link == first }, nil
		w.until("another link", 17*time.Second, func() bool { return w.nodes[1].standbyLinks() == 2 })
		if len(a.told) > 0 {
			t.Errorf("the app was told %q", a.told)
		}
	})
}
