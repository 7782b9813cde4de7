package owner

import (
	"time"

	"github.com/rally/rally/internal/sim"
)

const (
	// largeCheckpoint is the size from which one is worth putting off, or keeping from another owner.
	largeCheckpoint = 64 << 10
	// maxCheckpointAge bounds the putting off, and with it the log, for a game whose steps cost nothing.
	maxCheckpointAge = 5 * time.Second
	// copyCost is about what two nodes spend on a byte of a checkpoint, besides the game's Save.
	copyCost = time.Nanosecond
	// maxSaveCost keeps one stall in the middle of a Save from allowing a long replay.
	maxSaveCost = 20 * time.Millisecond
)

// cadence decides which ticks end in a checkpoint: one in each CheckpointEvery. But a large one is put
// off while it would cost more than the steps since the last. Those steps are what a takeover runs
// again, so its replay costs about as much as its load, and one interval's steps at most besides.
type cadence struct {
	sim       *sim.Sim
	history   *history
	every     uint64
	stopwatch func() time.Duration
	// saveCost is the time of the last step that saved, and stepsCost that of all the steps since.
	saveCost, stepsCost time.Duration
	// steps counts those. The history cannot, since a rollback starts it afresh and not the log.
	steps uint64
}

// due is asked before a tick, which need not be the one after the last.
func (c *cadence) due(last, tick uint64) bool {
	// The seed keeps matches that began together from saving together.
	offset := c.sim.Start().Seed % 1024
	return (last+offset)/c.every != (tick+offset)/c.every && !c.canWait()
}

// byCost leaves out a lockstep game, whose clients are checked against each checkpoint's hash.
func (c *cadence) byCost() bool {
	return len(c.history.checkpoint) >= largeCheckpoint && !c.sim.Definition().Lockstep
}

func (c *cadence) canWait() bool {
	size := len(c.history.checkpoint)
	return c.byCost() && c.stepsCost < c.saveCost+time.Duration(size)*copyCost &&
		len(c.history.buffer) < size/4 && c.steps+c.every < c.sim.Ticks(maxCheckpointAge)
}

// now reads no clock for a match that has no use for it.
func (c *cadence) now() time.Duration {
	if !c.byCost() {
		return 0
	}
	return c.stopwatch()
}

// stepped follows some steps that began at a time from now.
func (c *cadence) stepped(began time.Duration, steps int) {
	c.stepsCost, c.steps = c.stepsCost+c.now()-began, c.steps+uint64(steps)
}

// saved follows a step that ends in a checkpoint.
func (c *cadence) saved(began time.Duration) {
	c.saveCost, c.stepsCost, c.steps = min(c.now()-began, maxSaveCost), 0, 0
}
