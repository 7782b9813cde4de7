package owner

import (
	"slices"
	"time"

	"github.com/rally/rally/actors/internal/owner/feed"
	"github.com/rally/rally/internal/sim"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// spectators shows the match to viewers who have no seat. They see only ticks that have committed.
// They are not in the log, so after a failover each starts again, with a resync.
type spectators struct {
	sim      *sim.Sim
	commits  *commitQueue
	greeter  *greeter
	channels Channels
	// hold is how long a spectator whose link is gone is remembered.
	hold time.Duration
	// inheritsUntil is the tick up to which an unknown spectator may be one of the last owner's.
	inheritsUntil uint64
	// heir is nil unless the former owner's spectators are on their way.
	heir *heir

	// Both have every spectator. The feeds have a reader for just the delays in byDelay, unless there is an heir.
	byHolder      map[Holder]*spectator
	byDelay       map[time.Duration][]*spectator
	live, delayed *feed.Feed
	// round is that of the last tick offered.
	round *logv1.FeedRound
}

type spectator struct {
	holder  Holder
	session uint64
	// connection is nil while the link is gone. The spectator is then forgotten after heldUntil.
	connection Connection
	heldUntil  time.Duration
	// outbox and round follow what has left the feed, and over tells that all of it has.
	outbox sim.Outbox
	round  *logv1.FeedRound
	over   bool
	// discarded is the number of the last message from the spectator.
	discarded uint64
	// wantsState is set while a lockstep spectator is owed a checkpoint. It is then in the frame of stateTick.
	wantsState bool
	stateTick  uint64
}

func (all *spectators) empty() bool { return len(all.byHolder) == 0 && all.heir == nil }

func (all *spectators) feedFor(delay time.Duration) *feed.Feed {
	if delay == 0 {
		return all.live
	}
	return all.delayed
}

// add takes the place of a spectator with the same token.
func (all *spectators) add(s *spectator) {
	who := s.holder
	all.byDelay[who.Delay] = append(all.othersWithDelayOf(who), s)
	all.byHolder[who] = s
	all.feedFor(who.Delay).Open(who.Delay)
}

func (all *spectators) forget(who Holder) {
	delete(all.byHolder, who)
	all.byDelay[who.Delay] = all.othersWithDelayOf(who)
	if len(all.byDelay[who.Delay]) == 0 {
		delete(all.byDelay, who.Delay)
		all.feedFor(who.Delay).Close(who.Delay)
	}
	all.channels.Retire(who)
}

func (all *spectators) othersWithDelayOf(who Holder) []*spectator {
	return slices.DeleteFunc(all.byDelay[who.Delay], func(s *spectator) bool { return s.holder == who })
}

func (all *spectators) has(who Holder) bool {
	return all.byHolder[who] != nil || all.heir != nil && all.heir.claims[who] != nil
}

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
	case all.heir != nil:
		all.heir.claims[who] = claim
		return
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
		s = &spectator{holder: who, session: claim.Session, wantsState: true}
		if claim.Resume {
			s.noteGapAfter(claim.Position)
		}
		all.add(s)
	}
	s.connection = claim.Connection
	all.channels.Tell(who, all.greeter.spectator(claim, s, all.delayedTick(who)))
	if s.over {
		all.channels.Tell(who, NewFinished(all.sim.Tick(), all.sim.Ending()))
	}
}

// noteGapAfter loses a number, which makes each resume a resync until the client is past it.
func (s *spectator) noteGapAfter(position uint64) {
	s.outbox = sim.Outbox{Position: position + 1, Lost: position + 1}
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
