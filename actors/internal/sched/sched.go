// Package sched decides when, and on which goroutine, a node's actors run. It supplies what
// protoactor leaves open or does too dearly: a [Mailbox] for each actor, a [Pool] that dispatches
// matches, and one [Clock] for every tick and timer.
//
// Each has a lock around its own queue. None holds it while an actor, an alarm or a flush runs.
package sched

// Scheduler is a clock and a pool that work together. The pool has no timer of its own, so the
// clock has it look out for stuck workers for as long as any task waits.
type Scheduler struct {
	Clock *Clock
	Pool  *Pool
}

// Start starts the clock. flush runs whenever the clock or a worker has finished a batch of work.
func Start(workers int, flush func()) *Scheduler {
	pool, clock := newPool(workers, flush), newClock()
	recheck := clock.NewAlarm(func() {})
	go clock.run(func() {
		flush()
		if pool.relieve() {
			recheck.By(clock.Now() + backlogAge)
		}
	})
	return &Scheduler{Clock: clock, Pool: pool}
}

// Close stops the clock. Workers finish the tasks that are queued, and then exit.
func (s *Scheduler) Close() {
	s.Clock.close()
	s.Pool.close()
}
