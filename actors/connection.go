package actors

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/rally/rally/actors/internal/session"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/netcode/reliable"
	"github.com/rally/rally/internal/sim"
	"github.com/rally/rally/internal/transport"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

type (
	// connectionDue is the connection's alarm.
	connectionDue struct{}
	// linkLost is the transport's word that the link is gone.
	linkLost struct{}
)

// connectionActor is the shell around a session.Connection. One that crashes is stopped and not
// restarted: its client resumes on a new link.
type connectionActor struct {
	host       *Host
	match      *Match
	client     transport.Link
	holder     holder
	connection *session.Connection

	self    *actor.PID
	mailbox *mailbox
	// updated is the tick of the last update.
	updated uint64
	// channel is nil until the link makes its claim.
	channel *actor.PID
	claim   session.Claim
	opened  time.Duration
	// welcome is set while the link has the seat.
	welcome *wirev1.Welcome

	alarm   *alarm
	alarmAt time.Duration
	stopped bool
}

func newConnectionActor(m *Match, client transport.Link, box *mailbox) actor.Actor {
	host, claims := m.host, client.Claims()
	a := &connectionActor{host: host, match: m, client: client, mailbox: box, alarmAt: reliable.Never}
	a.holder = holder{seat: game.Seat(claims.Seat), grant: claims.Grant}
	if claims.Spectator {
		a.holder.seat, a.holder.delay = game.Spectator, claims.SpectatorDelay
	}
	now := time.Now()
	a.opened = a.since(now)
	expires := reliable.Never
	if !claims.Expires.IsZero() {
		expires = a.opened + min(claims.Expires.Sub(now), reliable.Never-a.opened)
	}
	a.connection = session.NewConnection(a, &host.settings.Session, host.metrics, expires, a.opened)
	return a
}

func (a *connectionActor) Receive(ctx actor.Context) {
	switch message := ctx.Message().(type) {
	case *packet:
		now := a.since(message.at)
		a.connection.Receive(message.envelope, now)
		message.free()
		a.flush(ctx, now)
	case *update:
		now := a.since(message.now)
		a.connection.Tick(session.Tick{
			Number: message.tick, Due: a.since(message.due), View: message.view, MissedInputs: message.missed,
		}, now)
		a.updated = message.tick
		message.free()
		a.flush(ctx, now)
	case *offered:
		a.connection.Kept(message.batch)
		a.flush(ctx, message.batch.At)
	case *delivery:
		now := a.now()
		a.push(message.first, message.messages)
		a.connection.Commit(message.position, now)
		if message.rideWith <= a.updated {
			a.flush(ctx, now)
		}
	case *actor.Started:
		self := ctx.Self()
		a.self, a.alarm = self, a.host.clock.newAlarm(func() { a.host.tell(self, connectionDue{}) })
		a.flush(ctx, a.opened)
	case *actor.Stopping:
		a.stop()
	case *actor.Stopped:
	default:
		now := a.now()
		a.receiveRare(message, now)
		a.flush(ctx, now)
	}
}

func (a *connectionActor) receiveRare(message any, now time.Duration) {
	switch message := message.(type) {
	case connectionDue:
		a.alarmAt = reliable.Never
	case linkLost:
		a.connection.Lost()
	case *attached:
		if a.connection.Admit(message.welcome, message.round, message.standby, now) {
			a.admitted(message.welcome, now)
			a.push(message.welcome.NextMessage, message.outbox)
		}
	case *dismissed:
		a.connection.Close(message.reason, now)
	case *redirected:
		a.connection.Redirect(message.to, now)
	case *roundBegan:
		a.connection.BeginRound(message.round)
	case *standbyChanged:
		a.connection.SetStandby(message.standby)
	case *finished:
		a.connection.Finish(message.end)
	}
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
		a.alarm.by(a.host.clock.origin.Add(max(deadline, now+2*beatSlack)))
	}
}

// stop also runs after a crash, so it asks as little as it can of the state machine.
func (a *connectionActor) stop() {
	if a.stopped {
		return
	}
	a.stopped = true
	a.alarm.cancel()
	a.client.Close()
	a.Ended(false)
}

func (a *connectionActor) since(t time.Time) time.Duration { return t.Sub(a.host.clock.origin) }

func (a *connectionActor) now() time.Duration { return time.Since(a.host.clock.origin) }
