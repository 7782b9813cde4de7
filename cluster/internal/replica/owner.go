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
	return o.standby != nil || o.candidate == nil || o.node.clock-o.since >= o.node.settings.standbyWait()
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
	if !o.paused && o.handover == nil && !o.creating() && n.clock-o.committedAt >= o.stallAfter() {
		o.paused = true
		o.match.Pause()
	}
}

// stallAfter grows with the patience shown to an overloaded standby, since pausing makes every
// client reconnect, which is more load.
func (o *Owner) stallAfter() time.Duration {
	settings := o.node.settings
	if o.standby == nil {
		return settings.Stall
	}
	return settings.Stall + o.node.patience(o.standby.peer) - settings.Silence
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
