package owner

import (
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim"
	"github.com/rally/rally/internal/telemetry"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// sessions lets players' clients in and out, and sees that each is sent what its seat is owed:
// every message once and in order, or else a resync.
type sessions struct {
	sim        *sim.Sim
	seats      *seats
	intents    *intents
	commits    *commitQueue
	recipients *recipients
	greeter    *greeter
	lockstep   *lockstep
	channels   Channels
	drops      *telemetry.Drops
}

// claim has the next tick decide on a player's claim.
func (s *sessions) claim(claim *Claim) {
	retry := func() { refuse(s.channels, claim, wirev1.CloseReason_CLOSE_REASON_UNSPECIFIED) }
	if s.intents.full() {
		retry()
		return
	}
	s.intents.add(intent{apply: func() { s.admit(claim) }, refuse: func() { s.admitAfterEnd(claim) }, retry: retry})
}

func (s *sessions) admit(claim *Claim) {
	state := s.seats.of(claim.Holder)
	if state == nil {
		s.commits.onCommit(func() { s.recipients.evict(claim.Holder) })
		return
	}
	logged, former := s.sim.Seat(state.number()), state.session
	if claim.Resume && claim.Session != former && !logged.Rewound {
		s.commits.onCommit(func() { refuse(s.channels, claim, wirev1.CloseReason_CLOSE_REASON_REPLACED) })
		return
	}
	if former != claim.Session || !logged.Connected || logged.Rewound {
		attach := &logv1.Attach{Seat: state.number(), Session: claim.Session}
		if logged.Rewound && claim.Resume {
			attach.Progress = &logv1.Progress{CommandPosition: max(claim.FirstPending, 1) - 1, EventPosition: claim.Position}
		}
		s.seats.attach(attach)
	}
	if former != claim.Session {
		s.lockstep.repair(state)
		if former != 0 {
			replaced := &Dismissed{Session: former, Reason: wirev1.CloseReason_CLOSE_REASON_REPLACED}
			s.commits.onCommit(func() { s.channels.Tell(claim.Holder, replaced) })
		}
	}
	if claim.Resume {
		s.seats.acknowledge(logged, claim.Position)
		if claim.Position < logged.Outbox.Lost {
			s.lockstep.repair(state)
		}
	}
	s.seats.draft.admits = true
	state.inputs.Clear()
	state.claimed, state.claim, state.missedBefore = true, claim, state.inputs.Missed()
}

// admitAfterEnd lets a session that was playing fetch its last events. No log entry is needed, as
// nothing can change any more.
func (s *sessions) admitAfterEnd(claim *Claim) {
	state := s.seats.playedBy(claim.Holder, claim.Session)
	if state == nil {
		refuse(s.channels, claim, wirev1.CloseReason_CLOSE_REASON_MATCH_OVER)
		return
	}
	logged := s.sim.Seat(state.number())
	logged.Outbox.Acknowledge(claim.Position)
	s.grant(claim, s.greeter.player(claim, logged))
	s.channels.Tell(claim.Holder, NewFinished(s.sim.Tick(), s.sim.Ending()))
}

func (s *sessions) grant(claim *Claim, answer *Attached) {
	// The standby may have changed while the answer waited for its commit.
	answer.Standby = s.greeter.standby
	s.recipients.attach(claim, answer)
}

func refuse(channels Channels, claim *Claim, reason wirev1.CloseReason) {
	channels.Tell(claim.Holder, &Dismissed{Session: claim.Session, Reason: reason})
}

// detach has the next tick drop a player, or free the seat of one who quits.
func (s *sessions) detach(gone Detach) { s.intents.add(intent{apply: func() { s.release(gone) }}) }

func (s *sessions) release(gone Detach) {
	state := s.seats.of(gone.Holder)
	if state == nil || state.session == 0 || gone.Session != AnySession && gone.Session != state.session {
		return
	}
	switch {
	case !gone.Leave:
		state.claim = nil
		s.seats.drop(state.number())
		s.commits.onCommit(func() { s.recipients.detach(gone.Holder, gone.Session) })
	case state.commands.len() > 0 && s.sim.Begun():
		// What a player sent before quitting runs first.
		s.detach(gone)
	default:
		s.seats.vacate(state.number(), game.Quit)
	}
}

// disconnect closes a session's link at once, which makes its client resume.
func (s *sessions) disconnect(who Holder, session uint64) {
	s.channels.Tell(who, &Dismissed{Session: session})
	s.detach(Detach{Holder: who, Session: session})
}

// partWithRemoved follows a step. A game may say why it removes a player, so the player is sent
// the step's events ahead of the refusal.
func (s *sessions) partWithRemoved() {
	removed := s.sim.Removed()
	if len(removed) == 0 {
		return
	}
	for _, logged := range removed {
		s.deliver(&s.seats.all[logged.Grant.Seat], logged)
	}
	s.seats.followGrants()
}

// settle follows a step, and queues what each seat is owed for it.
func (s *sessions) settle() {
	for number, logged := range s.sim.Seats() {
		if logged == nil {
			continue
		}
		state, reached := &s.seats.all[number], progressOf(logged)
		switch {
		case state.claim != nil:
			s.welcome(state, logged)
		case reached.lost != state.queued.lost:
			s.overflow(state.holder, state.session)
		case logged.Connected && reached != state.queued:
			s.deliver(state, logged)
		}
		state.queued = reached
	}
}

func (s *sessions) welcome(state *seat, logged *sim.Seat) {
	claim, answer := state.claim, s.greeter.player(state.claim, logged)
	state.claim = nil
	s.commits.onCommit(func() { s.grant(claim, answer) })
}

func (s *sessions) deliver(state *seat, logged *sim.Seat) {
	first, messages := logged.Outbox.After(state.queued.message)
	s.commits.deliver(addressed{
		Delivery: Delivery{Position: logged.CommandPosition, First: first, Messages: messages},
		holder:   state.holder, session: state.session,
	})
}

// overflow makes a client resume, which is how it learns that it has missed messages.
func (s *sessions) overflow(who Holder, session uint64) {
	s.drops.Inc(dropOutboxOverflow)
	s.commits.onCommit(func() {
		s.recipients.detach(who, session)
		s.channels.Tell(who, &Dismissed{Session: session})
	})
	// If the client is gone for good, its seat must still expire.
	s.detach(Detach{Holder: who, Session: session})
}
