package owner_test

import (
	"testing"
	"time"
)

func allowingLateness(m *match) { m.config.MaxLatePeriods = 0.6 }

func TestATickIsLateByItsOwnPeriod(t *testing.T) {
	for _, c := range []struct {
		rate     int
		lateness time.Duration
		want     uint64
	}{{60, 9 * time.Millisecond, 0}, {60, 11 * time.Millisecond, 1}, {10, 59 * time.Millisecond, 0}, {10, 61 * time.Millisecond, 1}, {120, 6 * time.Millisecond, 1}} {
		m := start(t, allowingLateness, func(m *match) { m.config.Game.TickRate, m.config.Game.SnapshotRate = c.rate, c.rate })
		if _, err := m.Tick(m.Deadline() + c.lateness); err != nil || m.config.Metrics.TicksLate.Value() != c.want {
			t.Errorf("%v at %d Hz counts as %d late ticks: %v", c.lateness, c.rate, m.config.Metrics.TicksLate.Value(), err)
		}
	}
}

func TestAMatchStarvesWhenMostOfThoseWhoSendInputsAreLate(t *testing.T) {
	// A habit gives the tick of the input that comes just before a tick, or 0 for none.
	type habit func(next uint64) uint64
	timely := func(next uint64) uint64 { return next + 1 }
	silent := func(uint64) uint64 { return 0 }
	sparse := func(next uint64) uint64 { return next * (next % 2) }
	lateOneIn := func(n uint64) habit {
		return func(next uint64) uint64 {
			if next%n == 0 {
				return next - 1
			}
			return next
		}
	}
	for name, c := range map[string]struct {
		habits          [3]habit
		played, starved uint64
	}{
		"nobody sends":              {[3]habit{silent, silent, silent}, 0, 0},
		"all send now and then":     {[3]habit{sparse, sparse, sparse}, 2, 0},
		"one of two is late":        {[3]habit{lateOneIn(1), timely, silent}, 2, 0},
		"all are late one in 30":    {[3]habit{lateOneIn(30), lateOneIn(30), lateOneIn(30)}, 2, 0},
		"two of three, one in ten":  {[3]habit{lateOneIn(10), lateOneIn(10), timely}, 2, 2},
		"the one who sends is late": {[3]habit{lateOneIn(1), silent, silent}, 2, 2},
	} {
		m := start(t, allowingLateness, seatsFor("ann", "bob", "cy"))
		players := []*client{m.join("ann"), m.join("bob"), m.join("cy")}
		for next := m.lastTick() + 1; next <= 120; next++ {
			for i, player := range players {
				if tick := c.habits[i](next); tick != 0 {
					player.input(1, input(tick, "x"))
				}
			}
			m.tickTo(next)
		}
		if played, starved := m.config.Metrics.SecondsPlayed.Value(), m.config.Metrics.SecondsStarved.Value(); played != c.played || starved != c.starved {
			t.Errorf("%s: %d seconds were played and %d starved", name, played, starved)
		}
	}
}

func TestRepeatsOfEarlyInputsDoNotHideLateOnes(t *testing.T) {
	m := start(t, allowingLateness)
	ann := m.join("ann")
	m.tickTo(50)
	ann.input(1, input(49, "late"))
	for range 30 {
		ann.input(1, input(61, "far ahead"), input(90, "too early"))
	}
	m.tickTo(60)
	if starved := m.config.Metrics.SecondsStarved.Value(); starved != 1 {
		t.Errorf("%d seconds were starved", starved)
	}
}
