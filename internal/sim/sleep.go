package sim

import (
	"time"

	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// sleep is what the game last said of when it needs a step. Whether the ticks until then have empty
// entries or none is its owner's choice, and the game cannot tell.
type sleep struct {
	until uint64
	// unixMs is that of the last entry.
	unixMs int64
}

// Asleep tells that the next tick will not step the game, unless its entry brings something.
func (s *Sim) Asleep() bool {
	switch {
	case s.ending != nil:
		return false
	case !s.begun:
		return !s.Ready()
	}
	return s.sleep.until > s.tick+1 && len(s.changes) == 0 && !s.timeline.rewound
}

// Alarm is the first tick at which time alone has something to do, or game.Forever. It is for a
// match that is Asleep.
func (s *Sim) Alarm(life *Lifetime) uint64 {
	tick := s.sleep.until
	if !s.begun {
		tick = s.Ticks(s.def.WaitForPlayers) + 1
	}
	for _, seat := range s.seats {
		if seat != nil {
			tick = min(tick, s.expiry(seat, life))
		}
	}
	return max(min(tick, s.desertion(life)), s.tick+1)
}

// Stamp notes in the entry that has just run when it was due.
func (s *Sim) Stamp(entry *logv1.Entry, due time.Time) {
	entry.UnixMs = due.UnixMilli()
	s.sleep.unixMs = entry.UnixMs
}

// Stamped tells when the last tick was due, if its entry says.
func (s *Sim) Stamped() (time.Time, bool) { return time.UnixMilli(s.sleep.unixMs), s.sleep.unixMs != 0 }

// wakes tells whether the game is to take a step with the input that has been gathered.
func (s *Sim) wakes() bool {
	return s.tick >= s.sleep.until || len(s.changes)+len(s.input.Commands)+len(s.input.Answers) > 0 || s.timeline.rewound
}

func (s *Sim) sleepAskedFor(until uint64) uint64 {
	if s.def.Lockstep || until <= s.tick+1 {
		return 0
	}
	return until
}
