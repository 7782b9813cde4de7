package actors

import (
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

func (o *owner) onAttach(claim *attach) {
	if claim.holder.seat == game.Spectator {
		defer o.retireUnlessWatching(claim.holder)
	}
	switch {
	case o.match.suspended.Load():
		o.match.tellChannel(claim.holder, &redirected{})
	case claim.holder.seat == game.Spectator:
		o.attachSpectator(claim)
	case len(o.intents) >= maxWaitingCalls:
		o.refuse(claim, wirev1.CloseReason_CLOSE_REASON_UNSPECIFIED)
	default:
		o.intend(intent{apply: func() { o.attach(claim) }, fail: func(error) { o.attachAfterEnd(claim) }})
	}
}

func (o *owner) refuse(claim *attach, reason wirev1.CloseReason) {
	o.match.tellChannel(claim.holder, &dismissed{session: claim.session, reason: reason})
}

func (o *owner) attach(claim *attach) {
	state := o.seatOf(claim.holder)
	if state == nil {
		o.onCommit(func() { o.evict(claim.holder) })
		return
	}
	seat := o.sim.Seat(uint32(claim.holder.seat))
	if claim.resume && claim.session != seat.Session {
		o.onCommit(func() { o.refuse(claim, wirev1.CloseReason_CLOSE_REASON_REPLACED) })
		return
	}
	former := seat.Session
	if former != claim.session || !seat.Connected {
		attach := &logv1.Attach{Seat: seat.Grant.Seat, Session: claim.session}
		o.changeSeat(&logv1.SeatChange{Change: &logv1.SeatChange_Attach{Attach: attach}})
	}
	if former != claim.session {
		o.follow(state, seat)
		o.repair(state)
		if former != 0 {
			o.onCommit(func() {
				o.match.tellChannel(claim.holder, &dismissed{session: former, reason: wirev1.CloseReason_CLOSE_REASON_REPLACED})
			})
		}
	}
	if claim.resume {
		o.acknowledge(seat, claim.position)
		if claim.position < seat.Outbox.Lost {
			o.repair(state)
		}
	}
	state.inputs.Clear()
	state.claimed, state.claim, state.missedBefore = true, claim, state.inputs.Missed()
}

// welcome answers the claim that this tick took in, once the tick has committed.
func (o *owner) welcome(state *seatState, seat *sim.Seat) {
	claim, answer := state.claim, o.attachedFor(state.claim, seat)
	state.claim = nil
	o.onCommit(func() { o.link(claim, answer) })
}

func (o *owner) link(claim *attach, answer *attached) {
	state := &o.seats[claim.holder.seat]
	state.channel, state.channelHolder, state.channelSession = o.match.existingChannel(claim.holder), claim.holder, claim.session
	state.connection = claim.connection
	if answer.standby = o.standby; state.channel != nil {
		o.host.tell(state.channel, answer)
	}
}

func (o *owner) attachedFor(claim *attach, seat *sim.Seat) *attached {
	welcome := o.welcomeFor(claim, &seat.Outbox)
	welcome.PlayerId, welcome.Seat, welcome.Team = seat.Grant.PlayerId, seat.Grant.Seat, seat.Grant.Team
	welcome.NextCommand = seat.CommandPosition + 1
	welcome.Resync = welcome.Resync || !claim.resume && seat.Restarted
	_, outbox := seat.Outbox.After(0)
	return &attached{welcome: welcome, outbox: outbox, round: o.currentRound()}
}

// welcomeFor fills in what players and spectators have in common.
func (o *owner) welcomeFor(claim *attach, outbox *sim.Outbox) *wirev1.Welcome {
	def := &o.match.definition
	return &wirev1.Welcome{
		Session: claim.session, Generation: claim.generation, NextCommand: 1,
		NextMessage: outbox.Position + 1, Resync: claim.position < outbox.Lost,
		MatchId: o.match.id, Game: def.Name, GameVersion: uint32(def.Version), Lockstep: def.Lockstep,
		TickRate: uint32(def.TickRate), SnapshotRate: uint32(o.sim.SnapshotRate()),
		SeatHoldMs: uint32(o.host.settings.SeatHold.Milliseconds()),
		Node:       o.host.node, Epoch: o.match.epoch, Tick: o.sim.Tick(),
	}
}

// attachAfterEnd lets a session that was playing fetch its last events. No log entry is needed, as
// nothing can change any more.
func (o *owner) attachAfterEnd(claim *attach) {
	if o.sim.Ending() == nil {
		o.refuse(claim, wirev1.CloseReason_CLOSE_REASON_UNSPECIFIED)
		return
	}
	o.afterLastTick(func() {
		if state := o.seatOf(claim.holder); state == nil || state.session != claim.session {
			o.refuse(claim, wirev1.CloseReason_CLOSE_REASON_MATCH_OVER)
			return
		}
		seat := o.sim.Seat(uint32(claim.holder.seat))
		seat.Outbox.Acknowledge(claim.position)
		o.link(claim, o.attachedFor(claim, seat))
		o.match.tellChannel(claim.holder, &finished{end: o.match.announced.Load()})
	})
}

func (o *owner) onDetach(gone *detach) {
	if gone.holder.seat == game.Spectator {
		o.detachSpectator(gone)
		return
	}
	o.intend(intent{apply: func() { o.detach(gone) }, fail: func(error) {}})
}

func (o *owner) detach(gone *detach) {
	state := o.seatOf(gone.holder)
	if state == nil || state.session == 0 || gone.session != 0 && gone.session != state.session {
		return
	}
	number := uint32(gone.holder.seat)
	switch {
	case !gone.leave:
		state.claim = nil
		o.drop(number)
		o.onCommit(func() { o.unlink(gone.holder, gone.session) })
	case state.commands.len() > 0 && o.sim.Begun():
		// What a player sent before quitting runs first.
		o.onDetach(gone)
	default:
		o.vacate(number)
	}
}
