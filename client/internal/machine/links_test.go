package machine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rally/rally/client/internal/link"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/lab/netsim"
	"github.com/rally/rally/internal/transport"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// crowded has snapshots of several packets, once deltas are off.
const crowded = `{"Crowd": 60}`

// narrowTo is a path that drops UDP payloads over a size. A simulated packet has 1 byte where a real one has 30.
func narrowTo(payload int) netsim.Profile {
	return netsim.Profile{Delay: 10 * ms, MaxPayload: payload - transport.Overhead + 1}
}

func onlyUDP(a *app) { a.settings.Only = transport.UDP }

// withoutDeltas keeps the snapshots large.
func withoutDeltas(a *app) {
	a.rewrite = func(e *wirev1.Envelope) {
		isDeltas := func(f wirev1.Feature) bool { return f == wirev1.Feature_FEATURE_DELTAS }
		if hello := e.Control.GetHello(); hello != nil {
			hello.Features = slices.DeleteFunc(hello.Features, isDeltas)
		}
	}
}

func (a *app) reconnects() int {
	return len(slices.DeleteFunc(slices.Clone(a.told), func(told string) bool { return told != "reconnecting 1" }))
}

func TestALinkHoldsAtAnyTickRate(t *testing.T) {
	for _, rate := range []int{1, 3, 7} {
		inWorld(t, `{}`, func(w *world) {
			a := w.join(0, over(netsim.Profile{Delay: 40 * ms, Jitter: 10 * ms}))
			a.dials = 0
			a.chatter(2 * time.Second)
			w.run(13 * time.Second)
			a.expect(a.sent)
			if a.reconnects() > 0 || a.dials > 0 || len(w.changes) > 3 || a.tick < uint64(14*rate) {
				t.Errorf("at %d Hz: %d dials, tick %d, told %q, and the game saw %v", rate, a.dials, a.tick, a.told, w.changes)
			}
			a.cut()
			w.until("a resume", time.Second/time.Duration(rate)+300*ms, func() bool { return a.state() == link.Connected })
			if a.dials > 3 {
				t.Errorf("at %d Hz the resume took %d dials", rate, a.dials)
			}
		}, func(def *game.Definition) { def.TickRate, def.SnapshotRate = rate, rate })
	}
}

func TestPlayGoesOnOverAPathThatDropsLargePackets(t *testing.T) {
	for _, c := range []struct {
		payload, crowd int
		loss           float64
	}{{972, 60, 0}, {972, 23, 0}, {640, 16, 0}, {1050, 60, 0.05}} {
		inWorld(t, fmt.Sprintf(`{"Crowd": %d}`, c.crowd), func(w *world) {
			path := narrowTo(c.payload)
			path.Loss = c.loss
			a := w.start(0, over(path), onlyUDP, withoutDeltas)
			w.until("the whole view", time.Second, func() bool { return len(a.entities) == c.crowd+1 })
			a.send(strings.Repeat("x", 990), strings.Repeat("y", 20_000))
			a.expect(a.sent)
			// The first losses lower the level for a while.
			w.run(4 * time.Second)
			a.longestGap = 0
			w.run(14 * time.Second)
			if a.dials != 1 || w.now()-a.snapshotAt > 250*ms || a.longestGap > 250*ms {
				t.Errorf("%+v: %d dials, and a gap of %v", c, a.dials, a.longestGap)
			}
		})
	}
}

func TestASleepingMatchCrossesANarrowPath(t *testing.T) {
	inWorld(t, `{"Crowd": 23, "Sleepy": true}`, func(w *world) {
		a := w.start(0, over(narrowTo(972)), onlyUDP, withoutDeltas)
		w.until("the whole view", 2*time.Second, func() bool { return len(a.entities) == 24 })
		a.send(strings.Repeat("x", 990))
		w.until("the echo", 2*time.Second, func() bool { return len(a.events) == 1 })
	})
}

func TestPacketsAreCutOnlyWhileThePathIsNarrow(t *testing.T) {
	inWorld(t, crowded, func(w *world) {
		a, halves := w.join(0, withoutDeltas), 0
		a.drop = func(p packet) bool {
			if p.Envelope == nil && p.link.opened {
				halves++
			}
			return false
		}
		cutIn := func(d time.Duration) int {
			halves = 0
			w.run(d)
			return halves
		}
		wide := a.profile
		before := cutIn(2 * time.Second)
		a.profile = narrowTo(972)
		during := cutIn(2 * time.Second)
		a.profile = wide
		w.run(3 * time.Second)
		if after := cutIn(time.Second); before != 0 || during == 0 || after != 0 || a.longestGap > 250*ms {
			t.Errorf("%d, %d and %d halves, and a gap of %v", before, during, after, a.longestGap)
		}
	})
}

func TestAClientLeavesAPathThatIsTooNarrowForHalves(t *testing.T) {
	inWorld(t, crowded, func(w *world) {
		a := w.join(0, withoutDeltas)
		a.profile = narrowTo(200)
		w.until("a WebSocket", 10*time.Second, func() bool { return a.kind() == transport.WebSocket && a.state() == link.Connected })
	})
}

func TestAClientWithoutHalvesIsNotLeftConnectedToHeartbeats(t *testing.T) {
	inWorld(t, crowded, func(w *world) {
		a := w.start(0, over(narrowTo(972)), asReleased)
		w.until("the link to be closed", 6*time.Second, func() bool { return a.reconnects() > 0 })
		if closed := w.owner.metrics.Drops.Values()["path_too_narrow"]; closed != 1 {
			t.Errorf("%d were counted", closed)
		}
	})
}

func TestLossAloneIsNotTakenForANarrowPath(t *testing.T) {
	inWorld(t, crowded, func(w *world) {
		a := w.join(0, asReleased, over(netsim.Profile{Delay: 30 * ms, Loss: 0.3, Burst: 2}))
		a.chatter(15 * time.Second)
		if closed := w.owner.metrics.Drops.Values()["path_too_narrow"]; closed > 0 {
			t.Errorf("%d links were closed", closed)
		}
	})
}
