package owner

import (
	"math"
	"time"

	"github.com/rally/rally/internal/sim"
	"github.com/rally/rally/internal/sim/inspect"
	"github.com/rally/rally/internal/telemetry"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// Never is the Deadline of an owner that has nothing to do until it is told something.
const Never = time.Duration(math.MaxInt64)

type mode uint8

const (
	// A suspended match does not tick, and sends clients elsewhere. A match is opened so.
	suspended mode = iota
	running
	// A frozen match does not tick, but keeps its clients and what they send.
	frozen
)

// Owner runs one match for one epoch. It is for one goroutine at a time. Times count from any fixed
// moment in the past.
//
// Call Tick at Deadline, and Release once the log has committed Awaited. Any method but Played
// and Measured may change either, and Command only while Asleep. An error from any method means that the match cannot go
// on, nor even run a last tick: end it with GameError.
type Owner struct {
	sim  *sim.Sim
	mode mode
	// finished tells that the last tick has committed, and concluded that ended has been called.
	finished, concluded bool
	// endDelay is that of the furthest spectator, once finished.
	endDelay time.Duration
	settings Settings
	life     sim.Lifetime
	// restarted is why the game began again as the match was opened, if it did.
	restarted error

	log      Log
	channels Channels
	watchdog Watchdog
	ended    func(ending *logv1.Ending, delay time.Duration)
	report   reporter

	pacer      pacer
	sleeper    sleeper
	draft      draft
	history    history
	cadence    cadence
	stepper    stepper
	culprits   culprits
	commits    commitQueue
	recorder   recorder
	intents    intents
	seats      seats
	recipients recipients
	intake     intake
	strain     strain
	sessions   sessions
	spectators spectators
	lockstep   lockstep
	calls      calls
	reports    reports
	greeter    greeter
}

// Running tells whether the match is neither suspended nor frozen.
func (o *Owner) Running() bool { return o.mode == running }

// Asleep tells that the match leaves out its ticks until something happens.
func (o *Owner) Asleep() bool { return o.sleeper.asleep }

// Run starts the ticks of a match that is not Running, with the first at a given time.
func (o *Owner) Run(firstTick time.Duration) {
	if !o.commits.started {
		o.report.trace("match.start", telemetry.String("game", o.sim.Definition().Name), telemetry.Int("tick", o.sim.Tick()))
		if o.restarted != nil {
			o.report.logger.Warn(sim.RestartedPrefix + o.restarted.Error())
		}
		o.recorder.start(o.sim.Schema())
		o.commits.start()
		if heir := o.spectators.heir; heir != nil {
			heir.since = firstTick
		}
	}
	o.mode = running
	o.pacer.start(firstTick)
	o.sleeper.resume(firstTick)
	o.Release()
}

// Suspend stops the ticks, and tells clients to look for the match elsewhere. If it goes on here
// after all, they must come back as they would to a new owner.
func (o *Owner) Suspend(now time.Duration) {
	o.mode = suspended
	o.channels.TellAll(&Redirected{})
	o.seats.awaitClaims()
	o.spectators.detachAll(now)
}

// Freeze stops the ticks but keeps the clients, for a handover. It returns the last index and
// the checkpoint after it, which the log is given too.
func (o *Owner) Freeze() (index uint64, checkpoint []byte, err error) {
	if o.mode == running {
		o.mode = frozen
	}
	if !o.history.empty() {
		if err := o.stepper.checkpoint(); err != nil {
			return 0, nil, err
		}
	}
	o.log.Checkpoint(o.history.index(), o.history.checkpoint)
	return o.history.index(), o.history.checkpoint, nil
}

// Checkpoint returns the last index and the checkpoint after it, and changes nothing.
func (o *Owner) Checkpoint() (index uint64, checkpoint []byte, err error) {
	if o.history.empty() {
		return o.history.index(), o.history.checkpoint, nil
	}
	checkpoint, err = o.sim.Checkpoint()
	return o.history.index(), checkpoint, err
}

// Recover mends the owner after a panic in any of its methods. It goes back to the log, and drops
// what was half done. Each client resumes, which sends its commands again.
func (o *Owner) Recover() error {
	if err := o.stepper.rollBack(); err != nil {
		return err
	}
	o.calls.abandon()
	o.commits.abandon(o.history.index())
	o.sleeper.asleep = false
	o.intents.fail()
	o.seats.reset()
	o.channels.TellAll(&Dismissed{})
	return nil
}

// Close ends the recording. The owner is of no more use.
func (o *Owner) Close() { o.recorder.close() }

// Awaited is the lowest index whose commit someone is waiting for, or 0. Other commits can wait for
// the next Tick to notice them, if one is coming.
func (o *Owner) Awaited() uint64 {
	awaited := o.commits.awaited()
	if awaited == 0 && o.sleeper.asleep && o.commits.released < o.commits.sealed {
		return o.commits.sealed
	}
	return awaited
}

// Release lets go of all that the log has committed.
func (o *Owner) Release() { o.commits.release(0) }

// SetStandby tells clients where to look first if this node goes silent. It may be nil.
func (o *Owner) SetStandby(standby *wirev1.Route) {
	o.greeter.standby = standby
	o.channels.TellAll(&StandbyChanged{Standby: standby})
}

// Claim takes a client's request for its seat, or a spectator's to watch, and keeps it.
func (o *Owner) Claim(claim *Claim) {
	who := claim.Holder
	switch {
	case o.mode == suspended:
		o.channels.Tell(who, &Redirected{})
	case who.Spectator():
		o.spectators.claim(claim)
		o.stir()
	default:
		o.sessions.claim(claim)
	}
	if who.Spectator() && !o.Watching(who) {
		o.channels.Retire(who)
	}
}

// stir has a match that is asleep run a tick, for the sake of its view.
func (o *Owner) stir() {
	if o.sleeper.asleep && !o.stirred() {
		o.intents.add(intent{apply: func() {}})
	}
}

// Watching tells whether a spectator has been let in, and is not yet forgotten.
func (o *Owner) Watching(who Holder) bool { return o.spectators.has(who) }

// Detach takes the end of a client's link.
func (o *Owner) Detach(gone Detach, now time.Duration) {
	if gone.Holder.Spectator() {
		o.spectators.detach(gone, now)
	} else {
		o.sessions.detach(gone)
	}
}

// Played takes a packet's inputs and position, and keeps no reference to them.
func (o *Owner) Played(p *Played) {
	if p.Holder.Spectator() {
		o.spectators.played(p)
	} else if state := o.seats.playedBy(p.Holder, p.Session); state != nil {
		if o.sleeper.asleep {
			p.Inputs = p.Inputs[:0]
		}
		o.intake.played(state, p)
	}
}

// Command takes a client's next message, and keeps it.
func (o *Owner) Command(c *Command) {
	if c.Holder.Spectator() {
		o.report.metrics.Drops.Inc(dropCommandKind)
		o.spectators.discard(c)
		return
	}
	state := o.seats.playedBy(c.Holder, c.Session)
	if state == nil || o.sim.Ending() != nil {
		return
	}
	if !o.intake.command(state, c) {
		o.sessions.disconnect(c.Holder, c.Session)
	}
}

// Measured takes the quality of a client's link.
func (o *Owner) Measured(who Holder, quality LinkQuality) { o.recipients.measured(who, quality) }

// Answer takes the outcome of a call to the outside world.
func (o *Owner) Answer(id uint64, payload []byte, err error) {
	o.calls.answer(id, payload, err)
	o.conclude()
}

// ReportsStored says that the reports up to a number are stored. A match that was rewound must be
// told before it runs, so that it does not use a number again.
func (o *Owner) ReportsStored(number uint64) { o.reports.stored = max(o.reports.stored, number) }

// Capture shows the match as of its last tick, which may not have committed.
func (o *Owner) Capture() (inspect.Still, error) { return inspect.Capture(o.sim) }

// Lifetime gives the match's times.
func (o *Owner) Lifetime() sim.Lifetime { return o.life }

// Resting is that of Status.
func (o *Owner) Resting() bool {
	return o.sleeper.asleep && !o.stirred() && !o.seats.anyConnected() && o.spectators.empty() &&
		len(o.sim.Calls())+len(o.sim.Reports()) == 0 && o.commits.released == o.commits.sealed
}

// TickAt is the last tick, or while asleep the last whose time has come.
func (o *Owner) TickAt(now time.Duration) uint64 { return o.sleeper.tickAt(now) }

// AddSeats seats all of the players or none, and replies once that has committed. A call that
// repeats an earlier one's key and digest gets the same seats.
func (o *Owner) AddSeats(key string, digest []byte, players []*logv1.Grant, reply func([]*logv1.Grant, error)) {
	var grants []*logv1.Grant
	add := func() (err error) {
		grants, err = o.seats.add(key, digest, players)
		return err
	}
	o.intents.request(add, func(err error) { reply(grants, err) })
}

// RemoveSeat takes a player's seat away, and replies once that has committed.
func (o *Owner) RemoveSeat(playerID string, reply func(error)) {
	o.intents.request(func() error { return o.seats.remove(playerID) }, reply)
}

// End ends the match, unless it has ended, and replies with its ending once that has committed. It
// is let in however many changes wait, so that a flood of them cannot keep a match from being ended.
func (o *Owner) End(reason logv1.Reason, detail string, reply func(*logv1.Ending, error)) {
	answer := func() { reply(o.sim.Ending(), nil) }
	o.intents.add(intent{
		apply: func() {
			o.draft.end(reason, detail)
			o.commits.onCommit(answer)
		},
		refuse: answer,
		retry:  func() { reply(nil, ErrBusy) },
	})
}

// Status describes the match as of its last tick.
func (o *Owner) Status() Status {
	status := Status{Tick: o.sim.Tick(), Begun: o.sim.Begun(), Seats: o.seats.status(), Locked: o.sim.Locked(), Labels: o.sim.Labels(), Removed: o.sim.RemovedPlayers()}
	status.Resting = o.Resting()
	if o.sleeper.asleep && o.sleeper.alarmAt() != Never {
		status.WakeAt = o.sleeper.zero.Add(o.sleeper.alarmAt())
	}
	if o.finished {
		status.Ending = o.sim.Ending()
	}
	return status
}
