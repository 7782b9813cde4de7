package replica

import (
	"time"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// Owner is one epoch of one match, on the node that runs it. Its methods but for Ledger count as
// calls into the Node, and do nothing once it has stopped.
type Owner struct {
	node   *Node
	match  Match
	ledger Ledger
	since  time.Duration

	mode Mode
	// turn counts the changes of mode.
	turn int
	// published is what the match was last told.
	published State

	// record names this node and this epoch until the owner stops. Its revision only rises, and is
	// 0 while the match is being created.
	record Record
	// sideWrites go with the write that creates the record.
	sideWrites *storev1.Rider
	// outdated means that the creation began before a restore. It is not tried again, since the match
	// may have been played to its end in the history that is lost.
	outdated bool
	// write is the one change of the record that may be under way. Until the revision moves, it may
	// yet land, so no other is begun and no follower is dropped.
	write attempt

	// standby is the node that the record names. The candidate is on its way to being named, or to
	// inheriting the match.
	standby, candidate *follower
	handover           *handover
	parking            *parking
	// declined holds the peers on which the match's save did not load.
	declined map[NodeID]bool
	// offerAgainAt holds a gentle drain back after an offer that was never answered.
	offerAgainAt time.Duration
	// Rebalancing leaves the match, and its standby, where they are until these times.
	restUntil, standbyRestUntil time.Duration

	// committed is the ledger's as last seen, and committedAt when it last rose, had nothing to wait
	// for, or waited only because this owner chose to keep its standby.
	committed   uint64
	committedAt time.Duration

	// summary is nil once the record has it.
	summary             *storev1.Summary
	summaryDue, wroteAt time.Duration
	result              *storev1.Result
	leaking             bool
	activity            activity
	// quiet means that advance has nothing to do until the log, the record or a peer changes.
	quiet bool
	// reports are those that the record does not count yet, in order. The result waits for them.
	reports []*storev1.Report
	// needs are the features that the match has come to need under this owner.
	needs []storev1.Feature
	// former is the owner that this one took the match from, if any.
	former *peer
}

// Create begins to own a new or waking match, whose id this node does not own already. The record is written
// once the first checkpoint has reached a standby, and nothing commits before that.
func (n *Node) Create(record *storev1.Match, sideWrites *storev1.Rider, match Match) *Owner {
	o := n.own(Record{Match: record})
	o.sideWrites, o.match = sideWrites, match
	return o
}

func (n *Node) own(record Record) *Owner {
	o := &Owner{node: n, ledger: Ledger{sender: n.env}, record: record, since: n.clock, committedAt: n.clock, wroteAt: n.clock}
	o.activity.asleep = record.GetAsleep()
	n.owners.add(record.GetId(), o)
	return o
}

// Ledger takes the match's log.
func (o *Owner) Ledger() *Ledger { return &o.ledger }

// Record is the match's latest record.
func (o *Owner) Record() Record { return o.record }

// Protected reports whether a standby that is here to stay could take the match now.
func (o *Owner) Protected() bool {
	return o.standby != nil && !o.standby.failing() && o.node.available(o.standby.peer)
}

// Opened says that the ledger has a new match's first checkpoint.
func (o *Owner) Opened() { o.advance() }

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
	if o.mode == Creating {
		o.stop(Record{})
	}
}

func (o *Owner) setMode(mode Mode) {
	if o.mode == Restoring {
		o.node.restoring--
	}
	o.mode, o.quiet, o.node.dormancy.dormant = mode, false, false
	o.turn++
	o.publish()
}

func (o *Owner) publish() {
	state := State{Mode: o.mode, Turn: o.turn, Record: o.record, Probation: probationOf(o.record.GetSuspicion())}
	if h := o.handover; h != nil && h.announced {
		state.Heir = h.heir.peer.id
	}
	if state != o.published {
		o.published = state
		o.match.Changed(state)
	}
}

// advance does whatever is due. It is safe to call at any time.
func (o *Owner) advance() {
	n := o.node
	if o.quiet {
		o.keepQuiet()
	}
	defer o.noteQuiet(o.ledger.touched.Swap(false))
	if n.clock-o.since >= abandonAfter || o.outdated && !o.held() {
		o.Abandon()
	}
	if o.mode == Stopped || o.ledger.empty() {
		return
	}
	o.expireParking()
	o.standby.probe()
	o.candidate.probe()
	switch {
	case o.held():
	case o.write.Write != nil:
		o.write.retry(n.env, n.clock)
	case n.recovery.predates(o.record):
		o.swap(o.draft())
	default:
		o.plan()
	}
	o.standby.feed()
	o.candidate.feed()
	o.commit()
	if o.mode == Running && o.handover == nil && n.clock-o.committedAt >= o.stallAfter() {
		o.setMode(Suspended)
	}
	o.publish()
}

// stallAfter grows with the time-out of an overloaded standby, since suspending makes every client
// reconnect, which is more load.
func (o *Owner) stallAfter() time.Duration {
	settings := o.node.settings
	if o.standby == nil {
		return settings.Stall
	}
	return settings.Stall + o.node.timeout(o.standby.peer) - settings.Silence
}

// commit applies the commit rule, and does what waited for the whole log to commit.
func (o *Owner) commit() {
	if o.mode == Creating {
		o.committedAt = o.node.clock
		return
	}
	committed, head := o.ledger.commit()
	if committed > o.committed || committed == head {
		o.committed, o.committedAt = committed, o.node.clock
	}
	if committed < head {
		return
	}
	if o.mode == Suspended {
		o.setMode(Running)
	}
	switch {
	case len(o.reports) > 0 || o.write.Write != nil || o.handover != nil || o.node.recovery.predates(o.record):
	case o.result == nil && o.parking != nil && o.parking.checkpoint != nil:
		o.writeParked()
	case o.result != nil:
		result := proto.CloneOf(o.result)
		result.Format, result.Match = o.record.GetFormat(), o.draft()
		o.write.start(o.node.env, Write{ID: o.record.GetId(), Revision: o.record.Revision, Result: result})
	}
}
