package replica

import (
	"slices"
	"time"
)

// move is one change of a match's owner.
type move struct {
	id, cause string
	at        time.Duration
}

// checkRebalancing holds a freeze that nothing forces to the rules of rebalancing.
func (m *simMatch) checkRebalancing() {
	n, w, h := m.node, m.node.world, m.owner.handover
	if !h.terms.GetRebalance() {
		return
	}
	heir := w.node(h.heir.peer.id)
	last, before := w.rebalancedAt[m.id]
	w.rebalancedAt[m.id] = w.now
	// A drain or a failover in between starts the match afresh.
	forced := slices.ContainsFunc(w.moves, func(other move) bool { return other.id == m.id && other.at > last && other.cause != "rebalance" })
	switch {
	// The rest counts from the choice, which the freeze may follow by a slow copy.
	case before && !forced && w.now-last < w.rebalancing.Rest/2:
		w.failf("%s was frozen to be rebalanced twice in %v", m.id, w.now-last)
	case m.Record.GetStandby() == 0:
		w.failf("%s was rebalanced while it was unprotected", m.id)
	case n.draining:
		w.failf("%s was rebalanced in a drain", m.id)
	case heir.version() != n.version() || heir.member.Region != n.member.Region || heir.member.Pinned || n.member.Pinned:
		w.failf("%s was rebalanced from %v to %v", m.id, n.member, heir.member)
	}
}

func (w *world) rebalancingNow() bool {
	return slices.ContainsFunc(w.living(), func(n *simNode) bool {
		return slices.ContainsFunc(n.matches, func(m *simMatch) bool { return m.owner.handover != nil && m.owner.handover.terms.GetRebalance() })
	})
}

// awaitRebalancing calms the cluster until it moves a match of its own accord, so that the next fault
// meets that move at one of its stages.
func (w *world) awaitRebalancing() {
	living := w.living()
	if len(living) == 0 || living[0].member.Draining {
		return
	}
	w.rough = false
	for range 3 {
		living[0].after(0, func() { living[0].create() })
	}
	for end := w.now + 15*time.Second; w.now < end && !w.rebalancingNow(); {
		w.run(ms)
	}
	w.rough = true
	w.run(w.upTo(15 * ms))
	if w.rebalancingNow() {
		w.seen["fault while rebalancing"]++
	}
}

func (w *world) movesBy(cause string) []move {
	return slices.DeleteFunc(slices.Clone(w.moves), func(m move) bool { return m.cause != cause })
}

// spread lists how many matches each living node runs, in the order in which the nodes were added.
func (w *world) spread() (counts []int) {
	for _, n := range w.living() {
		counts = append(counts, len(n.matches))
	}
	return counts
}

// runChecked lets time pass, and returns the most matches that any node ran meanwhile.
func (w *world) runChecked(d time.Duration) (peak int) {
	for end := w.now + d; w.now < end; {
		w.run(5 * ms)
		peak = max(peak, slices.Max(w.spread()))
		for id, record := range w.records {
			if record.GetStandby() == 0 {
				w.failf("%s is unprotected", id)
			}
		}
	}
	return peak
}

// fill gives the first nodes so many matches each.
func (w *world) fill(counts ...int) {
	for i, count := range counts {
		for range count {
			w.nodes[i].create()
		}
	}
	w.run(300 * ms)
}
