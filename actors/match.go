package actors

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/rally/rally/actors/internal/owner"
	"github.com/rally/rally/actors/internal/sched"
	"github.com/rally/rally/internal/sim/inspect"
	"github.com/rally/rally/internal/telemetry"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// Match is the handle on a match actor. It holds what must still work when the game hangs.
//
// Run, Suspend, Commit, ReportsStored and SetStandby only leave the actor a message. They do not block, run an
// actor or call the Journal, so a caller may hold a lock that the Journal takes.
type Match struct {
	host        *Host
	id          string
	epoch       uint64
	traceparent string
	// setup is nil for a match that was loaded. built tells that the game has returned its state.
	setup   *logv1.Start
	built   atomic.Bool
	logger  *slog.Logger
	metrics *telemetry.GameMetrics
	pid     *actor.PID
	mailbox sched.Mailbox

	life   lifecycle
	log    matchLog
	pulse  pulse
	meter  meter
	escrow escrow
	// asleep tells that no tick is coming to find the commands in the mailbox.
	asleep   atomic.Bool
	channels channelSet
	// audience is as of the last Freeze.
	audience atomic.Pointer[logv1.Audience]
	done     chan struct{}
}

func newMatch(labels context.Context, h *Host, start *logv1.Start, spec Spec) *Match {
	m := &Match{
		host: h, id: start.MatchId, epoch: spec.Epoch, traceparent: start.Traceparent, setup: spec.Start,
		metrics: h.metrics.Game(start.Game), done: make(chan struct{}),
	}
	m.logger = telemetry.LoggerUnder(h.log.With("match", start.MatchId, "game", start.Game, "epoch", spec.Epoch), start.Traceparent)
	m.life.init()
	m.log = matchLog{life: &m.life, journal: spec.Journal}
	m.channels = channelSet{match: m, byHolder: map[owner.Holder]channelRef{}}
	// The same actor serves after a restart, since its owner mends itself from the log.
	a := newMatchActor(labels, m)
	m.mailbox.OnGoexit = func() {
		m.metrics.GamePanics.Inc()
		m.abort(owner.GameError(errGoexit))
	}
	m.pid = h.supervisors.matches.spawn(h.scheduler.Pool, &m.mailbox, func() actor.Actor { return a })
	return m
}

func (m *Match) tell(message any) { m.mailbox.PostUserMessage(message) }

// command posts before it looks, and the actor falls asleep before it empties its mailbox. So one of
// them sees the other.
func (m *Match) command(c *command) {
	m.tell(c)
	if m.asleep.Load() {
		m.tell(commanded{})
	}
}

// Run starts the ticks, or starts them again, and lets clients in.
func (m *Match) Run() {
	m.life.advance(started, nil)
	m.audience.Store(nil)
	m.tell(task((*matchActor).run))
	// Only now, or a claim could reach an owner that is still suspended.
	m.host.registry.publish(m)
	if m.host.announce != nil {
		m.host.announce(m.id, m.epoch)
	}
}

// Suspend stops the ticks, and tells clients to look for the match elsewhere. Run undoes it.
func (m *Match) Suspend() {
	m.tell(task(func(a *matchActor) { a.owner.Suspend(m.host.clock.Now()) }))
}

// Commit says that every entry up to an index will outlive the owner.
func (m *Match) Commit(index uint64) {
	if m.log.commit(index) {
		m.tell(commitArrived{})
	}
}

// ReportsStored says that the reports up to a number are stored. For a match that was rewound, it must
// come before Run.
func (m *Match) ReportsStored(number uint64) {
	m.tell(task(func(a *matchActor) { a.owner.ReportsStored(number) }))
}

// SetStandby tells clients where to look first if this node goes silent. It may be nil.
func (m *Match) SetStandby(standby *wirev1.Route) {
	m.tell(task(func(a *matchActor) { a.owner.SetStandby(standby) }))
}

// Freeze stops the ticks but keeps the clients, for a handover. It returns the last index and the
// checkpoint after it, which the journal has been given too. Run undoes it.
func (m *Match) Freeze(ctx context.Context) (index uint64, checkpoint []byte, err error) {
	f, err := ask(ctx, m, func(a *matchActor, reply func(saved, error)) {
		index, checkpoint, err := a.owner.Freeze()
		if err != nil {
			m.abort(owner.GameError(err))
			return
		}
		m.audience.Store(a.owner.Audience(m.host.clock.Now()))
		reply(saved{index, checkpoint}, nil)
	})
	return f.index, f.checkpoint, err
}

// Checkpoint returns the last index, which may not have committed, and the checkpoint after it.
func (m *Match) Checkpoint(ctx context.Context) (index uint64, checkpoint []byte, err error) {
	s, err := ask(ctx, m, func(a *matchActor, reply func(saved, error)) {
		index, checkpoint, err := a.owner.Checkpoint()
		reply(saved{index, checkpoint}, err)
	})
	return s.index, s.checkpoint, err
}

type saved struct {
	index      uint64
	checkpoint []byte
}

// Asleep tells that the match leaves out its ticks until something happens.
func (m *Match) Asleep() bool { return m.asleep.Load() }

// Status describes the match as of its last tick, and counts the ticks that it has slept since.
func (m *Match) Status(ctx context.Context) (Status, error) {
	status, err := ask(ctx, m, func(a *matchActor, reply func(Status, error)) {
		status := a.owner.Status()
		status.Tick = a.owner.TickAt(m.host.clock.Now())
		reply(status, nil)
	})
	if errors.Is(err, ErrEnded) {
		return Status{Tick: m.log.last.Load(), Ending: m.life.ended()}, nil
	}
	return status, err
}

// Capture shows the match as of its last tick.
func (m *Match) Capture(ctx context.Context) (inspect.Still, error) {
	return ask(ctx, m, func(a *matchActor, reply func(inspect.Still, error)) { reply(a.owner.Capture()) })
}

// AddSeats seats all of the players, given by id, team and data, or none. A call that repeats an earlier
// one's key and digest gets the same seats.
func (m *Match) AddSeats(ctx context.Context, key string, digest []byte, players []*logv1.Grant) ([]*logv1.Grant, error) {
	return ask(ctx, m, func(a *matchActor, reply func([]*logv1.Grant, error)) {
		a.owner.AddSeats(key, digest, players, reply)
	})
}

// RemoveSeat takes a player's seat away, which voids its token.
func (m *Match) RemoveSeat(ctx context.Context, playerID string) error {
	_, err := ask(ctx, m, func(a *matchActor, reply func(struct{}, error)) {
		a.owner.RemoveSeat(playerID, func(err error) { reply(struct{}{}, err) })
	})
	return err
}

// End ends the match, unless it has ended, and returns its ending once that has committed.
func (m *Match) End(ctx context.Context, reason logv1.Reason, detail string) (*logv1.Ending, error) {
	ending, err := ask(ctx, m, func(a *matchActor, reply func(*logv1.Ending, error)) { a.owner.End(reason, detail, reply) })
	if errors.Is(err, ErrEnded) {
		return m.life.ended(), nil
	}
	return ending, err
}

// Done is closed when the match has left this node.
func (m *Match) Done() <-chan struct{} { return m.done }

// Close takes the match off this node. Unless it has ended, its clients are sent to a route, or
// with nil to any endpoint that they know. The journal hears nothing more once the call in
// progress, if any, has returned. Close runs the clients' actors and flushes their sockets.
func (m *Match) Close(to *wirev1.Route) {
	from, moved := m.life.advance(closed, nil)
	if !moved {
		return
	}
	m.host.registry.remove(m)
	m.host.stop(m.pid)
	if from < finished || from == aborted {
		m.channels.TellAll(&owner.Redirected{To: to})
		m.host.flush()
	}
	m.channels.retireAll()
	close(m.done)
}

// finish follows the commit of the last tick, which the furthest spectator sees after a delay.
func (m *Match) finish(ending *logv1.Ending, delay time.Duration) {
	if _, moved := m.life.advance(finished, ending); moved {
		m.log.ended(ending)
		m.closeAfter(m.host.settings.Linger + delay)
	}
}

// abort ends a match that cannot run a last tick. It does not need the actor.
func (m *Match) abort(ending *logv1.Ending) {
	from, moved := m.life.advance(aborted, ending)
	if !moved {
		return
	}
	m.logger.Error("match aborted", "why", ending.Detail)
	m.host.stop(m.pid)
	if from == started {
		m.log.ended(ending)
	} else {
		m.Conclude()
	}
}

// Conclude says that the ending which the journal was given is stored. No node will run the match
// again, so every tick that it has run is final.
func (m *Match) Conclude() {
	if m.life.current() != aborted {
		return
	}
	if _, moved := m.life.advance(concluded, nil); !moved {
		return
	}
	m.escrow.release(&m.channels)
	m.channels.TellAll(owner.NewFinished(m.log.last.Load(), m.life.ended()))
	m.closeAfter(m.host.settings.Linger)
}

func (m *Match) closeAfter(delay time.Duration) { m.host.clock.After(delay, func() { m.Close(nil) }) }

func (m *Match) trace(name string, took time.Duration, attrs ...telemetry.Attr) {
	m.host.tracer.Took(m.traceparent, name, took, append(attrs, telemetry.Match(m.id), telemetry.Epoch(m.epoch))...)
}

// ask runs a call on a match's actor, and waits for it to reply, at once or after a commit.
func ask[T any](ctx context.Context, m *Match, call func(a *matchActor, reply func(T, error))) (T, error) {
	type answer struct {
		value T
		err   error
	}
	answers := make(chan answer, 1)
	m.tell(task(func(a *matchActor) {
		call(a, func(value T, err error) {
			select {
			case answers <- answer{value, err}:
			default:
			}
		})
	}))
	var none T
	select {
	case a := <-answers:
		return a.value, a.err
	case <-ctx.Done():
		return none, ctx.Err()
	case <-m.life.serving.Done():
		return none, context.Cause(m.life.serving)
	}
}
