package replica

import (
	"slices"
	"time"
)

// Sleeping matches must cost a node next to nothing, and most of that cost is in waking up. So Tick
// passes over the owners that have nothing to do, two nodes whose matches all sleep ping as seldom as
// two that share none, and a node with only such peers needs few ticks. An entry ends all that at once.
const (
	// DormantTickEvery is how often Node.Tick should be called while the node is Dormant.
	DormantTickEvery = 6 * TickEvery
	// dormantAfter is how long the streams to and from a peer must have been still.
	dormantAfter = 5 * time.Second
	// fullPassEvery is how often the quiet owners are looked at all the same, for what time alone brings.
	fullPassEvery = 2 * time.Second
)

// dormancy is what a node knows of how little it has to do.
type dormancy struct {
	// dormant is set by Tick alone, and cleared by anything that may start a timer.
	dormant bool
	// uneasy means that the last Tick found a peer that could not be given duties.
	uneasy       bool
	nextFullPass time.Duration
}

// Dormant reports whether the next Tick can wait for DormantTickEvery. Any call may make it false.
func (n *Node) Dormant() bool { return n.dormancy.dormant }

func (n *Node) still(p *peer) bool { return p.idle() || n.clock-p.usedAt >= dormantAfter }

// engage comes before a stream is opened or used, so that a still peer's long silence is not held against it.
func (n *Node) engage(p *peer) {
	if n.still(p) && !n.suspects(p) {
		p.heard = n.clock
	}
	p.usedAt, n.dormancy.dormant = n.clock, false
}

// advanceBusy is advanceAll for a Tick.
func (n *Node) advanceBusy() {
	d := &n.dormancy
	uneasy := n.draining || !n.storeUp || slices.ContainsFunc(n.peers.items, func(p *peer) bool { return !n.available(p) })
	all := uneasy || d.uneasy || n.clock >= d.nextFullPass
	d.uneasy, d.dormant = uneasy, !uneasy && !slices.ContainsFunc(n.peers.items, func(p *peer) bool { return !n.still(p) })
	if all {
		d.nextFullPass = n.clock + fullPassEvery
		n.advanceAll()
		return
	}
	var busy []*Owner
	for _, o := range n.owners.items {
		if o.quiet {
			o.keepQuiet()
		}
		if !o.quiet || o.ledger.touched.Load() {
			busy = append(busy, o)
		}
	}
	for _, o := range busy {
		o.advance()
	}
	if !d.dormant {
		n.advanceCopies()
	}
}

// keepQuiet is all that advance would do for an owner that was waiting for nothing.
func (o *Owner) keepQuiet() {
	o.committedAt = o.node.clock
	if o.standby != nil {
		o.standby.progressed = o.node.clock
	}
}

// noteQuiet ends advance. touched tells whether the log had changed since the last.
func (o *Owner) noteQuiet(touched bool) {
	n, f := o.node, o.standby
	o.quiet = !touched && o.mode == Running && o.write.Write == nil && o.candidate == nil && o.handover == nil &&
		o.summary == nil && o.result == nil && len(o.reports) == 0 && !n.recovery.predates(o.record) &&
		(f == nil || !f.failing() && f.transfer == nil && !f.awaitsCheckpoint && n.clock >= f.refusedUntil && f.reached(o.ledger.head()))
	if !o.quiet {
		n.dormancy.dormant = false
	}
	if touched && f != nil {
		n.engage(f.peer)
	}
}
