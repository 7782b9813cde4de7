package owner

import (
	"slices"
	"time"

	"github.com/rally/rally/actors/internal/owner/feed"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// offer adds the tick that has just run to the feeds. Spectators cannot make a game save more often
// than it does anyway, so one that is owed a checkpoint waits for a tick that saved.
func (all *spectators) offer(u Update, saved bool) {
	if all.empty() {
		return
	}
	if round, tick := all.sim.Round(); all.sim.Begun() && uint32(round) != all.round.GetNumber() {
		all.round = &logv1.FeedRound{Number: uint32(round), Tick: tick}
	}
	frame := feed.Frame{
		Index: all.commits.sealed + 1, Tick: u.Tick, Ran: u.Now, Due: u.Due, View: u.View, Messages: slices.Clone(all.sim.Public()),
		Round: all.round, Asleep: u.Asleep, Final: u.Asleep || all.sim.Ending() != nil,
	}
	if saved && all.sim.Definition().Lockstep && all.sim.Begun() {
		all.addState(&frame)
	}
	all.live.Push(frame)
	all.delayed.Push(frame)
}

func (all *spectators) addState(frame *feed.Frame) {
	for _, s := range all.byHolder {
		if s.wantsState && frame.State == nil {
			// A save that fails is the match's to deal with. The spectator waits for the next.
			frame.State, _ = all.sim.LockstepCheckpoint()
		}
		if s.wantsState && frame.State != nil {
			s.wantsState, s.stateTick = false, frame.Tick
		}
	}
}

// finish ends the feeds, and returns how long the furthest spectator has yet to watch.
func (all *spectators) finish() time.Duration {
	last := feed.Frame{Index: all.commits.sealed, Tick: all.sim.Tick(), Last: true}
	all.live.Push(last)
	all.delayed.Push(last)
	return all.delayed.Longest()
}

// behind tells that some spectator has yet to be shown the end.
func (all *spectators) behind() bool {
	for _, s := range all.byHolder {
		if !s.over && s.connection != nil {
			return true
		}
	}
	return all.heir != nil
}

func (all *spectators) nextFrameAt(delay time.Duration) time.Duration {
	if at, ready := all.feedFor(delay).DueAt(delay, all.commits.released); ready {
		return at
	}
	return Never
}

// deadline is when play next has something to do, unless a tick runs or commits first.
func (all *spectators) deadline() time.Duration {
	if all.heir != nil {
		return all.heir.since + audienceWait
	}
	deadline := Never
	for delay, viewers := range all.byDelay {
		deadline = min(deadline, all.nextFrameAt(delay))
		for _, s := range viewers {
			if s.connection == nil {
				deadline = min(deadline, s.heldUntil+1)
			}
		}
	}
	return deadline
}

// play shows each spectator the frames that are ready, and forgets those who have stayed away.
func (all *spectators) play(now time.Duration, asleep bool) {
	if all.empty() {
		return
	}
	if all.heir != nil && now >= all.deadline() {
		all.inherit(nil, now)
	}
	for who, s := range all.byHolder {
		if s.connection == nil && now > s.heldUntil {
			all.forget(who)
		}
	}
	for delay, viewers := range all.byDelay {
		shown := false
		for ; now >= all.nextFrameAt(delay); shown = true {
			frame := all.feedFor(delay).Read(delay)
			for _, s := range viewers {
				all.show(s, &frame, now)
			}
		}
		for _, s := range viewers {
			// Until its delay has passed there is nothing to show, but silence would look like a dead link.
			if !shown && s.round == nil && s.connection != nil && !s.over {
				s.connection.Update(Update{Tick: all.delayedTick(s.holder), Now: now, Due: now, Asleep: asleep})
			}
		}
	}
}

func (all *spectators) show(s *spectator, f *feed.Frame, now time.Duration) {
	who, sent, lost := s.holder, s.outbox.Last(), s.outbox.Lost
	if f.Gap {
		s.noteGapAfter(sent)
	}
	for _, message := range f.Messages {
		s.outbox.Add(message)
	}
	if f.Tick == s.stateTick {
		for _, message := range f.State {
			s.outbox.Add(message)
		}
	}
	s.over = f.Last
	newRound := f.Round.GetNumber() > s.round.GetNumber()
	if newRound {
		s.round = f.Round
	}
	switch {
	case s.connection == nil:
	case s.outbox.Lost != lost:
		all.channels.Tell(who, &Dismissed{Session: s.session})
		all.detach(Detach{Holder: who}, now)
	case f.Last:
		all.channels.Tell(who, NewFinished(all.sim.Tick(), all.sim.Ending()))
	default:
		if newRound {
			all.channels.Tell(who, &RoundBegan{Round: all.greeter.round(f.Round)})
		}
		if first, messages := s.outbox.After(sent); len(messages) > 0 {
			all.channels.Tell(who, &Delivery{First: first, Messages: messages, RideWith: f.Tick})
		}
		s.connection.Update(Update{Tick: f.Tick, Now: now, Due: f.Due + who.Delay, View: f.View, Asleep: f.Asleep})
	}
}
