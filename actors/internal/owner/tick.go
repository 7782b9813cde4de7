package owner

import (
	"time"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim/view"
)

// maxUncommitted stops a match whose log has gone quiet, so that what awaits a commit stays
// bounded. The cluster suspends such a match long before.
const maxUncommitted = 10 * time.Second

// Deadline is when Tick must next be called. After the end, delayed spectators still have something
// to see.
func (o *Owner) Deadline() time.Duration {
	switch {
	case o.mode != running || o.sim.Ending() != nil && o.spectators.empty():
		return Never
	case !o.sleeper.asleep:
		return o.pacer.due()
	case o.stirred():
		return o.sleeper.earliest()
	}
	return min(o.sleeper.alarmAt(), o.spectators.deadline())
}

// stirred tells that something is waiting for a tick.
func (o *Owner) stirred() bool {
	return len(o.intents.waiting)+len(o.calls.answers) > 0 || o.seats.commanded() || o.reports.news()
}

// Tick runs the next tick if it is due, and reports whether it did. It runs one at most, so that a
// match which is catching up still hears from its clients.
func (o *Owner) Tick(now time.Duration) (ran bool, err error) {
	if now < o.Deadline() {
		return false, nil
	}
	if o.sleeper.asleep && !o.stirred() && now < o.sleeper.alarmAt() {
		o.spectators.play(now, true)
		return false, nil
	}
	if o.sim.Ending() != nil || o.commits.sealed > o.commits.committed()+o.sim.Ticks(maxUncommitted) {
		o.sleeper.asleep = false
		o.pacer.skipPast(now)
		o.Release()
		o.spectators.play(now, false)
		return false, nil
	}
	slept := o.keepTime(now)
	due := o.pacer.due()

	o.gather(slept)
	watched := !o.recipients.empty() || !o.spectators.empty() || o.draft.admits
	o.log.Stepping(&o.draft.Entry)
	result, err := o.stepper.step(&o.draft, watched, now)
	if err != nil || o.watchdog.Halted() {
		return false, err
	}
	update := Update{Tick: o.sim.Tick(), Now: now, Due: due, View: result.view, Asleep: o.sleeper.asleep}
	o.settle()
	o.spectators.offer(update, result.checkpoint != nil)
	o.logTick(result.checkpoint)
	o.pacer.advance(1)
	if slept > 0 && !o.sleeper.asleep {
		// An alarm that was long overdue leaves ticks behind it that were never this node's to run.
		o.pacer.skipStall(now)
	}
	o.send(update, result.firstView)
	return true, nil
}

// keepTime moves the pacer on to the tick that is to run now, and counts the ticks slept before it.
func (o *Owner) keepTime(now time.Duration) (slept uint64) {
	if o.sleeper.asleep {
		o.seats.clearInputs()
		return o.sleeper.wake(now)
	}
	o.strain.tickBegan(now - o.pacer.due())
	if skipped := o.pacer.skipStall(now); skipped > 0 {
		o.report.game.TicksSkipped.Add(skipped)
	}
	return 0
}

// gather fills the draft with what arrived since the last tick, and with all that the time and the
// settings decide.
func (o *Owner) gather(slept uint64) {
	last := o.sim.Tick()
	o.draft.reset(last + slept + 1)
	o.draft.Slept = slept
	if o.reports.news() {
		o.draft.ReportsStored = o.reports.stored
	}
	o.sim.Prelude(&o.draft.Entry)
	o.calls.gather()
	o.seats.gatherPositions()
	o.intents.apply()
	o.seats.expire()
	if o.draft.Ending != nil {
		return
	}
	if uint64(o.settings.HoldTicks) != o.sim.HoldTicks() {
		o.draft.HoldTicks = new(uint32(o.settings.HoldTicks))
	}
	o.draft.Begin = !o.sim.Begun() && o.sim.Ready()
	if o.draft.Begin || o.sim.Begun() {
		o.intake.gather(o.seats.all)
		o.strain.review(o.draft.Tick, o.seats.all)
		o.lockstep.gather(&o.recipients)
	}
	// A hash asks for a checkpoint.
	// A released node cannot run an entry that follows a sleep, and any of its games may have waited.
	if o.cadence.due(last, o.draft.Tick) || slept > 0 && !o.sim.Begun() {
		o.draft.Hash = new(uint32)
	}
}

// settle follows the step, and queues all that the tick's commit will set off.
func (o *Owner) settle() {
	entry := &o.draft
	o.commits.note(entry.Notes)
	for _, seat := range o.sim.Removed() {
		o.seats.reportLeave(seat, game.Removed)
	}
	o.sessions.partWithRemoved()
	relisted := entry.Open != nil || len(entry.Outcome.GetLabels()) > 0
	if entry.grantsChanged || entry.Begin || len(entry.SeatChanges) > 0 || relisted {
		o.commits.onCommit(o.log.SeatsChanged)
	}
	o.sessions.settle()
	o.lockstep.settle()
	if entry.Begin || entry.Outcome.GetNextRound() {
		o.seats.clearInputs()
		began := &RoundBegan{Round: currentRound(o.sim)}
		o.commits.onCommit(func() { o.recipients.tellAll(began) })
	}
	o.calls.start(entry.Outcome.GetCalls())
	o.reports.start(entry.Outcome.GetReports())
	if o.sim.Ending() != nil {
		o.commits.onCommit(o.finish)
	}
}

// logTick logs the tick, and the checkpoint after it if there is one.
func (o *Owner) logTick(checkpoint []byte) {
	index, encoded := o.history.index()+1, o.history.encode(&o.draft.Entry)
	o.log.Append(index, encoded, o.commits.urgent())
	o.history.keep(encoded)
	o.commits.saved(checkpoint)
	o.commits.seal(index, o.sim.Tick(), encoded)
	if checkpoint != nil {
		o.history.restart(checkpoint)
		o.log.Checkpoint(index, checkpoint)
	}
}

// send releases what has committed ahead of the update, so that one packet can carry both.
func (o *Owner) send(update Update, firstView *view.View) {
	o.recipients.expect(update, firstView)
	o.commits.release(update.Tick)
	o.recipients.update(update, o.seats.missedInputs)
	o.spectators.play(update.Now, update.Asleep)
	if o.sim.Ending() != nil {
		o.intents.fail()
	}
}

// finish runs when the last tick has committed.
func (o *Owner) finish() {
	o.finished = true
	o.recorder.finish(o.sim, len(o.history.checkpoint))
	o.endDelay = o.spectators.finish()
	o.conclude()
	o.recipients.tellAll(NewFinished(o.sim.Tick(), o.sim.Ending()))
}

// conclude lets the result be stored. Until then the match can fail over, which is what sees the
// calls of a last step through the death of this node.
func (o *Owner) conclude() {
	if o.finished && !o.concluded && (!o.sim.Closes() || !o.calls.underWay()) {
		o.concluded = true
		o.ended(o.sim.Ending(), o.endDelay)
	}
}
