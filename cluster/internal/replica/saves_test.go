package replica

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

const gigabit = 1e9 / 8

// ladenWorld has some protected matches on each node. They checkpoint once a second, at different times.
func ladenWorld(t *testing.T, nodes, each int, saves saveShape, linkRate float64, describe ...func(*storev1.Member)) *world {
	w := calmWorld(t, nodes, describe...)
	w.saves, w.linkRate = saves, linkRate
	for range each {
		for _, n := range w.nodes {
			n.create()
			w.run(time.Second / time.Duration(nodes*each))
		}
	}
	w.until(t, "every match has a standby", time.Minute, w.allProtected)
	w.traffic = traffic{}
	return w
}

// until returns how long it took.
func (w *world) until(t *testing.T, what string, limit time.Duration, holds func() bool) time.Duration {
	t.Helper()
	began := w.now
	for !holds() {
		if w.run(ms); w.now-began > limit {
			t.Fatalf("after %v, it is not so that %s", limit, what)
		}
	}
	return w.now - began
}

func (w *world) protectedCount() (count int) {
	for _, id := range w.ids {
		if r := w.records[id]; r.GetStandby() != 0 && !w.node(r.Owner).dead && !w.node(r.Standby).dead {
			count++
		}
	}
	return count
}

func (w *world) allProtected() bool { return w.protectedCount() == len(w.ids) }

// freezes times how long each match goes without a node that runs it.
type freezes struct {
	running map[string]time.Duration
	longest time.Duration
}

func (f *freezes) sample(w *world) {
	if f.running == nil {
		f.running = map[string]time.Duration{}
	}
	for _, n := range w.living() {
		for _, m := range n.matches {
			if last, known := f.running[m.id]; known {
				f.longest = max(f.longest, w.now-last)
			}
			if m.Mode == Running {
				f.running[m.id] = w.now
			}
		}
	}
}

func TestTrafficFollowsWhatChanged(t *testing.T) {
	const matches, seconds = 6, 5
	for name, test := range map[string]struct {
		churn  bool
		atMost int
	}{
		"hardly anything": {atMost: 2 << 10},
		"everything":      {churn: true, atMost: 1 << 20 * 102 / 100},
	} {
		w := ladenWorld(t, 3, matches/3, saveShape{size: 1 << 20, churn: test.churn}, gigabit)
		w.run(seconds * time.Second)
		if each := w.traffic.bytes / matches / seconds; each > test.atMost {
			t.Errorf("when %s changes, a match costs %d bytes a second", name, each)
		}
		w.checkTransfers()
		w.nodes[0].crash(true)
		w.run(10 * ms)
		w.until(t, "every match has a standby again", time.Second, w.allProtected)
	}
}

func TestDrainWithLargeSavesIsPaced(t *testing.T) {
	for name, churn := range map[string]bool{"that hardly change": false, "that change wholly": true} {
		t.Run(name, func(t *testing.T) {
			w := ladenWorld(t, 3, 16, saveShape{size: game.MaxSave, churn: churn}, gigabit)
			var frozen freezes
			w.nodes[0].drain()
			w.until(t, "the node has left", 3*time.Second, func() bool {
				frozen.sample(w)
				return w.nodes[0].dead
			})
			w.until(t, "every match has a standby", time.Second, w.allProtected)
			if w.traffic.longestQueue > 15*ms || frozen.longest > 100*ms || w.seen["handover"] != 16 || w.seen["failover"]+w.seen["suspension"] > 0 {
				t.Errorf("a confirm waited %v, a match was frozen for %v, and there were %v", w.traffic.longestQueue, frozen.longest, w.seen)
			}
		})
	}
}

func TestCopiesOnASlowLinkFinishOneAfterAnother(t *testing.T) {
	const matches, rate = 8, 100e6 / 8
	w := ladenWorld(t, 2, matches/2, saveShape{size: game.MaxSave}, rate)
	w.nodes[0].crash(true)
	w.run(time.Second)
	w.traffic = traffic{}
	w.addNode(1)
	for protected := range matches {
		// A copy takes a third of a second.
		w.until(t, "one more match has a standby", 450*ms, func() bool { return w.protectedCount() > protected })
	}
	if w.traffic.longestQueue > 30*ms || w.traffic.bytes > matches*game.MaxSave*102/100 {
		t.Errorf("a confirm waited %v, and %d bytes were sent", w.traffic.longestQueue, w.traffic.bytes)
	}
}

func TestLinkThatCannotCarryEveryCheckpointSkipsSome(t *testing.T) {
	w := ladenWorld(t, 2, 4, saveShape{size: 1 << 20, churn: true}, 2<<20)
	records := w.revision
	w.run(10 * time.Second)
	for _, c := range w.nodes[0].copies.items {
		if len(c.log.Entries) > int(4*time.Second/TickEvery) {
			t.Errorf("a standby would replay %d ticks", len(c.log.Entries))
		}
	}
	if w.revision != records || w.seen["suspension"] > 0 {
		t.Errorf("%d records changed, and there were %v", w.revision-records, w.seen)
	}
}

func TestMatchPlaysOnUntilItsHeirHasACopy(t *testing.T) {
	// The copy takes longer than an offer may.
	w := ladenWorld(t, 2, 1, saveShape{size: game.MaxSave}, 1<<20)
	w.nodes[1].crash(true)
	w.run(time.Second)
	heir := w.addNode(2)
	var frozen freezes
	w.nodes[0].drain()
	w.until(t, "both matches have moved", 10*time.Second, func() bool {
		frozen.sample(w)
		return len(heir.matches) == 2
	})
	// The first match's offer waits behind a window of the second's copy.
	if frozen.longest > 600*ms {
		t.Errorf("a match was frozen for %v", frozen.longest)
	}
}

func TestOfferThatIsGettingThroughIsNotTimedOut(t *testing.T) {
	w := ladenWorld(t, 2, 1, saveShape{size: 3 << 20, churn: true}, 1<<20)
	w.nodes[0].drain()
	w.until(t, "the match has moved", 10*time.Second, func() bool { return len(w.nodes[1].matches) == 2 })
}

func TestCopyGoesOnFromWhereAResetLeftIt(t *testing.T) {
	w := ladenWorld(t, 1, 0, saveShape{size: game.MaxSave}, 2<<20)
	w.start(w.nodes[0])
	w.addNode(1)
	for range 8 {
		w.run(450 * ms)
		w.reset(w.nodes[0], w.nodes[1])
	}
	if !w.allProtected() || w.traffic.bytes > game.MaxSave*3/2 {
		t.Errorf("%d bytes were sent, and the record is %v", w.traffic.bytes, w.records[w.ids[0]])
	}
}

func TestLostEntriesAreSentAgainWithoutACheckpoint(t *testing.T) {
	w := ladenWorld(t, 2, 1, saveShape{size: game.MaxSave, churn: true}, 4<<20)
	m := w.running(w.ids[0])[0]
	w.until(t, "a checkpoint is near", time.Second, func() bool { return m.tick()%20 == 18 })
	w.link(w.nodes[0], w.nodes[1]).losingUntil = w.now + 200*ms
	w.run(200 * ms)
	lost := m.tick()
	w.until(t, "the lost ticks have committed", 300*ms, func() bool { return m.committed >= lost })
}

func TestBacklogOfEntriesIsSentInBatches(t *testing.T) {
	w := calmWorld(t, 1)
	w.linkRate = gigabit
	m := w.running(w.start(w.nodes[0]))[0]
	m.ended = true
	for range 64 {
		m.apply(simNoise())
		m.owner.Ledger().Append(m.tick(), simNoise()[:64<<10], false)
	}
	w.addNode(1)
	w.until(t, "the first batch is on its way", time.Second, func() bool { return w.traffic.bytes > 64<<10 })
	if w.traffic.bytes > 2*firstBatch {
		t.Errorf("%d bytes were sent at once", w.traffic.bytes)
	}
	w.until(t, "the match has a standby", 200*ms, w.allProtected)
}

func TestCheckpointWithEveryOutboxFullArrives(t *testing.T) {
	w := calmWorld(t, 2)
	w.linkRate = gigabit
	m := w.running(w.start(w.nodes[0]))[0]
	m.ended = true
	checkpoint := make([]byte, game.MaxSave+game.MaxSeats*(sim.MaxOutboxBytes+game.MaxMessage))
	for i := 0; i < len(checkpoint); i += 100_000 {
		checkpoint[i] = byte(i / 100_000)
	}
	m.owner.Ledger().Checkpoint(m.tick(), checkpoint)
	log := &w.nodes[1].copies.items[0].log
	w.until(t, "the standby has it", 5*time.Second, func() bool { return log.Base == m.tick() })
	if !bytes.Equal(log.Checkpoint, checkpoint) || !m.owner.Protected() {
		t.Errorf("%d bytes of %d came, and the record is %v", len(log.Checkpoint), len(checkpoint), w.records[m.id])
	}
}

func TestReleasedNodeGetsWholeCheckpoints(t *testing.T) {
	w := ladenWorld(t, 2, 1, saveShape{size: 100 << 10}, 0, func(m *storev1.Member) { m.Features = nil })
	w.run(2 * time.Second)
	w.checkTransfers()
	w.nodes[0].drain()
	w.until(t, "the match has moved", time.Second, func() bool { return len(w.nodes[1].matches) == 2 })
}

func TestWindowGrowsOnALongLinkAndShrinksInAQueue(t *testing.T) {
	var w window
	for range 2000 {
		w.acknowledged(pieceSize, w.size(), 40*ms)
	}
	grown := w.size()
	for range 2000 {
		w.acknowledged(pieceSize, w.size(), 50*ms)
	}
	if grown != maxWindow || w.size() != minWindow {
		t.Errorf("it grew to %d, and shrank to %d", grown, w.size())
	}
}

func TestDeltasAreSeldomTriedWhileTheyFail(t *testing.T) {
	var backoff deltaBackoff
	var tried []int
	for i := range 32 {
		if backoff.worthTrying() {
			tried = append(tried, i)
			backoff.tried(i > 20)
		}
	}
	if want := []int{0, 1, 3, 7, 15, 24, 25}; !slices.Equal(tried[:len(want)], want) {
		t.Errorf("it tried %v", tried)
	}
}
