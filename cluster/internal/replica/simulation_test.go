package replica

import (
	"flag"
	"slices"
	"strings"
	"testing"
	"time"

	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
)

var (
	seeds = flag.Uint64("seeds", 100, "how many seeds the simulation runs")
	first = flag.Uint64("seed", 1, "the simulation's first seed")
)

// simulate runs random faults for a while, heals them, and checks that every match that should
// have survived goes on.
func simulate(seed uint64, broken sabotage) *world {
	w := newWorld(seed)
	w.sabotage, w.rebalancing.Rest = broken, 10*time.Second
	w.reporting = seed%2 == 0
	w.drawSaves()
	if seed%3 == 0 {
		w.parking, w.restless, w.someReleased = true, true, false
	}
	for range 2 + w.rand.IntN(4) {
		w.addNode(1)
	}
	w.run(200 * ms)
	w.rough = true
	for range 25 {
		if w.rand.IntN(25) == 0 {
			w.awaitRebalancing()
		}
		if seed%5 == 0 && w.rand.IntN(6) == 0 {
			w.doze()
		}
		w.disturb()
		w.run(w.upTo(1200 * ms))
	}
	w.rough, w.restless = false, false
	dead := len(w.nodes) - len(w.living())
	// With two of the newest version, every match has somewhere to go and a standby there.
	w.addNode(2)
	w.addNode(2)
	// Long enough for a poisoned match to be found, and for the reaper.
	for range 40 {
		w.run(time.Second)
		for len(w.living()) < len(w.nodes)-dead {
			w.addNode(2)
			dead++
		}
	}
	w.checkProgress()
	w.checkAllWoke()
	w.checkTransfers()
	return w
}

// doze has every match sleep until just before, or some time after, the next fault.
func (w *world) doze() {
	const nap = 3 * dormantAfter
	w.asleepUntil, w.rough = w.now+nap-100*ms+w.upTo(4*time.Second), false
	w.run(nap)
	if slices.ContainsFunc(w.living(), func(n *simNode) bool { return n.Dormant() && len(n.matches) > 0 }) {
		w.seen["fault while dormant"]++
	}
	w.rough = true
}

func (w *world) disturb() {
	for len(w.living()) < 2 {
		w.addNode(w.nodes[len(w.nodes)-1].version())
	}
	living := w.living()
	n, other := living[w.rand.IntN(len(living))], living[w.rand.IntN(len(living))]
	until := w.now + w.upTo(4*time.Second)
	if len(w.records) < 4 && !other.member.Draining {
		other.after(0, func() { other.create() })
	}
	// A restore comes on top of another fault, since alone it is easy.
	switch w.rand.IntN(20) {
	case 0, 1:
		w.takeSnapshot()
	case 2:
		w.after(w.upTo(1500*ms), func() { w.restoreEtcd(w.upTo(2 * time.Second)) })
	}
	if w.parking && w.rand.IntN(15) == 0 {
		// The whole cluster stops, by a drain or a power cut.
		stop := []func(*simNode){(*simNode).drain, func(n *simNode) { n.crash(true) }}[w.rand.IntN(2)]
		for _, n := range living {
			n.after(0, func() { stop(n) })
		}
		w.after(w.upTo(time.Second), func() { w.addNode(n.version()) })
		return
	}
	switch w.rand.IntN(14) {
	case 0:
		n.crash(w.rand.IntN(3) > 0)
		w.addNode(n.version())
	case 1:
		n.pause(until - w.now)
	case 2:
		n.after(0, func() { n.drainGently(w.upTo(2*time.Second) - 500*ms) })
		w.addNode(max(n.version(), 1+w.rand.Uint32N(2)))
	case 3:
		n.cutFromEtcd = max(n.cutFromEtcd, until)
		fallthrough
	case 4:
		for _, peer := range living {
			w.link(n, peer).stalledUntil, w.link(peer, n).stalledUntil = until, until
		}
	case 5:
		w.link(n, other).losingUntil = until
	case 6:
		w.link(n, other).losingUntil, w.link(other, n).losingUntil = w.now+50*ms, w.now+50*ms
		n.after(0, func() { n.Disconnected(other.member.Id) })
		other.after(0, func() { other.Disconnected(n.member.Id) })
	case 7:
		w.etcdDownUntil = until
	case 8:
		n.cutFromEtcd = max(n.cutFromEtcd, until)
	case 9:
		// The one case that only fencing stops: the owner goes on, hearing nothing from etcd, while
		// its standby takes over and then hears from it again.
		n.cutFromEtcd = max(n.cutFromEtcd, until)
		for _, peer := range living {
			w.link(n, peer).stalledUntil = w.now + 700*ms
		}
	case 10:
		n.after(0, func() {
			if len(n.matches) > 0 && n.matches[0].Mode != Creating && n.matches[0].Mode != Frozen {
				n.matches[0].end()
			}
		})
	case 11:
		w.reset(n, other)
	case 12:
		if len(n.matches) > 0 && w.rand.IntN(3) == 0 {
			w.poisoned[n.matches[0].id] = poison(1 + w.rand.IntN(4))
		}
	case 13:
		if w.rand.IntN(4) == 0 {
			n.cutFromEtcd = w.now + simLostAfter + 2*simLease
		}
	}
}

func (w *world) checkProgress() {
	calmSince := w.lastDeath
	for _, n := range w.living() {
		calmSince = max(calmSince, n.cutFromEtcd)
	}
	before := map[string]int{}
	for id, history := range w.history {
		before[id] = len(history)
	}
	w.run(time.Second)
	for _, id := range w.ids {
		record, instances := w.records[id], w.running(id)
		// A match that was paused may wake at any time, and may be poisoned still.
		if record.GetParking().GetSetbacks() > 1 || w.parking && w.now-w.lastDeath < 2*suspectWait {
			continue
		}
		if !w.survivable(record) {
			if len(instances) > 0 {
				w.failf("no progress: %s runs on a node that its record does not name", id)
			}
			if record.Match != nil && w.now-calmSince > simLostAfter+3*simLease {
				w.failf("no progress: %s has no node, and has not ended", id)
			}
			continue
		}
		if w.awaitsRollCall(record, w.now-calmSince) {
			continue
		}
		if len(instances) != 1 || instances[0].node.member.Id != record.Owner {
			w.failf("no progress: %s has %d owners, and the record %v", id, len(instances), record)
			continue
		}
		w.seen["survivor"]++
		owner := instances[0].node
		hasPeer := slices.ContainsFunc(w.living(), func(n *simNode) bool {
			return n != owner && !n.member.Draining && n.version() == owner.version()
		})
		switch {
		case len(w.history[id]) <= before[id]:
			w.failf("no progress: %s commits nothing", id)
		case hasPeer && !instances[0].owner.Protected():
			w.failf("no progress: %s has no standby", id)
		case owner.member.Draining && len(instances[0].owner.declined) < 2:
			w.failf("no progress: %s has not left a draining node", id)
		}
	}
}

func TestSimulationKeepsThePromises(t *testing.T) {
	seen := map[string]int{}
	for seed := *first; seed < *first+*seeds; seed++ {
		w := simulate(seed, nil)
		if w.violation != nil {
			t.Fatalf("run again with -seed %d -seeds 1: %v", seed, w.violation)
		}
		for what, count := range w.seen {
			seen[what] += count
		}
	}
	t.Log(seen)
	for _, what := range []string{"failover", "handover", "trial load", "suspension", "fenced owner", "write that won unbeknown", "report", "result", "survivor", "conviction", "loss",
		"record written back", "stale record deleted", "held match", "exact waking", "rewind", "held waking", "fault while dormant",
		"delta", "whole piece", "TRANSFER_STATE_GAP", "TRANSFER_STATE_REFUSED", "move by rebalance", "fault while rebalancing"} {
		if *seeds >= 100 && seen[what] == 0 {
			t.Errorf("no run had a %s", what)
		}
	}
}

// sabotage takes a rule out from the outside: on the streams that it picks, each entry is
// confirmed whether or not it arrives.
type sabotage func(f *follower, to *simNode) bool

func (picks sabotage) forge(from, to *simNode, m *peerv1.Message) {
	if picks == nil || m.Kind != peerv1.Kind_KIND_ENTRY || !picks(from.followers[m.Stream], to) {
		return
	}
	forged := &peerv1.Message{Kind: peerv1.Kind_KIND_CONFIRM, Stream: m.Stream, Tick: m.Tick}
	from.after(0, func() { from.Receive(to.member.Id, forged) })
}

func TestSimulationFindsAMissingRule(t *testing.T) {
	for name, broken := range map[string]sabotage{
		"commits do not wait for the standby":         func(f *follower, _ *simNode) bool { return f.named },
		"commits do not wait for the candidate":       func(f *follower, _ *simNode) bool { return !f.named && f.required() },
		"a standby that took over goes on confirming": func(f *follower, to *simNode) bool { return to.owners.get(f.owner.record.GetId()) != nil },
	} {
		t.Run(name, func(t *testing.T) {
			for seed := uint64(1); seed <= 200; seed++ {
				if err := simulate(seed, broken).violation; err != nil && strings.Contains(err.Error(), "promise broken") {
					t.Logf("seed %d: %v", seed, err)
					return
				}
			}
			t.Error("no seed broke a promise")
		})
	}
}

func TestSimulationRepeatsFromItsSeed(t *testing.T) {
	a, b := simulate(7, nil), simulate(7, nil)
	if a.sequence != b.sequence || a.rand.Uint64() != b.rand.Uint64() {
		t.Errorf("two runs of one seed differ: %d and %d events", a.sequence, b.sequence)
	}
}
