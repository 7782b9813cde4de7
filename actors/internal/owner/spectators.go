package owner

import (
	"slices"
	"time"

	"github.com/rally/rally/internal/base/ring"
	"github.com/rally/rally/internal/sim"
	"github.com/rally/rally/internal/sim/view"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// spectators shows the match to viewers who have no seat. They are not in the log, so on a new
// owner each starts again, with a resync. They see only ticks that have committed.
type spectators struct {
	sim      *sim.Sim
	commits  *commitQueue
	greeter  *greeter
	channels Channels
	// hold is how long a spectator whose link is gone is remembered.
	hold time.Duration
	// inheritsUntil is the tick up to which an unknown spectator may be one of the last owner's.
	inheritsUntil uint64

	byHolder map[Holder]*spectator
	// round is that of the last tick offered.
	round *wirev1.Round
}

type spectator struct {
	session uint64
	// connection is nil while the link is gone. The spectator is then forgotten after heldUntil.
	connection Connection
	heldUntil  time.Duration
	// feed holds the ticks that have yet to commit, or to age by the delay.
	feed ring.Queue[frame]
	// outbox and round follow what has left the feed, and over tells that all of it has.
	outbox sim.Outbox
	round  *wirev1.Round
	over   bool
	// discarded is the number of the last message from the spectator.
	discarded uint64
	// wantsState is set while a lockstep spectator is owed a checkpoint.
	wantsState bool
}

// frame is one tick of a feed. Feeds share its view and messages.
type frame struct {
	index, tick uint64
	asleep      bool
	ran, due    time.Duration
	view        *view.View
	messages    []*sim.Message
	round       *wirev1.Round
	// last stands for the end of the match, and is shown with the frame before it.
	last bool
}

func (all *spectators) empty() bool { return len(all.byHolder) == 0 }

func (all *spectators) has(who Holder) bool { return all.byHolder[who] != nil }

// playedBy is nil unless the session is the spectator's own.
func (all *spectators) playedBy(who Holder, session uint64) *spectator {
	if s := all.byHolder[who]; s != nil && s.session == session {
		return s
	}
	return nil
}

// claim answers at once, since a welcome tells a spectator nothing that could be taken back.
func (all *spectators) claim(claim *Claim) {
	who := claim.Holder
	s := all.byHolder[who]
	switch {
	case s != nil && s.session == claim.Session:
		s.outbox.Acknowledge(claim.Position)
		s.wantsState = s.wantsState || claim.Position < s.outbox.Lost
	case s != nil && claim.Resume:
		refuse(all.channels, claim, wirev1.CloseReason_CLOSE_REASON_REPLACED)
		return
	case all.sim.Ending() != nil:
		all.commits.afterEnd(func() { refuse(all.channels, claim, wirev1.CloseReason_CLOSE_REASON_MATCH_OVER) })
		return
	case claim.Expired && all.sim.Tick() >= all.inheritsUntil:
		refuse(all.channels, claim, wirev1.CloseReason_CLOSE_REASON_TOKEN_EXPIRED)
		return
	default:
		if s != nil {
			all.channels.Tell(who, &Dismissed{Session: s.session, Reason: wirev1.CloseReason_CLOSE_REASON_REPLACED})
		}
		s = &spectator{session: claim.Session, wantsState: true}
		if claim.Resume {
			// A lost number stands for the gap, so each resume is a resync until the client is past it.
			s.outbox = sim.Outbox{Position: claim.Position + 1, Lost: claim.Position + 1}
		}
		all.byHolder[who] = s
	}
	s.connection = claim.Connection
	all.channels.Tell(who, all.greeter.spectator(claim, s, all.delayedTick(who)))
	if s.over {
		all.channels.Tell(who, NewFinished(all.sim.Tick(), all.sim.Ending()))
	}
}

func (all *spectators) delayedTick(who Holder) uint64 {
	return all.sim.Tick() - min(all.sim.Ticks(who.Delay), all.sim.Tick())
}

func (all *spectators) detach(gone Detach, now time.Duration) {
	s := all.byHolder[gone.Holder]
	if s == nil || gone.Session != AnySession && gone.Session != s.session {
		return
	}
	s.connection, s.heldUntil = nil, now+all.hold
	if gone.Leave {
		s.heldUntil = 0
	}
}

func (all *spectators) detachAll(now time.Duration) {
	for who := range all.byHolder {
		all.detach(Detach{Holder: who}, now)
	}
}

func (all *spectators) played(p *Played) {
	if s := all.playedBy(p.Holder, p.Session); s != nil {
		s.outbox.Acknowledge(p.Position)
	}
}

// discard acknowledges a message, so that its sender stops repeating it.
func (all *spectators) discard(c *Command) {
	s := all.playedBy(c.Holder, c.Session)
	if s == nil {
		return
	}
	s.discarded = max(s.discarded, c.Number)
	if s.connection != nil {
		all.channels.Tell(c.Holder, &Delivery{Position: s.discarded})
	}
}

// offer adds the tick that has just run to each feed. Spectators cannot make a game save more often
// than it does anyway, so one that is owed a checkpoint waits for a tick that saved.
func (all *spectators) offer(u Update, saved bool) {
	if all.empty() {
		return
	}
	if round, _ := all.sim.Round(); uint32(round) != all.round.GetRound() {
		all.round = currentRound(all.sim)
	}
	shared := frame{index: all.commits.sealed + 1, tick: u.Tick, asleep: u.Asleep, ran: u.Now, due: u.Due, view: u.View, messages: slices.Clone(all.sim.Public()), round: all.round}
	hasState := saved && all.sim.Definition().Lockstep && all.sim.Begun()
	for _, s := range all.byHolder {
		own := shared
		if s.wantsState && hasState {
			if state, err := all.sim.LockstepCheckpoint(); err == nil {
				own.messages, s.wantsState = slices.Concat(shared.messages, state), false
			}
		}
		s.feed.Push(own)
	}
}

// finish ends each feed, and returns the longest delay among them.
func (all *spectators) finish() (longest time.Duration) {
	for who, s := range all.byHolder {
		longest = max(longest, who.Delay)
		s.feed.Push(frame{index: all.commits.sealed, tick: all.sim.Tick(), last: true})
	}
	return longest
}

func (all *spectators) nextFrameAt(who Holder, s *spectator) time.Duration {
	if s.feed.Len() == 0 || s.feed.At(0).index > all.commits.released {
		return Never
	}
	return s.feed.At(0).ran + who.Delay
}

// deadline is when play next has something to do, unless a tick runs or commits first.
func (all *spectators) deadline() time.Duration {
	deadline := Never
	for who, s := range all.byHolder {
		deadline = min(deadline, all.nextFrameAt(who, s))
		if s.connection == nil {
			deadline = min(deadline, s.heldUntil+1)
		}
	}
	return deadline
}

// play shows each spectator the frames that are ready, and forgets those who have stayed away.
func (all *spectators) play(now time.Duration, asleep bool) {
	if all.empty() {
		return
	}
	for who, s := range all.byHolder {
		if s.connection == nil && now > s.heldUntil {
			delete(all.byHolder, who)
			all.channels.Retire(who)
			continue
		}
		shown := false
		for now >= all.nextFrameAt(who, s) {
			all.show(who, s, s.feed.Pop(), now)
			shown = true
		}
		// Until its delay has passed there is nothing to show, but silence would look like a dead link.
		if !shown && s.round == nil && s.connection != nil && !s.over {
			s.connection.Update(Update{Tick: all.delayedTick(who), Now: now, Due: now, Asleep: asleep})
		}
	}
}

func (all *spectators) show(who Holder, s *spectator, f frame, now time.Duration) {
	sent, lost, newRound := s.outbox.Last(), s.outbox.Lost, f.round != nil && f.round != s.round
	for _, message := range f.messages {
		s.outbox.Add(message)
	}
	s.over = f.last
	if newRound {
		s.round = f.round
	}
	switch {
	case s.connection == nil:
	case s.outbox.Lost != lost:
		all.channels.Tell(who, &Dismissed{Session: s.session})
		all.detach(Detach{Holder: who}, now)
	case f.last:
		all.channels.Tell(who, NewFinished(all.sim.Tick(), all.sim.Ending()))
	default:
		if newRound {
			all.channels.Tell(who, &RoundBegan{Round: f.round})
		}
		if first, messages := s.outbox.After(sent); len(messages) > 0 {
			all.channels.Tell(who, &Delivery{First: first, Messages: messages, RideWith: f.tick})
		}
		s.connection.Update(Update{Tick: f.tick, Now: now, Due: f.due + who.Delay, View: f.view, Asleep: f.asleep})
	}
}
