package replica

import (
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/rally/rally/internal/store"
	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// Owner is one epoch of one match, on the node that runs it. Its methods count as calls into the
// Node, and do nothing once the match has been told to stop.
type Owner struct {
	node  *Node
	match Match
	// record has revision 0 while the match is being created.
	record store.Match
	rider  *storev1.Rider
	write  attempt
	since  time.Duration

	log         Log
	committed   uint64
	committedAt time.Duration
	// standby is the node that the record names. The candidate is on its way to being named, or to
	// inheriting the match.
	standby, candidate *follower

	handover *handover
	// declined holds the peers on which the match's save did not load.
	declined map[NodeID]bool

	// summary is nil once the record has it.
	summary             *storev1.Summary
	summaryDue, wroteAt time.Duration
	result              *storev1.Result
	paused, stopped     bool
}

// Create begins to own a new match, whose id this node does not own already. The record is written
// once the first checkpoint has reached a standby, and nothing commits before that.
func (n *Node) Create(record *storev1.Match, rider *storev1.Rider, match Match) *Owner {
	o := n.own(store.Match{Match: record})
	o.rider, o.match = rider, match
	return o
}

func (n *Node) own(record store.Match) *Owner {
	o := &Owner{node: n, record: record, since: n.clock, committedAt: n.clock, wroteAt: n.clock}
	n.owners.add(record.GetId(), o)
	return o
}

// Record is the match's latest record.
func (o *Owner) Record() *storev1.Match { return o.record.Match }

// Revision is that of the latest record.
func (o *Owner) Revision() int64 { return o.record.Revision }

// Protected reports whether a standby that is here to stay could take the match now.
func (o *Owner) Protected() bool {
	return o.standby != nil && !o.standby.failing() && o.node.available(o.standby.peer)
}

// Settled reports whether the match has a standby, or has waited long enough for one.
func (o *Owner) Settled() bool {
	return o.standby != nil || o.candidate == nil || o.node.clock-o.since >= standbyWait
}

// Append takes the entry of the next tick, and keeps it.
func (o *Owner) Append(tick uint64, entry []byte, urgent bool) {
	if o.stopped || !o.log.add(tick, entry) {
		return
	}
	o.standby.send(peerv1.Kind_KIND_ENTRY, tick, entry, urgent)
	o.candidate.send(peerv1.Kind_KIND_ENTRY, tick, entry, urgent)
	o.commit()
}

// Checkpoint takes the match as it is after a tick, and keeps it. One comes before any entry.
func (o *Owner) Checkpoint(tick uint64, checkpoint []byte) {
	if o.stopped {
		return
	}
	o.log.rebase(tick, checkpoint)
	o.standby.send(peerv1.Kind_KIND_CHECKPOINT, tick, checkpoint, false)
	o.candidate.send(peerv1.Kind_KIND_CHECKPOINT, tick, checkpoint, false)
	o.advance()
}

// Summarize has the record's summary rewritten: at once if urgent, and otherwise within a second.
func (o *Owner) Summarize(summary *storev1.Summary, urgent bool) {
	if urgent {
		o.summaryDue = 0
	} else if o.summary == nil {
		o.summaryDue = o.wroteAt + summaryEvery
	}
	o.summary = summary
	o.advance()
}

// End has the result stored, once the whole log has committed. It fills in the format and record.
func (o *Owner) End(last *storev1.Summary, result *storev1.Result) {
	if o.result == nil {
		o.summary, o.result = last, result
		o.advance()
	}
}

// Abandon gives up a match whose record has not been seen. If it turns out to have been written,
// it names an owner that does not have the match, and the caller must end it as lost.
func (o *Owner) Abandon() {
	if o.creating() && !o.stopped {
		o.stop(nil)
	}
}

func (o *Owner) creating() bool { return o.record.Revision == 0 }

// advance does whatever is due. It is safe to call at any time.
func (o *Owner) advance() {
	n := o.node
	if o.creating() && n.clock-o.since >= abandonAfter {
		o.Abandon()
	}
	if o.stopped || o.log.empty() {
		return
	}
	o.standby.tend()
	o.candidate.tend()
	if o.write.Write != nil {
		o.write.retry(n.env, n.clock)
	} else {
		o.plan()
	}
	o.commit()
	if !o.paused && o.handover == nil && !o.creating() && n.clock-o.committedAt >= n.settings.Stall {
		o.paused = true
		o.match.Pause()
	}
}

// commit applies the commit rule.
func (o *Owner) commit() {
	if o.creating() {
		o.committedAt = o.node.clock
		return
	}
	tick := o.log.Head()
	if o.standby != nil && !o.node.sabotage.commitRule {
		tick = min(tick, o.standby.confirmed)
	}
	if c := o.candidate; c != nil && c.reached(c.target) && !o.node.sabotage.candidateRule {
		tick = min(tick, c.confirmed)
	}
	if tick > o.committed {
		o.committed, o.committedAt = tick, o.node.clock
		o.match.Commit(tick)
	}
	if o.committed < o.log.Head() {
		return
	}
	o.committedAt = o.node.clock
	if o.paused {
		o.paused = false
		o.match.Resume()
	}
	if o.result != nil && o.write.Write == nil && o.handover == nil {
		result := proto.CloneOf(o.result)
		result.Format, result.Match = store.Format, o.draft()
		o.write.start(o.node.env, Write{Swap: store.Swap{ID: o.record.GetId(), Revision: o.record.Revision}, Result: result})
	}
}

// plan starts the next change of the record, if one is called for. No write is under way.
func (o *Owner) plan() {
	n := o.node
	if o.planHandover() {
		return
	}
	if c := o.candidate; c != nil && (c.failing() || !n.available(c.peer)) {
		if c.failing() {
			c.shun()
		}
		o.dropCandidate()
	}
	failing := o.standby != nil && o.standby.failing()
	leaving := o.standby != nil && o.standby.peer.member.GetDraining()
	leaseless := o.standby != nil && o.standby.peer.member == nil
	if o.candidate == nil && (o.standby == nil || failing || leaving || leaseless) && (n.storeUp || failing) {
		var current *peer
		if o.standby != nil {
			current = o.standby.peer
		}
		if p := n.chooseStandby(o.record.Match, current); p != nil {
			o.candidate = o.open(p)
		}
	}
	c := o.candidate
	overdue := c == nil || n.clock-c.opened >= standbyWait
	switch {
	case c != nil && c.reached(c.target) && c.reached(o.committed):
		o.name(c.peer.member)
	case overdue && (failing || o.creating()), leaving && c == nil && n.storeUp:
		if failing {
			o.standby.shun()
		}
		o.name(nil)
	case o.summary != nil && n.clock >= o.summaryDue && n.storeUp && o.result == nil && !o.creating():
		o.swap(o.draft())
	}
}

func (o *Owner) dropCandidate() {
	o.candidate.close(true)
	o.candidate = nil
}

// draft copies the record, with the latest summary.
func (o *Owner) draft() *storev1.Match {
	next := proto.CloneOf(o.record.Match)
	if o.summary != nil {
		next.Summary = o.summary
	}
	return next
}

// name makes a member the standby, or with nil leaves the match unprotected.
func (o *Owner) name(standby *storev1.Member) {
	next := o.draft()
	next.Standby, next.StandbyName = standby.GetId(), standby.GetName()
	o.swap(next)
}

func (o *Owner) swap(next *storev1.Match) {
	o.wroteAt = o.node.clock
	o.write.start(o.node.env, Write{Swap: store.Swap{ID: next.GetId(), Revision: o.record.Revision, Next: next}, Rider: o.rider})
}

func (o *Owner) observe(record store.Match) {
	if record.Revision <= o.record.Revision || record.Match == nil && o.creating() {
		return
	}
	if record.GetEpoch() != o.record.GetEpoch() || record.GetOwner() != o.node.self.GetId() {
		o.stayAsStandby(record)
		o.stop(record.Match)
		return
	}
	if o.write.Write != nil && o.write.Next.GetSummary() == o.summary && proto.Equal(record.GetSummary(), o.summary) {
		o.summary = nil
	} else {
		o.summaryDue = min(o.summaryDue, o.wroteAt+summaryEvery)
	}
	o.record, o.write, o.rider = record, attempt{}, nil
	if o.standby == nil || o.standby.peer.id != record.GetStandby() {
		o.standby.close(true)
		o.standby = o.namedFollower()
	}
	o.match.Recorded(record.Match)
	o.advance()
}

func (o *Owner) namedFollower() *follower {
	named := o.record.GetStandby()
	if named == 0 {
		return nil
	}
	if c := o.candidate; c != nil && c.peer.id == named {
		o.candidate = nil
		return c
	}
	// An abandoned attempt to create this match landed after all. Its standby has no log.
	f := o.follow(o.node.peer(named), o.node.newStream())
	f.missing = true
	return f
}

func (o *Owner) stop(successor *storev1.Match) {
	// A successor may not know yet that it has won, and needs its log. Its record will tell the others.
	release := successor == nil || o.creating()
	o.standby.close(release)
	o.candidate.close(release)
	o.standby, o.candidate, o.stopped = nil, nil, true
	o.endHandover()
	o.node.owners.remove(o.record.GetId())
	o.match.Stop(successor)
}
