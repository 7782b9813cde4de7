package actors

import (
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/rally/rally/internal/sim"
	"github.com/rally/rally/internal/sim/view"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// spectator is a viewer with no seat. It is not in the log, so on a new owner it starts again, with
// a resync.
type spectator struct {
	session uint64
	// channel is nil while the link is gone, as it has been since awaySince.
	channel    *actor.PID
	connection *mailbox
	awaySince  time.Time
	outbox     sim.Outbox
	round      *wirev1.Round
	// discarded is the number of the last message from the spectator.
	discarded uint64
	// feed holds the ticks that have yet to commit or to age by the delay. Spectators share the
	// views and messages in it.
	feed queue[feedItem]
	// wantsState is set while a lockstep spectator is owed a checkpoint.
	wantsState bool
	// over is set once the feed has played out.
	over bool
}

type feedItem struct {
	at, due  time.Time
	tick     uint64
	view     *view.View
	messages []*sim.Message
	round    *wirev1.Round
	// last stands for the end of the match.
	last bool
}

func (o *owner) attachSpectator(claim *attach) {
	s := o.spectators[claim.holder]
	known := s != nil && s.session == claim.session
	switch {
	case known:
		s.outbox.Acknowledge(claim.position)
		s.wantsState = s.wantsState || claim.position < s.outbox.Lost
	case s != nil && claim.resume:
		o.refuse(claim, wirev1.CloseReason_CLOSE_REASON_REPLACED)
		return
	case o.sim.Ending() != nil:
		o.afterLastTick(func() { o.refuse(claim, wirev1.CloseReason_CLOSE_REASON_MATCH_OVER) })
		return
	case claim.expired && o.sim.Tick() >= o.inheritsUntil:
		o.refuse(claim, wirev1.CloseReason_CLOSE_REASON_TOKEN_EXPIRED)
		return
	default:
		if s != nil {
			o.match.tellChannel(claim.holder, &dismissed{session: s.session, reason: wirev1.CloseReason_CLOSE_REASON_REPLACED})
		}
		s = &spectator{session: claim.session, wantsState: true}
		if claim.resume {
			// A lost number stands for the gap, so each resume is a resync until the client is past it.
			s.outbox = sim.Outbox{Position: claim.position + 1, Lost: claim.position + 1}
		}
		o.spectators[claim.holder] = s
	}
	welcome := o.welcomeFor(claim, &s.outbox)
	welcome.Spectator = true
	welcome.Tick, welcome.NextCommand = o.delayedTick(claim.holder), s.discarded+1
	_, outbox := s.outbox.After(0)
	if s.channel = o.match.existingChannel(claim.holder); s.channel == nil {
		return
	}
	s.connection = claim.connection
	o.host.tell(s.channel, &attached{welcome: welcome, outbox: outbox, round: s.round, standby: o.standby})
	if s.over {
		o.host.tell(s.channel, &finished{end: o.match.announced.Load()})
	}
}

// retireUnlessWatching frees the place that a spectator's channel takes up. It looks again after the
// channel's last words, since the spectator may have been let in by then.
func (o *owner) retireUnlessWatching(who holder) {
	if o.spectators[who] != nil {
		return
	}
	m := o.match
	retire := task(func(o *owner) {
		if pid := m.existingChannel(who); pid != nil && o.spectators[who] == nil {
			m.host.system.Root.Stop(pid)
		}
	})
	m.host.clock.newAlarm(func() { m.tell(retire) }).by(time.Now().Add(lastWords))
}

func (o *owner) delayedTick(who holder) uint64 {
	return o.sim.Tick() - min(o.sim.Ticks(who.delay), o.sim.Tick())
}

func (o *owner) detachSpectator(gone *detach) {
	s := o.spectators[gone.holder]
	if s == nil || gone.session != 0 && gone.session != s.session {
		return
	}
	if s.channel, s.awaySince = nil, time.Now(); gone.leave {
		s.awaySince = time.Time{}
	}
}

// discardFromSpectator acknowledges a message, so that its sender stops repeating it.
func (o *owner) discardFromSpectator(c *command) {
	o.host.metrics.Drops.Inc(dropCommandKind)
	if s := o.spectators[c.holder]; s != nil && s.session == c.session {
		s.discarded = max(s.discarded, c.number)
		o.host.tell(s.channel, &delivery{position: s.discarded})
	}
}

// offerSpectators adds the tick that has just run to each feed.
func (o *owner) offerSpectators(now, due time.Time, v *view.View) {
	if len(o.spectators) == 0 {
		return
	}
	item := feedItem{at: now, due: due, tick: o.sim.Tick(), view: v, messages: slices.Clone(o.sim.Public()), round: o.round}
	for _, s := range o.spectators {
		own := item
		// Spectators cannot make the game save more often than it does anyway.
		if s.wantsState && o.match.definition.Lockstep && o.sim.Begun() && o.entry.Hash != nil {
			if state, err := o.sim.LockstepCheckpoint(); err == nil {
				own.messages, s.wantsState = slices.Concat(item.messages, state), false
			}
		}
		s.feed.push(own)
	}
}

func (o *owner) feedSpectators(now time.Time) {
	for who, s := range o.spectators {
		if s.channel == nil && now.Sub(s.awaySince) > o.host.settings.SeatHold {
			delete(o.spectators, who)
			o.retireUnlessWatching(who)
			continue
		}
		shown := false
		for s.feed.len() > 0 && s.feed.front().tick <= o.match.committed.Load() && now.Sub(s.feed.front().at) >= who.delay {
			o.show(who, s, s.feed.pop(), now)
			shown = true
		}
		// Until its delay has passed there is nothing to show, but silence would look like a dead link.
		if !shown && s.round == nil && s.channel != nil && !s.over {
			s.connection.PostUserMessage(&update{tick: o.delayedTick(who), now: now, due: now})
		}
	}
}

func (o *owner) show(who holder, s *spectator, item feedItem, now time.Time) {
	sent, lost, newRound := s.outbox.Last(), s.outbox.Lost, item.round != nil && item.round != s.round
	for _, message := range item.messages {
		s.outbox.Add(message)
	}
	if s.over = item.last; newRound {
		s.round = item.round
	}
	switch {
	case s.channel == nil:
	case s.outbox.Lost != lost:
		o.host.tell(s.channel, &dismissed{session: s.session})
		s.channel, s.awaySince = nil, now
	case item.last:
		o.host.tell(s.channel, &finished{end: o.match.announced.Load()})
	default:
		if newRound {
			o.host.tell(s.channel, &roundBegan{round: item.round})
		}
		if first, messages := s.outbox.After(sent); len(messages) > 0 {
			o.host.tell(s.channel, &delivery{first: first, messages: messages, rideWith: item.tick})
		}
		s.connection.PostUserMessage(&update{tick: item.tick, now: now, due: item.due.Add(who.delay), view: item.view})
	}
}
