package actors

import (
	"github.com/asynkron/protoactor-go/actor"

	"github.com/rally/rally/actors/internal/session"
	"github.com/rally/rally/internal/netcode/reliable"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// From a connection to its channel.
type (
	claimed struct {
		from    *actor.PID
		mailbox *mailbox
		claim   session.Claim
	}
	// offered comes back to the connection if the channel keeps it.
	offered struct {
		from  *actor.PID
		batch session.Batch
	}
	linkEnded struct {
		from  *actor.PID
		leave bool
	}
)

// A batch that is shed goes unacknowledged, so the client sends it again.
func (*offered) dropped() {}

// channelActor is the shell around a session.Channel. Its mailbox is the order of a seat's
// session: claims and commands from its links, and what the match has committed for it.
type channelActor struct {
	match   *Match
	holder  holder
	channel *session.Channel[*actor.PID]
	// claimant is the connection whose claim is being handled.
	claimant *mailbox
	// end is set once the match has finished.
	end *finished
}

func newChannelActor(m *Match, who holder) actor.Actor {
	a := &channelActor{match: m, holder: who}
	a.channel = session.NewChannel[*actor.PID](a, &m.host.metrics.Drops)
	return a
}

func (a *channelActor) Receive(ctx actor.Context) {
	host := a.match.host
	switch message := ctx.Message().(type) {
	case *delivery:
		a.channel.Commit(message.position)
		a.forward(message)
	case *offered:
		if a.channel.Offer(message.from, message.batch.Messages) {
			host.tell(message.from, message)
		}
	case *claimed:
		a.claimant = message.mailbox
		a.channel.Claim(message.from, message.claim)
		a.refuseIfAborted()
	case *attached:
		if _, ok := a.channel.Attached(message.welcome); ok && a.forward(message) && a.end != nil {
			a.forward(a.end)
		}
	case *linkEnded:
		a.channel.Ended(message.from, message.leave)
	case *dismissed:
		a.channel.Dismiss(message.session, message.reason)
	case *roundBegan, *standbyChanged:
		a.forward(message)
	case *finished:
		a.end = message
		a.forward(message)
		a.refuseIfAborted()
	case *redirected:
		if connection, ok := a.channel.Release(); ok {
			host.tell(connection, message)
		}
	case *actor.Restarting, *actor.Stopping:
		reason := wirev1.CloseReason_CLOSE_REASON_UNSPECIFIED
		if _, stopping := message.(*actor.Stopping); stopping && a.end != nil {
			reason = wirev1.CloseReason_CLOSE_REASON_MATCH_OVER
		}
		a.channel.CloseLink(reason)
	}
}

// refuseIfAborted answers a waiting claim for a match whose actor no longer can.
func (a *channelActor) refuseIfAborted() {
	if _, seated := a.channel.Holder(); !seated && a.match.aborted.Load() != nil {
		a.channel.CloseLink(wirev1.CloseReason_CLOSE_REASON_MATCH_OVER)
	}
}

// forward passes a message to the connection that has the seat, if one does.
func (a *channelActor) forward(message any) bool {
	connection, ok := a.channel.Holder()
	if ok {
		a.match.host.tell(connection, message)
	}
	return ok
}

func (a *channelActor) Attach(claim session.Claim) {
	a.match.tell(&attach{
		holder: a.holder, connection: a.claimant, session: claim.Session, generation: claim.Generation,
		resume: claim.Resume, position: claim.Position, expired: claim.Expired,
	})
}

func (a *channelActor) Detach(id uint64, leave bool) {
	a.match.tell(&detach{holder: a.holder, session: id, leave: leave})
}

func (a *channelActor) Command(id uint64, message reliable.Message) {
	a.match.tell(&command{
		holder: a.holder, session: id, number: message.Number,
		kind: message.Kind, tick: message.Tick, payload: message.Payload,
	})
}

func (a *channelActor) Close(connection *actor.PID, reason wirev1.CloseReason) {
	a.match.host.tell(connection, &dismissed{reason: reason})
}
