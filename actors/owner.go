package actors

import (
	"context"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim"
	"github.com/rally/rally/internal/telemetry"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// owner is the match actor. It gathers what arrives between ticks into a log entry, has the sim run
// it, and holds back whatever depends on that entry until it has committed.
type owner struct {
	match *Match
	host  *Host
	sim   *sim.Sim
	// history can rebuild the sim as of its last good tick.
	history history
	panics  []time.Time

	ticker  *alarm
	ticking bool
	// Tick anchorTick+n is due n periods after anchor.
	anchor     time.Time
	anchorTick uint64
	// awaitedSince is the tick at which this owner last found itself without any client.
	awaitedSince uint64
	slowAt       time.Time

	seats      []seatState
	spectators map[holder]*spectator
	standby    *wirev1.Route
	round      *wirev1.Round
	lockstep   lockstepState
	// inheritsUntil is the tick up to which an unknown spectator may be one of the last owner's.
	inheritsUntil uint64

	intents []intent
	answers []*logv1.Answer
	entry   entryBuilder
	// next gathers what the tick in progress will release, and releases await their commits.
	next     release
	releases queue[release]

	recording Recording
	// prologue is what the recording opens with, kept from Open until Run.
	prologue    func(Recording)
	calls       context.Context //nolint:containedctx // It is the match's own, not a request's.
	cancelCalls context.CancelFunc
}

// intent is a change that waits for the next tick. One of its functions is called.
type intent struct {
	apply func()
	fail  func(error)
}

type (
	tickDue       struct{}
	commitArrived struct{}
)

func newOwner(m *Match) *owner {
	o := &owner{match: m, host: m.host, spectators: map[holder]*spectator{}}
	o.ticker = m.host.clock.newAlarm(func() { m.tell(tickDue{}) })
	o.calls, o.cancelCalls = context.WithCancel(m.host.lifetime)
	return o
}

func (o *owner) Receive(ctx actor.Context) {
	if _, stopping := ctx.Message().(*actor.Stopping); stopping {
		o.stop()
	}
	if o.match.stopped.Load() {
		return
	}
	o.match.progress.Add(1)
	defer o.match.progress.Add(1)
	switch message := ctx.Message().(type) {
	case *played:
		o.onPlayed(message)
		playedPool.Put(message)
	case tickDue:
		o.onTickDue()
	case commitArrived:
		o.releaseCommitted(false)
	case *command:
		o.onCommand(message)
	case *measured:
		if seat := o.seatOf(message.holder); seat != nil {
			seat.link = message.link
		}
	case *attach:
		o.onAttach(message)
	case *detach:
		o.onDetach(message)
	case task:
		message(o)
	case *actor.Started:
		o.recoverFromCrash()
	}
}

func (o *owner) run() {
	if o.ticking || o.match.suspended.Load() {
		return
	}
	if prologue := o.prologue; prologue != nil {
		o.prologue = nil
		o.trace("match.start", 0, telemetry.String("game", o.match.definition.Name), telemetry.Int("tick", o.sim.Tick()))
		if o.host.record != nil {
			o.recording = o.host.record(o.match.id, o.match.epoch)
			prologue(o.recording)
		}
		// What the match was opened from is safe: it came from the store or the old owner's log.
		o.match.Commit(o.sim.Tick())
	}
	// The clock goes on from now, and never jumps ahead to make up for a pause.
	o.ticking, o.anchor, o.anchorTick = true, o.host.firstTick(o.match.definition.TickRate), o.sim.Tick()+1
	o.ticker.exactlyBy(o.anchor)
	o.releaseCommitted(false)
}

func (o *owner) suspend() {
	o.ticking = false
	o.match.tellChannels(&redirected{})
	// If the match goes on here after all, its clients must come back as they would to a new owner.
	o.awaitedSince = o.sim.Tick()
	for i := range o.seats {
		o.seats[i].claimed, o.seats[i].channel = false, nil
	}
	for who := range o.spectators {
		o.detachSpectator(&detach{holder: who})
	}
}

func (o *owner) setStandby(standby *wirev1.Route) {
	o.standby = standby
	o.match.tellChannels(&standbyChanged{standby: standby})
}

// intend queues a change for the next tick, if there will be one.
func (o *owner) intend(change intent) {
	if o.sim.Ending() != nil {
		change.fail(ErrEnded)
		return
	}
	o.intents = append(o.intents, change)
}

func (o *owner) failIntents(err error) {
	intents := o.intents
	o.intents = nil
	for _, change := range intents {
		change.fail(err)
	}
}

// end makes the tick in progress the last, unless something else already has.
func (o *owner) end(reason logv1.Reason, detail string) {
	if o.entry.Ending == nil {
		o.entry.Ending = &logv1.Ending{Reason: reason, Detail: detail}
	}
}

// finish runs when the last tick has committed.
func (o *owner) finish() {
	o.closeRecording()
	o.match.announce(o.sim.Tick(), o.sim.Ending())
	linger := o.host.settings.Linger
	for who, s := range o.spectators {
		linger = max(linger, o.host.settings.Linger+who.delay)
		s.feed.push(feedItem{at: time.Now(), tick: o.sim.Tick(), last: true})
	}
	for i := range o.seats {
		if channel := o.seats[i].channel; channel != nil {
			o.host.tell(channel, &finished{end: o.match.announced.Load()})
		}
	}
	o.match.closeAfter(linger)
}

// stop runs once, however the actor came to stop.
func (o *owner) stop() {
	o.ticker.cancel()
	o.closeRecording()
	if o.match.hung.Load() {
		o.host.metrics.HungSteps.Add(-1)
	}
	// Calls made by a match that ended here are seen through. Otherwise the new owner makes them.
	if o.match.announced.Load() == nil {
		o.cancelCalls()
	} else {
		o.host.clock.newAlarm(o.cancelCalls).by(time.Now().Add(callAttempts * 2 * callTimeout))
	}
	o.match.abort(&logv1.Ending{Reason: logv1.Reason_REASON_GAME_ERROR, Detail: "the match's actor kept crashing"})
}

func (o *owner) closeRecording() {
	if o.recording != nil {
		o.recording.Close()
		o.recording = nil
	}
}

func (o *owner) currentRound() *wirev1.Round {
	if !o.sim.Begun() {
		return nil
	}
	round, tick := o.sim.Round()
	return &wirev1.Round{MatchId: o.match.id, Round: uint32(round), Tick: tick}
}

func (o *owner) trace(name string, took time.Duration, attrs ...telemetry.Attr) {
	attrs = append(attrs, telemetry.Match(o.match.id), telemetry.Epoch(o.match.epoch))
	o.host.tracer.Took(o.match.traceparent, name, took, attrs...)
}

// seatOf is nil unless the holder's grant is the one that has the seat.
func (o *owner) seatOf(who holder) *seatState {
	if who.seat == game.Spectator || who.seat < 0 || int(who.seat) >= len(o.seats) || o.seats[who.seat].holder != who {
		return nil
	}
	return &o.seats[who.seat]
}
