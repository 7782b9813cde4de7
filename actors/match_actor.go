package actors

import (
	"context"
	"errors"
	"runtime/pprof"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/rally/rally/actors/internal/owner"
	"github.com/rally/rally/actors/internal/sched"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/telemetry"
)

// slowTickEvery limits the spans for a match whose every tick is slow.
const slowTickEvery = time.Second

var (
	errCrashLoop = errors.New("the match's actor kept crashing")
	errGoexit    = errors.New("the game called runtime.Goexit")
)

// matchActor is the shell around an owner.Owner. It brings the owner the time and its messages, and
// sees that it is woken for its deadline and for the commit that it awaits.
type matchActor struct {
	match *Match
	host  *Host
	// labels holds the pprof labels by which a fatal error names this match.
	labels context.Context //nolint:containedctx // pprof takes them in no other form.
	// owner is nil until the match is open.
	owner    *owner.Owner
	tickRate int
	// resting is what the journal was last told, of a match that parks.
	parks, resting bool

	alarm *sched.Alarm
	// alarmAt is the deadline that the alarm is set for, or has rung for unheard, or else Never.
	alarmAt      time.Duration
	nextSlowSpan time.Duration

	calls       context.Context //nolint:containedctx // It is the match's own, not a request's.
	cancelCalls context.CancelFunc
}

func newMatchActor(labels context.Context, m *Match) *matchActor {
	a := &matchActor{match: m, host: m.host, labels: labels, alarmAt: owner.Never}
	a.alarm = m.host.clock.NewAlarm(func() { m.tell(alarmRang{}) })
	a.calls, a.cancelCalls = context.WithCancel(m.host.lifetime)
	return a
}

func (a *matchActor) Receive(ctx actor.Context) {
	if _, stopping := ctx.Message().(*actor.Stopping); stopping {
		a.stop()
	}
	if a.Halted() {
		return
	}
	a.enter()
	defer a.leave()
	switch message := ctx.Message().(type) {
	case *played:
		a.owner.Played(&message.Played)
		message.free()
	case *command:
		a.owner.Command((*owner.Command)(message))
		if a.owner.Asleep() {
			a.await()
		}
	case *measured:
		a.owner.Measured(message.holder, message.quality)
	default:
		a.handle(message)
		a.await()
	}
}

func (a *matchActor) enter() {
	a.match.pulse.enter()
	pprof.SetGoroutineLabels(a.labels)
}

func (a *matchActor) leave() {
	pprof.SetGoroutineLabels(context.Background())
	a.match.pulse.leave()
}

// handle takes the messages that may change what the owner is waiting for.
func (a *matchActor) handle(message any) {
	switch message := message.(type) {
	case alarmRang:
		a.alarmAt = owner.Never
		a.tick()
	case commitArrived:
		a.owner.Release()
	case *owner.Claim:
		a.owner.Claim(message)
	case owner.Detach:
		a.owner.Detach(message, a.host.clock.Now())
	case task:
		message(a)
	case *actor.Started:
		if a.owner != nil {
			a.abortOn(a.owner.Recover())
		}
	}
}

func (a *matchActor) await() {
	if a.owner == nil || a.Halted() {
		return
	}
	if asleep := a.owner.Asleep(); asleep != a.match.asleep.Load() {
		a.match.asleep.Store(asleep)
	}
	if a.parks && a.owner.Resting() != a.resting {
		a.resting = !a.resting
		a.match.log.resting(a.resting)
	}
	if deadline := a.owner.Deadline(); deadline < a.alarmAt {
		a.alarmAt = deadline
		a.alarm.ExactlyBy(deadline)
	}
	if a.match.log.await(a.owner.Awaited()) {
		a.match.tell(commitArrived{})
	}
}

func (a *matchActor) open(def game.Definition, from owner.Origin) (err error) {
	m, host := a.match, a.host
	config := owner.Config{
		Game: def, DevBuild: host.devBuild, Node: host.node, Epoch: m.epoch, Settings: host.settings.forOwner(), MaxLatePeriods: host.maxLatePeriods,
		Zero: time.Now().Add(-host.clock.Now()),
		Log:  &m.log, Channels: &m.channels, Watchdog: a, Stopwatch: host.clock.Now, Escrow: &m.escrow, Call: a.call, Ended: m.finish,
		Metrics: host.metrics, Logger: m.logger,
		Trace: func(name string, attrs ...telemetry.Attr) { m.trace(name, 0, attrs...) },
	}
	if host.record != nil {
		config.Record = func() owner.Recording { return host.record(m.id, m.epoch) }
	}
	a.tickRate = def.TickRate
	a.owner, err = owner.Open(config, from)
	m.built.Store(true)
	if err == nil {
		m.log.last.Store(a.owner.Status().Tick)
		a.parks = a.owner.Lifetime().ParkFor > 0
	}
	return err
}

func (a *matchActor) run() {
	if !a.owner.Running() {
		a.owner.Run(a.host.clock.NextPhase(a.tickRate))
	}
}

func (a *matchActor) tick() {
	if a.match.meter.on.Load() {
		defer a.match.meter.countSince(allocated())
	}
	began := a.host.clock.Now()
	now, deadline := began, a.owner.Deadline()
	if now < deadline && deadline <= now+sched.Slack {
		now = deadline
	}
	ran, err := a.owner.Tick(now)
	if !ran {
		a.abortOn(err)
		return
	}
	took := a.host.clock.Now() - began
	a.match.metrics.TickTime.Observe(took)
	if took*time.Duration(a.tickRate) > time.Second && began >= a.nextSlowSpan {
		a.nextSlowSpan = began + slowTickEvery
		a.match.trace("tick.slow", took, telemetry.Int("tick", a.match.log.last.Load()))
	}
}

func (a *matchActor) abortOn(err error) {
	if err != nil {
		a.match.abort(owner.GameError(err))
	}
}

// stop runs once, however the actor came to stop.
func (a *matchActor) stop() {
	a.alarm.Cancel()
	if a.owner != nil {
		a.owner.Close()
	}
	a.host.watchdog.forget(a.match)
	// Calls made by a match that ended here are seen through. Otherwise the new owner makes them.
	if a.match.life.ended() == nil {
		a.cancelCalls()
	} else {
		a.host.clock.After(longestCall, a.cancelCalls)
	}
	// Only its supervisor stops an actor whose match has not halted.
	a.abortOn(errCrashLoop)
}

// Progress and Halted are the owner's Watchdog.
func (a *matchActor) Progress()    { a.match.pulse.progress() }
func (a *matchActor) Halted() bool { return a.match.life.halted() }
