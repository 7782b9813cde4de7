package owner

import (
	"time"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// maxLead is how far ahead of its time a tick may run, or two periods if that is more. So a move in
// a sleeping match is answered at once even just after another, and players can hurry a timer no further.
const maxLead = 500 * time.Millisecond

// sleeper leaves out the ticks in which nothing can happen. The pacer stands still meanwhile, at the
// first tick that was left out, so the time since then tells which tick a wake-up is.
type sleeper struct {
	sim   *sim.Sim
	pacer *pacer
	seats *seats
	log   Log
	zero  time.Time

	asleep bool
}

// tired tells whether the match is to sleep after the tick that has run.
func (s *sleeper) tired() bool { return s.sim.Asleep() && s.log.CanSkip() }

// settle follows a step, whose entry has yet to be logged.
func (s *sleeper) settle(entry *logv1.Entry) {
	s.asleep, entry.UnixMs = s.tired(), 0
	if s.asleep {
		s.sim.Stamp(entry, s.zero.Add(s.pacer.due()))
	}
}

// resume takes up the sleep that the last tick began, here or on another node, and counts the time since.
func (s *sleeper) resume(now time.Duration) {
	due, stamped := s.sim.Stamped()
	s.asleep = stamped && s.tired()
	if !s.asleep {
		return
	}
	s.pacer.start(min(due.Sub(s.zero), now))
	s.pacer.advance(1)
	s.seats.awaitFrom(s.tickAt(now))
}

// alarmAt is when time alone next has something to do, or Never.
func (s *sleeper) alarmAt() time.Duration {
	away := s.seats.alarm() - s.sim.Tick() - 1
	if away > s.sim.Ticks(2*game.MaxLifetime) {
		return Never
	}
	return s.pacer.dueAfter(int(away))
}

// earliest is when the next tick may run, if something calls for it.
func (s *sleeper) earliest() time.Duration {
	return s.pacer.due() - max(maxLead, 2*time.Second/time.Duration(s.pacer.rate))
}

// tickAt is the last tick whose time has come.
func (s *sleeper) tickAt(now time.Duration) uint64 {
	if !s.asleep || now < s.pacer.due() {
		return s.sim.Tick()
	}
	return s.sim.Tick() + 1 + uint64(s.pacer.periodsIn(now-s.pacer.due()))
}

// wake moves the pacer on to the tick that is to run now, and counts those before it. An alarm that
// is overdue still gets its own tick.
func (s *sleeper) wake(now time.Duration) (slept uint64) {
	switch {
	case !s.log.CanSkip():
		s.pacer.start(now)
	case now >= s.alarmAt():
		slept = s.seats.alarm() - s.sim.Tick() - 1
	default:
		slept = uint64(s.pacer.periodsIn(now - s.pacer.due()))
	}
	s.pacer.advance(int(slept))
	s.asleep = false
	return slept
}
