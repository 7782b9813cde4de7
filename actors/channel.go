package actors

import (
	"github.com/asynkron/protoactor-go/actor"

	"github.com/rally/rally/actors/internal/owner"
	"github.com/rally/rally/actors/internal/session"
	"github.com/rally/rally/internal/netcode/reliable"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// channelActor is the shell around a session.Channel. Its mailbox is the order of a seat's
// session: claims and commands from its links, and what the match has committed for it.
type channelActor struct {
	match   *Match
	holder  owner.Holder
	channel *session.Channel[*actor.PID]
	// claimant is the connection whose claim is being handled.
	claimant owner.Connection
	// end is set once the match has finished.
	end *owner.Finished
}

func newChannelActor(m *Match, who owner.Holder) actor.Actor {
	a := &channelActor{match: m, holder: who}
	a.channel = session.NewChannel[*actor.PID](a, &m.host.metrics.Drops)
	return a
}

func (a *channelActor) Receive(ctx actor.Context) {
	host := a.match.host
	switch message := ctx.Message().(type) {
	case *owner.Delivery:
		a.channel.Commit(message.Position)
		a.forward(message)
	case *offered:
		if a.channel.Offer(message.from, message.batch.Messages) {
			host.tell(message.from, message)
		}
	case *claimed:
		a.claimant = message.updates
		a.channel.Claim(message.from, message.claim)
		a.refuseIfConcluded()
	case *owner.Attached:
		if _, ok := a.channel.Attached(message.Welcome); ok && a.forward(message) && a.end != nil {
			a.forward(a.end)
		}
	case *linkEnded:
		a.channel.Ended(message.from, message.leave)
	case *owner.Dismissed:
		a.channel.Dismiss(message.Session, message.Reason)
	case *owner.RoundBegan, *owner.StandbyChanged:
		a.forward(message)
	case *owner.Finished:
		a.end = message
		a.forward(message)
		a.refuseIfConcluded()
	case *owner.Redirected:
		if connection, ok := a.channel.Release(); ok {
			host.tell(connection, message)
		}
	case *actor.Restarting:
		a.Detach(owner.AnySession, false)
		a.channel.CloseLink(wirev1.CloseReason_CLOSE_REASON_UNSPECIFIED)
	case *actor.Stopping:
		a.stop()
	}
}

// stop tells the match before it makes way for a new channel, so that the match never takes the
// news for that of the new one.
func (a *channelActor) stop() {
	a.Detach(owner.AnySession, false)
	a.match.channels.forget(a.holder)
	reason := wirev1.CloseReason_CLOSE_REASON_UNSPECIFIED
	if a.end != nil {
		reason = wirev1.CloseReason_CLOSE_REASON_MATCH_OVER
	}
	a.channel.CloseLink(reason)
}

// refuseIfConcluded answers a waiting claim for a match whose actor no longer can.
func (a *channelActor) refuseIfConcluded() {
	if _, seated := a.channel.Holder(); !seated && a.match.life.concluded() {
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
	a.match.tell(&owner.Claim{
		Holder: a.holder, Connection: a.claimant, Session: claim.Session, Generation: claim.Generation,
		Resume: claim.Resume, Position: claim.Position, FirstPending: claim.FirstPending, Expired: claim.Expired,
	})
}

func (a *channelActor) Detach(id uint64, leave bool) {
	a.match.tell(owner.Detach{Holder: a.holder, Session: id, Leave: leave})
}

func (a *channelActor) Command(id uint64, message reliable.Message) {
	a.match.command(&command{
		Holder: a.holder, Session: id, Number: message.Number,
		Kind: message.Kind, Tick: message.Tick, Payload: message.Payload,
	})
}

func (a *channelActor) Close(connection *actor.PID, reason wirev1.CloseReason) {
	a.match.host.tell(connection, &owner.Dismissed{Reason: reason})
}
