package owner

import "github.com/rally/rally/internal/sim"

// maxIntents bounds the API changes and claims that wait for a match's next tick.
const maxIntents = 1024

// intent is a change that waits for the next tick. Exactly one of its functions is called.
type intent struct {
	// apply runs while the tick is gathered.
	apply func()
	// refuse runs if the match has ended, but only once that has committed, since a failover could
	// still take the end back. It may be nil.
	refuse func()
	// retry runs if a crash lost the intent. It may be nil.
	retry func()
}

// intents holds what must change the match in a tick, and so in the log, in order of arrival.
type intents struct {
	sim     *sim.Sim
	commits *commitQueue
	waiting []intent
}

func (q *intents) full() bool { return len(q.waiting) >= maxIntents }

func (q *intents) add(change intent) {
	q.waiting = append(q.waiting, change)
	if q.sim.Ending() != nil {
		q.fail()
	}
}

// apply runs what has waited. An intent that one of them adds waits for the next tick.
func (q *intents) apply() {
	for _, change := range q.take() {
		change.apply()
	}
}

// fail turns away all that waits, because the match has ended or its owner crashed.
func (q *intents) fail() {
	ended := q.sim.Ending() != nil
	for _, change := range q.take() {
		switch {
		case ended && change.refuse != nil:
			q.commits.afterEnd(change.refuse)
		case !ended && change.retry != nil:
			change.retry()
		}
	}
}

func (q *intents) take() []intent {
	taken := q.waiting
	q.waiting = nil
	return taken
}

// request has the next tick make a change for the API. The reply, a refusal too, waits for that
// tick to commit.
func (q *intents) request(change func() error, reply func(error)) {
	if q.full() {
		reply(ErrBusy)
		return
	}
	q.add(intent{
		apply: func() {
			err := change()
			q.commits.onCommit(func() { reply(err) })
		},
		refuse: func() { reply(ErrEnded) },
		retry:  func() { reply(ErrBusy) },
	})
}
