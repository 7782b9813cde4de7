package actors

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/rally/rally/actors/internal/owner"
	"github.com/rally/rally/actors/internal/sched"
	"github.com/rally/rally/actors/internal/session"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/netcode/reliable"
	"github.com/rally/rally/internal/sim"
	"github.com/rally/rally/internal/transport"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// connectionActor is the shell around a session.Connection. One that crashes is stopped and not
// restarted: its client resumes on a new link.
type connectionActor struct {
	host       *Host
	match      *Match
	link       transport.Link
	holder     owner.Holder
	connection *session.Connection

	self    *actor.PID
	mailbox *sched.Mailbox
	// updated is the tick of the last update.
	updated uint64
	// channel is nil until the link makes its claim.
	channel *actor.PID
	claim   session.Claim
	opened  time.Duration
	// welcome is set while the link has the seat.
	welcome *wirev1.Welcome

	alarm   *sched.Alarm
	alarmAt time.Duration
	stopped bool
}

func newConnectionActor(m *Match, link transport.Link, box *sched.Mailbox) actor.Actor {
	host, token := m.host, link.Claims()
	a := &connectionActor{host: host, match: m, link: link, mailbox: box, alarmAt: reliable.Never}
	a.holder = owner.Holder{Seat: game.Seat(token.Seat), Grant: token.Grant}
	if token.Spectator {
		a.holder.Seat, a.holder.Delay = game.Spectator, token.SpectatorDelay
	}
	now := time.Now()
	a.opened = host.clock.At(now)
	expires := reliable.Never
	if !token.Expires.IsZero() {
		expires = a.opened + min(token.Expires.Sub(now), reliable.Never-a.opened)
	}
	a.connection = session.NewConnection(a, &host.settings.Session, host.metrics, expires, a.opened)
	return a
}

func (a *connectionActor) Receive(ctx actor.Context) {
	switch message := ctx.Message().(type) {
	case *packet:
		now := a.host.clock.At(message.at)
		a.connection.Receive(message.envelope, now)
		message.free()
		a.flush(ctx, now)
	case *update:
		now := message.Now
		a.tick((*owner.Update)(message), now)
		message.free()
		a.flush(ctx, now)
	case *offered:
		a.connection.Kept(message.batch)
		a.flush(ctx, message.batch.At)
	case *owner.Delivery:
		now := a.host.clock.Now()
		a.push(message.First, message.Messages)
		a.connection.Commit(message.Position, now)
		if message.RideWith <= a.updated {
			a.flush(ctx, now)
		}
	case *actor.Started:
		self := ctx.Self()
		a.self, a.alarm = self, a.host.clock.NewAlarm(func() { a.host.tell(self, alarmRang{}) })
		a.flush(ctx, a.opened)
	case *actor.Stopping:
		a.stop()
	case *actor.Stopped:
	default:
		now := a.host.clock.Now()
		a.receiveRare(message, now)
		a.flush(ctx, now)
	}
}

func (a *connectionActor) receiveRare(message any, now time.Duration) {
	switch message := message.(type) {
	case alarmRang:
		a.alarmAt = reliable.Never
	case linkLost:
		a.connection.Lost()
	case *owner.Attached:
		if a.connection.Admit(message.Welcome, message.Round, message.Standby, message.Schema, now) {
			a.admitted(message.Welcome, now)
			a.push(message.Welcome.NextMessage, message.Outbox)
			if message.Last != nil {
				a.tick(message.Last, now)
			}
		}
	case *owner.Dismissed:
		a.connection.Close(message.Reason, now)
	case *owner.Redirected:
		a.connection.Redirect(message.To, now)
	case *owner.RoundBegan:
		a.connection.BeginRound(message.Round)
	case *owner.StandbyChanged:
		a.connection.SetStandby(message.Standby)
	case *owner.Finished:
		a.connection.Finish(message.End)
	}
}

func (a *connectionActor) tick(u *owner.Update, now time.Duration) {
	a.connection.Tick(session.Tick{Number: u.Tick, Due: u.Due, View: u.View, MissedInputs: u.MissedInputs, Asleep: u.Asleep}, now)
	a.updated = u.Tick
}

func (a *connectionActor) push(first uint64, messages []*sim.Message) {
	for i, m := range messages {
		a.connection.Push(reliable.Message{Number: first + uint64(i), Kind: m.Kind, Tick: m.Tick, Payload: m.Payload})
	}
}

// flush sends what is due, then sets the alarm or stops the actor.
func (a *connectionActor) flush(ctx actor.Context, now time.Duration) {
	a.connection.Flush(now)
	if a.connection.Done() {
		if !a.stopped {
			a.stop()
			ctx.Stop(a.self)
		}
	} else if deadline := a.connection.Deadline(); deadline < a.alarmAt {
		a.alarmAt = deadline
		a.alarm.By(max(deadline, now+2*sched.Slack))
	}
}

// stop also runs after a crash, so it asks as little as it can of the state machine.
func (a *connectionActor) stop() {
	if a.stopped {
		return
	}
	a.stopped = true
	a.alarm.Cancel()
	a.link.Close()
	a.Ended(false)
}
