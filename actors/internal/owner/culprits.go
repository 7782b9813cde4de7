package owner

import (
	"maps"
	"time"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim"
	"github.com/rally/rally/internal/telemetry"
)

// culprits deals with whatever made a tick fail. Each fault costs the match several runs of that
// tick, so a player who causes too many loses the seat.
type culprits struct {
	seats   *seats
	intents *intents
	report  *reporter
	// strikes has the times of each holder's recent faults.
	strikes map[Holder]sim.Faults
}

// convict reports whether the culprit's seat is to be taken away.
func (c *culprits) convict(tick uint64, culprit sim.Culprit, now time.Duration) (banned bool) {
	if culprit.Call != 0 {
		c.report.logger.Error("the game panicked on an answer, and goes on without it", "tick", tick, "call", culprit.Call, "error", culprit.Fault)
		c.report.trace("tick.reject", telemetry.Int("tick", tick), telemetry.Int("call", culprit.Call))
		return false
	}
	// The sim is in the middle of a trial, in which the game may have removed the player.
	state, what := &c.seats.all[culprit.Seat], "command"
	if culprit.Input {
		what = "input"
	}
	banned = c.strike(state.holder, now)
	c.report.logger.Error("the game panicked on a player's "+what, "tick", tick, "player", state.playerID, "removed", banned, "error", culprit.Fault)
	c.report.trace("tick.reject", telemetry.Int("tick", tick), telemetry.Player(state.playerID), telemetry.String("kind", what))
	if banned {
		who := state.holder
		c.intents.add(intent{apply: func() {
			if c.seats.of(who) != nil {
				c.seats.vacate(uint32(who.Seat), game.Removed)
			}
		}})
	}
	return banned
}

func (c *culprits) strike(who Holder, now time.Duration) (tooMany bool) {
	if c.strikes == nil {
		c.strikes = map[Holder]sim.Faults{}
	}
	maps.DeleteFunc(c.strikes, func(former Holder, _ sim.Faults) bool { return c.seats.of(former) == nil })
	recent := c.strikes[who]
	tooMany = recent.Add(now)
	c.strikes[who] = recent
	return tooMany
}
