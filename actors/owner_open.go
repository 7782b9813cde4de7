package actors

import (
	"fmt"

	"github.com/rally/rally/internal/sim"
	"github.com/rally/rally/internal/telemetry"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// open builds the sim, and gives the journal the first checkpoint.
func (o *owner) open(spec Spec) (err error) {
	if spec.Checkpoint == nil {
		o.sim, err = sim.New(o.match.definition, spec.Start)
	} else {
		o.sim, err = sim.Restore(o.match.definition, spec.Checkpoint)
	}
	if err == nil {
		err = o.catchUp(spec.Entries)
	}
	if err != nil {
		o.sim = nil
		return fmt.Errorf("%w: %w", ErrRefused, err)
	}
	o.awaitedSince = o.sim.Tick()
	o.match.lastTick.Store(o.awaitedSince)
	if spec.Checkpoint != nil {
		o.inheritsUntil = o.sim.Tick() + o.sim.Ticks(o.host.settings.SeatHold)
	}
	o.resetSeats()
	o.round = o.currentRound()
	o.journalCheckpoint()
	o.startCalls(o.sim.Calls())
	if o.sim.Ending() != nil {
		o.onCommit(o.finish)
		o.queueRelease()
	}
	return nil
}

// catchUp replays the entries that a standby held, and leaves a checkpoint of the result.
func (o *owner) catchUp(entries [][]byte) error {
	firstTick := o.sim.Tick()
	first, err := o.sim.Checkpoint()
	if err != nil {
		return err
	}
	// The recording starts before the takeover, to cover what a dead owner had not written out.
	o.prologue = func(recording Recording) {
		recording.Checkpoint(firstTick, first)
		for i, entry := range entries {
			recording.Entry(firstTick+uint64(i)+1, entry)
		}
	}
	if o.history.checkpoint = first; len(entries) == 0 {
		return nil
	}
	if err := o.replay(entries); err != nil {
		return err
	}
	o.history.checkpoint, err = o.sim.Checkpoint()
	return err
}

func (o *owner) replay(entries [][]byte) error {
	reported := false
	for _, encoded := range entries {
		entry := new(logv1.Entry)
		if err := entry.UnmarshalVT(encoded); err != nil {
			return fmt.Errorf("the log is corrupt after tick %d: %w", o.sim.Tick(), err)
		}
		// The watchdog's limit is for one step, and a log may hold hundreds.
		o.match.progress.Add(2)
		diverged, err := o.sim.Replay(entry)
		if err != nil {
			return fmt.Errorf("replaying tick %d: %w", entry.Tick, err)
		}
		if diverged && !reported {
			reported = true
			o.host.metrics.Divergences.Inc()
			o.match.log.Warn("the game is not deterministic: its log replays differently", "tick", entry.Tick)
			o.trace("match.divergence", 0, telemetry.Int("tick", entry.Tick))
		}
	}
	return nil
}
