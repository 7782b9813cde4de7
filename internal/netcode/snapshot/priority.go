package snapshot

import (
	"math"
	"math/bits"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim/view"
)

// What one snapshot of waiting adds to a change's urgency. A change of any priority overtakes the
// rest in the end, because those that are sent start again from zero.
const (
	weightLow     = 16
	weightNormal  = 64
	weightHigh    = 256
	weightRemoval = 1024
	// edgeDivisor slows a change at the edge of a viewer's radius, and others by their distance.
	edgeDivisor = 4
	// inFlightDivisor slows a change that is on its way, and most likely needs no second copy.
	inFlightDivisor = 4
)

// thinEvery is how often low-priority changes travel under Limits.ThinLow.
const thinEvery = 4

// ranks is the number of classes into which rank sorts urgencies.
const ranks = 32 * 8

// rank keeps an urgency's magnitude and its top bits, so that choosing needs no sort.
func rank(urgency uint32) int {
	shift := max(bits.Len32(urgency)-4, 0)
	return shift*8 + int(urgency>>shift)
}

// choose drops the least urgent of the chosen slots until the rest fit the budget, and reports
// whether it dropped any.
func (e *Encoder) choose(plans []plan, budget int, thinLow bool) (partial bool) {
	var sizes [ranks]int32
	skipLow := thinLow && e.Acked() && e.history.count%thinEvery != 0
	for i := range e.slots {
		s, p := &e.slots[i], &plans[i]
		if !p.chosen {
			continue
		}
		e.age(s)
		if skipLow && s.entity != nil && s.entity.Priority < game.Normal {
			p.chosen, partial = false, true
			continue
		}
		sizes[rank(s.urgency)] += int32(p.size)
	}
	if budget <= 0 {
		return partial
	}

	// Every rank above the cut fits. Within it, slots are taken in order while there is room.
	room, cut, empty := budget, ranks-1, true
	for ; cut >= 0 && int(sizes[cut]) <= room; cut-- {
		room -= int(sizes[cut])
		empty = empty && sizes[cut] == 0
	}
	for i := range e.slots {
		s, p := &e.slots[i], &plans[i]
		switch {
		case !p.chosen || rank(s.urgency) > cut:
		case rank(s.urgency) == cut && (p.size <= room || empty):
			room, empty = room-p.size, false
		default:
			p.chosen, partial = false, true
		}
	}
	return partial
}

func (e *Encoder) age(s *slot) {
	weight := uint32(weightRemoval)
	if s.entity != nil {
		switch priority := s.entity.Priority; {
		case priority < game.Normal:
			weight = weightLow
		case priority > game.Normal:
			weight = weightHigh
		default:
			weight = weightNormal
		}
		weight -= weight * uint32(s.distance) * (edgeDivisor - 1) / (edgeDivisor * view.Edge)
	}
	if !e.Acked() {
		// Full snapshots repeat one choice, since each replaces the last.
		s.urgency = weight
		return
	}
	if s.carried != 0 {
		weight /= inFlightDivisor
	}
	s.urgency = min(s.urgency, math.MaxUint32-weight) + weight
}
