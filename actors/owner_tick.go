package actors

import (
	"time"

	"github.com/rally/rally/internal/sim/view"
	"github.com/rally/rally/internal/telemetry"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

const (
	// maxUncommitted stops a match whose journal has gone quiet, so that what awaits a commit stays
	// bounded. The cluster suspends such a match long before.
	maxUncommitted = 10 * time.Second
	// slowTickEvery limits the spans for a match whose every tick is slow.
	slowTickEvery = time.Second
)

func (o *owner) dueTime(tick uint64) time.Time {
	return o.anchor.Add(periods(tick-o.anchorTick, o.match.definition.TickRate))
}

func (o *owner) onTickDue() {
	if !o.ticking {
		return
	}
	now, tick := time.Now(), o.sim.Tick()+1
	period := periods(1, o.match.definition.TickRate)
	if o.sim.Ending() != nil || o.sim.Tick() > o.match.committed.Load()+o.sim.Ticks(maxUncommitted) {
		o.idle(now, period)
		return
	}
	due := o.dueTime(tick)
	late := now.Sub(due)
	if late < -beatSlack {
		o.ticker.exactlyBy(due)
		return
	}
	o.host.metrics.TickLateness.Observe(late)
	if skipped := (late - o.host.settings.CatchUp) / period; skipped > 0 {
		o.host.metrics.TicksSkipped.Add(int(skipped))
		due = o.dueTime(tick + uint64(skipped))
		o.anchor, o.anchorTick = due, tick
	}
	o.tick(tick, now, due)
	o.ticker.exactlyBy(o.dueTime(tick + 1))

	took := time.Since(now)
	o.host.metrics.TickTime.Observe(took)
	if took > period && now.Sub(o.slowAt) > slowTickEvery {
		o.slowAt = now
		o.trace("tick.slow", took, telemetry.Int("tick", tick))
	}
}

// idle stands in for a tick that cannot run. Delayed spectators still have something to see.
func (o *owner) idle(now time.Time, period time.Duration) {
	o.feedSpectators(now)
	o.anchor, o.anchorTick = now.Add(period), o.sim.Tick()+1
	if o.sim.Ending() == nil || len(o.spectators) > 0 {
		o.ticker.by(o.anchor)
	}
}

func (o *owner) tick(tick uint64, now, due time.Time) {
	o.gather(tick)
	result, ok := o.step()
	if !ok {
		return
	}
	o.match.lastTick.Store(tick)
	o.noteOutcome()
	o.offerSpectators(now, due, result.view)

	encoded := o.history.encode(&o.entry.Entry)
	urgent := o.next.urgent()
	o.match.journal.use(func(j Journal) { j.Append(tick, encoded, urgent) })
	o.history.keep(encoded)
	if o.recording != nil {
		o.next.entry = append([]byte(nil), encoded...)
	}
	if result.checkpoint != nil {
		o.history.restart(result.checkpoint)
		o.journalCheckpoint()
	}
	o.queueRelease()
	o.releaseCommitted(true)
	o.sendUpdates(now, due, result.view)
	o.feedSpectators(now)
	if o.sim.Ending() != nil {
		o.failIntents(ErrEnded)
	}
}

// gather fills the entry with what arrived since the last tick, and applies its seat changes.
func (o *owner) gather(tick uint64) {
	o.entry.reset(tick)
	o.gatherPositions()
	intents := o.intents
	o.intents = nil
	for _, change := range intents {
		change.apply()
	}
	o.expireSeats(tick)
	if o.entry.Ending != nil {
		return
	}
	if hold := uint32(o.host.settings.HoldTicks); uint64(hold) != o.sim.HoldTicks() {
		o.entry.HoldTicks = new(hold)
	}
	if o.entry.Begin = !o.sim.Begun() && o.readyToBegin(tick); o.entry.Begin || o.sim.Begun() {
		o.gatherPlay(tick)
		o.entry.Answers, o.answers = o.answers, nil
		o.gatherLockstep()
	}
	// Matches that began together do not all save in the same tick.
	if (tick+o.sim.Start().Seed%1024)%max(o.sim.Ticks(o.host.settings.CheckpointEvery), 1) == 0 {
		o.entry.Hash = new(uint32)
	}
}

func (o *owner) readyToBegin(tick uint64) bool {
	if tick > o.sim.Ticks(o.match.definition.WaitForPlayers) {
		return true
	}
	joined := 0
	for _, seat := range o.sim.Seats() {
		if seat == nil {
			continue
		}
		if !seat.Joined() {
			return false
		}
		joined++
	}
	return joined >= o.match.definition.MinSeats
}

// stepResult is what game code made besides the entry. Either part may be nil.
type stepResult struct {
	view       *view.View
	checkpoint []byte
}

// observe takes the view and the checkpoint that are due. It runs before the entry is logged, so
// that a tick which leaves the game unable to show or save itself is rolled back too.
func (o *owner) observe() (result stepResult, err error) {
	if o.entry.Hash != nil {
		if result.checkpoint, err = o.sim.Checkpoint(); err != nil {
			return result, err
		}
	}
	if o.snapshotDue() {
		result.view, err = o.sim.View()
	}
	return result, err
}

func (o *owner) snapshotDue() bool {
	def := &o.match.definition
	tick, rate, tickRate := o.sim.Tick(), uint64(o.sim.SnapshotRate()), uint64(def.TickRate)
	if def.Lockstep || o.entry.Ending != nil || tick*rate/tickRate == (tick-1)*rate/tickRate && o.sim.Ending() == nil {
		return false
	}
	for i := range o.seats {
		if o.seats[i].channel != nil {
			return true
		}
	}
	// A client that is let in by this tick gets its first snapshot without waiting for the next.
	return len(o.spectators) > 0 || len(o.entry.SeatChanges) > 0
}

// noteOutcome lines up what the tick's commit will set off.
func (o *owner) noteOutcome() {
	o.noteSeats()
	o.noteHash()
	if o.entry.Begin || o.entry.Outcome.GetNextRound() {
		round := o.currentRound()
		o.round = round
		for i := range o.seats {
			o.seats[i].inputs.Clear()
		}
		o.onCommit(func() { o.tellSeated(&roundBegan{round: round}) })
	}
	o.startCalls(o.entry.Outcome.GetCalls())
	if o.sim.Ending() != nil {
		o.onCommit(o.finish)
	}
}

func (o *owner) tellSeated(message any) {
	for i := range o.seats {
		if channel := o.seats[i].channel; channel != nil {
			o.host.tell(channel, message)
		}
	}
}

func (o *owner) sendUpdates(now, due time.Time, v *view.View) {
	for i := range o.seats {
		if seat := &o.seats[i]; seat.channel != nil {
			u, _ := updatePool.Get().(*update)
			*u = update{tick: o.sim.Tick(), now: now, due: due, view: v, missed: seat.inputs.Missed() - seat.missedBefore}
			seat.connection.PostUserMessage(u)
		}
	}
}

// checkpointNow gives the journal a checkpoint of the last tick.
func (o *owner) checkpointNow() {
	if len(o.history.ends) > 0 {
		checkpoint, err := o.sim.Checkpoint()
		if err != nil {
			o.match.abort(&logv1.Ending{Reason: logv1.Reason_REASON_GAME_ERROR, Detail: describe(err)})
			return
		}
		o.history.restart(checkpoint)
	}
	o.journalCheckpoint()
}

func (o *owner) journalCheckpoint() {
	o.match.journal.use(func(j Journal) { j.Checkpoint(o.sim.Tick(), o.history.checkpoint) })
}
