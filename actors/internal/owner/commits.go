package owner

import (
	"github.com/rally/rally/internal/base/ring"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// commitQueue keeps the commit rule: nothing that depends on a tick leaves the owner until that
// tick has committed, which means that every later owner will have it. So a failover may take back
// ticks, but never an event, an acknowledgement, a welcome, an API reply, a call or a result. An
// Update is the one exception, since the next replaces it.
//
// Every part of the owner that has something to say about a tick says it through this queue.
type commitQueue struct {
	log        interface{ Committed() uint64 }
	recipients *recipients
	recorder   *recorder
	escrow     Escrow
	report     *reporter

	// started is false until the match first runs, and nothing is released until then: the node
	// may yet turn out not to be the owner.
	started bool
	// inherited is the index that the match was opened at. It counts as committed, since it came
	// from the store or from the last owner's log.
	inherited uint64
	// sealed is the last index that went to the log, and released the last that nothing waits for any
	// more. inherited <= released <= sealed.
	sealed, released uint64

	// next gathers what depends on entry sealed+1. No one has been told of it, so it can be dropped.
	next release
	// waiting is in order of index, none above sealed, and is released from the front only. So
	// clients hear of things in the order of the log. Its length is bounded by maxUncommitted.
	waiting ring.Queue[release]
}

// release is all that waits for one tick to commit.
type release struct {
	index, tick uint64
	// entry and checkpoint are for the recording. No one is waiting for them.
	entry, checkpoint []byte
	// notes are the game's, and no one waits for them either.
	notes *logv1.Notes
	// deliveries go out before the actions, so that a client has a tick's events before it hears
	// that the tick removed it or ended the match.
	deliveries []addressed
	actions    []func()
}

// addressed is a delivery for one session. It is dropped if another has the seat by its commit.
type addressed struct {
	Delivery
	holder  Holder
	session uint64
}

// urgent tells that someone is waiting for the release.
func (r *release) urgent() bool { return len(r.deliveries)+len(r.actions) > 0 }

func (q *commitQueue) committed() uint64 { return max(q.inherited, q.log.Committed()) }

// onCommit runs an action once the tick in progress has committed.
func (q *commitQueue) onCommit(action func()) { q.next.actions = append(q.next.actions, action) }

// deliver sends a delivery once the tick in progress has committed.
func (q *commitQueue) deliver(d addressed) { q.next.deliveries = append(q.next.deliveries, d) }

// note passes the game's notes on once the tick in progress has committed. They may be nil.
func (q *commitQueue) note(notes *logv1.Notes) { q.next.notes = notes }

// saved offers the recording the checkpoint after the tick in progress, which may be nil.
func (q *commitQueue) saved(checkpoint []byte) { q.next.checkpoint = q.recorder.worth(checkpoint) }

// urgent tells that someone is waiting for the tick in progress.
func (q *commitQueue) urgent() bool { return q.next.urgent() }

// seal ends the tick in progress, whose entry has gone to the log.
func (q *commitQueue) seal(index, tick uint64, entry []byte) {
	q.sealed = index
	q.next.index, q.next.tick, q.next.entry = index, tick, q.recorder.retain(entry)
	if q.escrow != nil {
		for _, d := range q.next.deliveries {
			q.escrow.Hold(index, d.holder, d.Delivery)
		}
	}
	if q.next.urgent() || q.next.entry != nil || q.next.notes != nil {
		q.waiting.Push(q.next)
		q.next = release{}
	}
}

// abandon drops what was gathered for a tick that a crash cut short. The log ends at an index.
func (q *commitQueue) abandon(index uint64) { q.sealed, q.next = index, release{} }

// afterEnd runs an action once the match's last tick, which has run, has committed.
func (q *commitQueue) afterEnd(action func()) {
	q.onCommit(action)
	q.seal(q.sealed, 0, nil)
	q.release(0)
}

func (q *commitQueue) start() { q.started = true }

// release lets go of what has committed. rideWith is the tick of an Update that follows, or 0.
func (q *commitQueue) release(rideWith uint64) {
	if !q.started {
		return
	}
	q.released = min(q.committed(), q.sealed)
	for q.waiting.Len() > 0 && q.waiting.At(0).index <= q.released {
		r := q.waiting.Pop()
		q.recorder.write(r.tick, r.entry, r.checkpoint)
		if r.notes != nil {
			q.report.notes(r.tick, r.notes)
		}
		for i := range r.deliveries {
			r.deliveries[i].RideWith = rideWith
			q.recipients.deliver(&r.deliveries[i])
		}
		if q.escrow != nil && len(r.deliveries) > 0 {
			q.escrow.Sent(r.index)
		}
		for _, action := range r.actions {
			action()
		}
	}
}

// awaited is the lowest index that someone is waiting for, or 0.
func (q *commitQueue) awaited() uint64 {
	if !q.started {
		return 0
	}
	for i := range q.waiting.Len() {
		if r := q.waiting.At(i); r.urgent() {
			return r.index
		}
	}
	return 0
}
