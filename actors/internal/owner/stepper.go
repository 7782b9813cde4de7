package owner

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rally/rally/internal/sim"
	"github.com/rally/rally/internal/sim/view"
	"github.com/rally/rally/internal/telemetry"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

const (
	// This many faults of a game within the window end its match.
	maxFaults   = 3
	faultWindow = 10 * time.Second
	// maxDetail bounds how much of a game's error goes into a result.
	maxDetail = 512
)

// stepper moves the sim on, and takes it back when the game fails.
type stepper struct {
	sim *sim.Sim
	// history rebuilds the sim as of the last tick that was logged.
	history  *history
	watchdog Watchdog
	report   *reporter
	// faults are the times of those within faultWindow.
	faults []time.Duration
}

// stepResult is what game code made besides the entry. Either part may be nil.
type stepResult struct {
	view       *view.View
	checkpoint []byte
}

// step runs a gathered entry, and takes a view if one is due and someone is watching. If the game
// fails, the match goes back to the last good tick and runs this one without what players put in.
// An error means that the match cannot go on.
func (s *stepper) step(entry *draft, watched bool, now time.Duration) (stepResult, error) {
	err := s.sim.Advance(&entry.Entry)
	for {
		var result stepResult
		if err == nil {
			result, err = s.observe(entry, watched)
		}
		if err == nil {
			return result, nil
		}
		s.reportFault(entry.Tick, err)
		if entry.Ending != nil {
			// The game was not stepped, so there is nothing left to take out of the tick.
			return stepResult{}, err
		}
		s.sim.Reject(&entry.Entry)
		if s.countFault(now) >= maxFaults {
			entry.Ending, entry.Hash = GameError(err), nil
		}
		if err := s.rollBack(); err != nil {
			return stepResult{}, err
		}
		err = s.sim.Step(&entry.Entry)
	}
}

// observe takes the view and the checkpoint that are due. It runs before the entry is logged, so
// that a tick which leaves the game unable to show or save itself is rolled back too.
func (s *stepper) observe(entry *draft, watched bool) (result stepResult, err error) {
	if entry.Hash != nil {
		result.checkpoint, err = s.sim.Checkpoint()
	}
	if err == nil && watched && entry.Ending == nil && s.viewDue() {
		result.view, err = s.sim.View()
	}
	return result, err
}

// viewDue spreads the views evenly over the ticks, and adds one of the game's last step.
func (s *stepper) viewDue() bool {
	def := s.sim.Definition()
	tick, rate, tickRate := s.sim.Tick(), uint64(s.sim.SnapshotRate()), uint64(def.TickRate)
	return !def.Lockstep && (tick*rate/tickRate != (tick-1)*rate/tickRate || s.sim.Ending() != nil)
}

func (s *stepper) reportFault(tick uint64, err error) {
	var stack []byte
	if fault, ok := errors.AsType[*sim.Fault](err); ok {
		stack = fault.Stack
	}
	s.report.metrics.GamePanics.Inc()
	s.report.logger.Error("tick rolled back", "tick", tick, "error", err, "stack", string(stack))
	s.report.trace("tick.rollback", telemetry.Int("tick", tick), telemetry.String("error", describe(err)))
}

// countFault notes a fault, and counts the recent ones.
func (s *stepper) countFault(now time.Duration) int {
	s.faults = append(slices.DeleteFunc(s.faults, func(at time.Duration) bool { return now-at > faultWindow }), now)
	return len(s.faults)
}

func (s *stepper) rollBack() error {
	if err := s.sim.Rewind(s.history.checkpoint); err != nil {
		return err
	}
	return s.replay(s.history.entries())
}

// replay runs logged entries again.
func (s *stepper) replay(entries [][]byte) error {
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
		if diverged && !reported {
			reported = true
			s.report.metrics.Divergences.Inc()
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
