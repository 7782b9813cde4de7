package owner

import (
	"time"

	"github.com/rally/rally/internal/telemetry"
)

// A player starves in a second in which more than one input in starvedOneIn comes late.
const starvedOneIn = 20

// strain counts what a match suffers when its node falls behind. The cluster adds that up over all
// matches to tell whether the node is overloaded.
type strain struct {
	rate int
	// allowed is how late a tick or an input may be, in tick periods.
	allowed float64
	metrics *telemetry.Metrics
	game    *telemetry.GameMetrics
}

// arrivals counts a seat's inputs in the current second. Only those that came count, since a gap may
// just be a player who had nothing to send.
type arrivals struct{ all, late int }

func (s *strain) tickBegan(lateness time.Duration) {
	s.game.TickLateness.Observe(lateness)
	if lateness.Seconds()*float64(s.rate) > s.allowed {
		s.game.TicksLate.Inc()
	}
}

func (s *strain) inputCame(state *seat, tick, next uint64) {
	state.arrivals.all++
	if tick < next && float64(next-tick) > s.allowed {
		state.arrivals.late++
	}
}

// review judges the match once a second. It starves if most of the players who send inputs do, so
// one bad link counts for nothing.
func (s *strain) review(tick uint64, seats []seat) {
	if tick%uint64(s.rate) != 0 {
		return
	}
	senders, starved := 0, 0
	for i := range seats {
		came := &seats[i].arrivals
		if came.all > 0 {
			senders++
		}
		if came.late*starvedOneIn > came.all {
			starved++
		}
		*came = arrivals{}
	}
	if senders > 0 {
		s.metrics.SecondsPlayed.Inc()
	}
	if starved*2 > senders {
		s.metrics.SecondsStarved.Inc()
	}
}
