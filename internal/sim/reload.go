package sim

import (
	"fmt"

	"github.com/rally/rally/game"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// RestartedPrefix begins what is logged of a match that Reload has started again.
const RestartedPrefix = "a match has started again, with its players, since "

// SetDevBuild names the build of `rally dev --watch` that runs the match. Its checkpoints say so.
func (s *Sim) SetDevBuild(build uint32) { s.devBuild = build }

// Reload is Restore on a build of `rally dev --watch`, or with 0 on none. Such builds differ whatever their
// versions say. If one cannot load another's save, the game starts again, and restarted says why.
func Reload(def game.Definition, encoded []byte, devBuild uint32) (s *Sim, restarted, err error) {
	c, err := DecodeCheckpoint(encoded)
	if err != nil {
		return nil, nil, err
	}
	if s, err = build(def, c.Start); err != nil {
		return nil, nil, err
	}
	if restarted = s.loadSave(c); restarted != nil {
		if devBuild == 0 || devBuild == c.DevBuild {
			return nil, nil, restarted
		}
		// The load may have left the state half written.
		if err = s.newState(); err != nil {
			return nil, nil, err
		}
	}
	if err = s.restore(c); err != nil {
		return nil, nil, err
	}
	s.devBuild = devBuild
	if restarted != nil {
		s.startAgain()
	} else if devBuild != 0 && devBuild != c.DevBuild {
		// The new code may not want to sleep as long.
		s.sleep.until = 0
	}
	return s, restarted, nil
}

// startAgain has a new state of the game meet the players who are there, in a new round.
func (s *Sim) startAgain() {
	s.round, s.roundTick, s.sleep.until = s.round+1, s.tick+1, 0
	s.changes, s.calls, s.listing = nil, nil, listing{}
	for _, seat := range s.seats {
		if seat != nil && seat.Joined() {
			s.tell(game.Joined, seat)
			if !seat.Connected {
				s.tell(game.Dropped, seat)
			}
		}
	}
}

// Rehearse runs a tick that other code has played, to see whether this code fails on it. It keeps who came
// and went and the inputs that still fit, and leaves out what only that code could make sense of.
func (s *Sim) Rehearse(played *logv1.Entry) error {
	entry := &logv1.Entry{
		Tick: s.tick + played.Slept + 1, Slept: played.Slept, UnixMs: played.UnixMs, Begin: played.Begin, SeatChanges: played.SeatChanges,
	}
	for _, input := range played.Inputs {
		if s.ValidateInput(input.Payload) == nil {
			entry.Inputs = append(entry.Inputs, input)
		}
	}
	if err := s.Step(entry); err != nil {
		return fmt.Errorf("tick %d: %w", entry.Tick, err)
	}
	return nil
}
