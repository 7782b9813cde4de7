package sim

import "github.com/rally/rally/internal/sim/step"

// lineBudget rations a game's log. It is in no checkpoint, so it starts whole on each new owner.
type lineBudget struct {
	// wholeAt is when no line will be owed, counted in lines from tick 0.
	wholeAt uint64
}

func earned(tick uint64, tickRate int) uint64 { return tick * step.LinesPerSecond / uint64(tickRate) }

func (b *lineBudget) left(tick uint64, tickRate int) int {
	return step.MaxLines - int(b.wholeAt-min(b.wholeAt, earned(tick, tickRate)))
}

func (b *lineBudget) spend(lines int, tick uint64, tickRate int) {
	if lines > 0 {
		b.wholeAt = max(b.wholeAt, earned(tick, tickRate)) + uint64(lines)
	}
}
