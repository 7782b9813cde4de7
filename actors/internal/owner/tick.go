package owner

import "time"

// maxUncommitted stops a match whose log has gone quiet, so that what awaits a commit stays
// bounded. The cluster suspends such a match long before.
const maxUncommitted = 10 * time.Second

// Deadline is when Tick must next be called. After the end, delayed spectators still have something
// to see.
func (o *Owner) Deadline() time.Duration {
	if o.mode != running || o.sim.Ending() != nil && o.spectators.empty() {
		return Never
	}
	return o.pacer.due()
}

// Tick runs the next tick if it is due, and reports whether it did. It runs one at most, so that a
// match which is catching up still hears from its clients.
func (o *Owner) Tick(now time.Duration) (ran bool, err error) {
	due := o.Deadline()
	if now < due {
		return false, nil
	}
	if o.sim.Ending() != nil || o.sim.Tick() > o.commits.committed()+o.sim.Ticks(maxUncommitted) {
		o.pacer.skipPast(now)
		o.spectators.play(now)
		return false, nil
	}
	o.strain.tickBegan(now - due)
	if skipped := o.pacer.skipStall(now); skipped > 0 {
		o.report.metrics.TicksSkipped.Add(skipped)
		due = o.pacer.due()
	}

	o.gather()
	// A client that is let in by this tick gets its first snapshot without waiting for the next.
	watched := !o.recipients.empty() || !o.spectators.empty() || len(o.draft.SeatChanges) > 0
	o.log.Stepping(&o.draft.Entry)
	result, err := o.stepper.step(&o.draft, watched, now)
	if err != nil || o.watchdog.Halted() {
		return false, err
	}
	update := Update{Tick: o.sim.Tick(), Now: now, Due: due, View: result.view}
	o.settle()
	o.spectators.offer(update, result.checkpoint != nil)
	o.logTick(result.checkpoint)
	o.pacer.advance(1)
	o.send(update)
	return true, nil
}

// gather fills the draft with what arrived since the last tick, and with all that the time and the
// settings decide.
func (o *Owner) gather() {
	tick := o.sim.Tick() + 1
	o.draft.reset(tick)
	o.seats.gatherPositions()
	o.intents.apply()
	o.seats.expire()
	if o.draft.Ending != nil {
		return
	}
	if uint64(o.settings.HoldTicks) != o.sim.HoldTicks() {
		o.draft.HoldTicks = new(uint32(o.settings.HoldTicks))
	}
	o.draft.Begin = !o.sim.Begun() && o.seats.ready()
	if o.draft.Begin || o.sim.Begun() {
		o.intake.gather(o.seats.all)
		o.strain.review(tick, o.seats.all)
		o.calls.gather()
		o.lockstep.gather(&o.recipients)
	}
	// A hash asks for a checkpoint. The seed keeps matches that began together from saving together.
	if (tick+o.sim.Start().Seed%1024)%max(o.sim.Ticks(o.settings.CheckpointEvery), 1) == 0 {
		o.draft.Hash = new(uint32)
	}
}

// settle follows the step, and queues all that the tick's commit will set off.
func (o *Owner) settle() {
	entry := &o.draft
	o.sessions.partWithRemoved()
	if entry.grantsChanged || entry.Begin || len(entry.SeatChanges) > 0 {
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
	if o.sim.Ending() != nil {
		o.commits.onCommit(o.finish)
	}
}

// logTick logs the tick, and the checkpoint after it if there is one.
func (o *Owner) logTick(checkpoint []byte) {
	tick, encoded := o.sim.Tick(), o.history.encode(&o.draft.Entry)
	o.log.Append(tick, encoded, o.commits.urgent())
	o.history.keep(encoded)
	o.commits.seal(tick, encoded)
	if checkpoint != nil {
		o.history.restart(checkpoint)
		o.log.Checkpoint(tick, checkpoint)
	}
}

// send releases what has committed ahead of the update, so that one packet can carry both.
func (o *Owner) send(update Update) {
	o.commits.release(update.Tick)
	o.recipients.update(update, o.seats.missedInputs)
	o.spectators.play(update.Now)
	if o.sim.Ending() != nil {
		o.intents.fail()
	}
}

// finish runs when the last tick has committed.
func (o *Owner) finish() {
	o.finished = true
	o.recorder.close()
	o.ended(o.sim.Ending(), o.spectators.finish())
	o.recipients.tellAll(NewFinished(o.sim.Tick(), o.sim.Ending()))
}
