package owner

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/rally/rally/internal/sim"
	"github.com/rally/rally/internal/sim/view"
	"github.com/rally/rally/internal/telemetry"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// maxDetail bounds how much of a game's error goes into a result.
const maxDetail = 512

// stepper moves the sim on, and takes it back when the game fails.
type stepper struct {
	sim *sim.Sim
	// history rebuilds the sim as of the last tick that was logged.
	history  *history
	cadence  *cadence
	watchdog Watchdog
	culprits *culprits
	sleeper  *sleeper
	report   *reporter
	// faults are those that no player or answer caused.
	faults sim.Faults
}

// stepResult is what game code made besides the entry. Any part may be nil.
type stepResult struct {
	view *view.View
	// firstView is for the players that the tick lets in, when no view is due.
	firstView  *view.View
	checkpoint []byte
}

// step runs a gathered entry, and takes a view if one is due and someone is watching. If the game
// fails, the match goes back to the last good tick and runs this one without the cause.
// An error means that the match cannot go on.
func (s *stepper) step(entry *draft, watched bool, now time.Duration) (result stepResult, err error) {
	began := s.cadence.now()
	fault := s.sim.Advance(&entry.Entry)
	if entry.Hash != nil {
		s.cadence.saved(began)
	} else {
		s.cadence.stepped(began, 1)
	}
	if fault == nil {
		result, fault = s.observe(entry, watched)
	}
	if fault == nil {
		return result, nil
	}
	return s.mend(entry, watched, fault, now)
}

func (s *stepper) mend(entry *draft, watched bool, fault error, now time.Duration) (result stepResult, err error) {
	rerun := func() (fault, err error) {
		if err := s.rollBack(); err != nil {
			return nil, err
		}
		if fault = s.sim.Step(&entry.Entry); fault == nil {
			result, fault = s.observe(entry, watched)
		}
		return fault, nil
	}
	convict := func(culprit sim.Culprit) bool { return s.culprits.convict(entry.Tick, culprit, now) }
	for isolated := false; fault != nil && err == nil; fault, err = rerun() {
		s.reportFault(entry.Tick, fault)
		entry.Panic = cmp.Or(entry.Panic, describe(fault))
		if panicked, ok := errors.AsType[*sim.Fault](fault); ok && panicked.InClose {
			entry.SkipClose = true
			continue
		}
		if entry.Ending != nil {
			// The game was not stepped, so there is nothing left to take out of the tick.
			return stepResult{}, fault
		}
		if !isolated {
			isolated = true
			if cured, err := s.sim.Isolate(&entry.Entry, fault, sim.Isolation{Run: rerun, Convict: convict}); cured || err != nil {
				return result, err
			}
		}
		if s.faults.Add(now) {
			entry.Ending, entry.Hash = GameError(fault), nil
		}
	}
	return result, err
}

// observe takes the view and the checkpoint that are due. It runs before the entry is logged, so
// that a tick which leaves the game unable to show or save itself is rolled back too.
func (s *stepper) observe(entry *draft, watched bool) (result stepResult, err error) {
	s.sleeper.settle(&entry.Entry)
	if entry.Hash != nil {
		result.checkpoint, err = s.sim.Checkpoint()
	}
	switch {
	case err != nil || entry.Ending != nil || s.sim.Definition().Lockstep:
	case (watched || s.sleeper.asleep) && s.viewDue(entry):
		// Whoever is let in before the match wakes gets this view.
		result.view, err = s.sim.View()
	case entry.admits:
		result.firstView, err = s.sim.View()
	}
	return result, err
}

// viewDue spreads the views evenly over the ticks, and adds one of each tick that no other follows soon.
func (s *stepper) viewDue(entry *draft) bool {
	tick, rate, tickRate := s.sim.Tick(), uint64(s.sim.SnapshotRate()), uint64(s.sim.Definition().TickRate)
	return tick*rate/tickRate != (tick-1)*rate/tickRate || s.sim.Ending() != nil || s.sleeper.asleep || entry.Slept > 0
}

func (s *stepper) reportFault(tick uint64, err error) {
	var stack []byte
	if fault, ok := errors.AsType[*sim.Fault](err); ok {
		stack = fault.Stack
	}
	s.report.game.GamePanics.Inc()
	s.report.logger.Error("tick rolled back", "tick", tick, "error", err, "stack", string(stack))
	s.report.trace("tick.rollback", telemetry.Int("tick", tick), telemetry.String("error", describe(err)))
}

// rollBack goes back to the last tick that was logged. It then saves, since a fault is followed by
// several rollbacks, and each would run the whole history again.
func (s *stepper) rollBack() error {
	s.watchdog.Progress()
	if err := s.sim.Rewind(s.history.checkpoint); err != nil {
		return err
	}
	if s.history.empty() {
		return nil
	}
	if err := s.replay(s.history.entries(), func([]byte) {}); err != nil {
		return err
	}
	// If it cannot save, the history serves.
	_ = s.checkpoint()
	return nil
}

// replay runs logged entries again, and calls ran after each.
func (s *stepper) replay(entries [][]byte, ran func(encoded []byte)) error {
	reported := false
	for _, encoded := range entries {
		entry := new(logv1.Entry)
		if err := entry.UnmarshalVT(encoded); err != nil {
			return fmt.Errorf("the log is corrupt after tick %d: %w", s.sim.Tick(), err)
		}
		// The watchdog's limit is for one step, and a log may hold hundreds.
		s.watchdog.Progress()
		diverged, err := s.sim.Replay(entry)
		if err != nil {
			return fmt.Errorf("replaying tick %d: %w", entry.Tick, err)
		}
		ran(encoded)
		if diverged && !reported {
			reported = true
			s.report.game.Divergences.Inc()
			s.report.logger.Warn("the game is not deterministic: its log replays differently", "tick", entry.Tick)
			s.report.trace("match.divergence", telemetry.Int("tick", entry.Tick))
		}
	}
	return nil
}

// checkpoint starts the history afresh from the last tick.
func (s *stepper) checkpoint() error {
	checkpoint, err := s.sim.Checkpoint()
	if err == nil {
		s.history.restart(checkpoint)
	}
	return err
}

// GameError is the ending of a match whose game has failed.
func GameError(err error) *logv1.Ending {
	return &logv1.Ending{Reason: logv1.Reason_REASON_GAME_ERROR, Detail: describe(err)}
}

func describe(err error) string {
	text := err.Error()
	return strings.ToValidUTF8(text[:min(len(text), maxDetail)], "")
}
