package balance

import (
	"testing"
	"time"
)

// healthy is a node with ten matches at 60 Hz.
func healthy() Sample {
	return Sample{Matches: 10, Members: 3, Elapsed: time.Second, CPU: 0.3, Ticks: 600, Played: 10, Backlog: time.Millisecond, Received: 2400}
}

func newGauge() *Gauge { return &Gauge{MaxCPU: 0.9, MaxLateness: 0.6} }

func TestWhatOverloadsANode(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Sample)
		want   Strain
	}{
		"nothing":                            {func(*Sample) {}, ""},
		"no CPU left for a dead node":        {func(s *Sample) { s.CPU = 0.61 }, CPU},
		"most ticks late":                    {func(s *Sample) { s.LateTicks = 301 }, LateTicks},
		"half of the ticks late":             {func(s *Sample) { s.LateTicks = 300 }, ""},
		"most matches starved":               {func(s *Sample) { s.Starved = 6 }, MissedInputs},
		"half of the matches starved":        {func(s *Sample) { s.Starved = 5 }, ""},
		"the only three matches starved":     {func(s *Sample) { s.Played, s.Starved = 3, 3 }, ""},
		"nobody sends inputs":                {func(s *Sample) { s.Played, s.Received = 0, 0 }, ""},
		"datagrams wait for over a tick":     {func(s *Sample) { s.Backlog = 25 * time.Millisecond }, SocketBacklog},
		"they wait as long at 10 Hz":         {func(s *Sample) { s.Backlog, s.Ticks = 25*time.Millisecond, 100 }, ""},
		"they wait as long beside sleepers":  {func(s *Sample) { s.Backlog, s.Matches, s.Asleep = 25*time.Millisecond, 1000, 990 }, SocketBacklog},
		"they wait as long, and all sleep":   {func(s *Sample) { s.Backlog, s.Asleep, s.Ticks = 25*time.Millisecond, 10, 0 }, SocketBacklog},
		"the kernel drops 2%":                {func(s *Sample) { s.Dropped = 49 }, DroppedPackets},
		"it drops fewer":                     {func(s *Sample) { s.Dropped = 48 }, ""},
		"it drops a few on a quiet node":     {func(s *Sample) { s.Dropped, s.Received = 19, 10 }, ""},
		"a node without matches is too busy": {func(s *Sample) { s.Matches, s.CPU = 0, 1 }, ""},
	} {
		g, s := newGauge(), healthy()
		c.change(&s)
		g.Take(s)
		g.Take(s)
		if got := g.Take(s); got != c.want {
			t.Errorf("%s: the strain is %q, want %q", name, got, c.want)
		}
	}
}

func TestOverloadNeedsThreeBadSamplesOfFiveAndEndsWithNone(t *testing.T) {
	for samples, want := range map[string]string{
		"xx...xx...xx":     "............",
		"x.x.x....x......": "....##########..",
		"xxx.....xxx":      "..#####...#",
	} {
		g, got := newGauge(), ""
		for _, mark := range samples {
			s := healthy()
			if mark == 'x' {
				s.LateTicks = s.Ticks
			}
			got += map[bool]string{true: "#", false: "."}[g.Take(s) != ""]
		}
		if got != want {
			t.Errorf("%s gave %s, want %s", samples, got, want)
		}
	}
}

func TestCPULimitLeavesRoomForADeadNode(t *testing.T) {
	for members, want := range map[int]float64{1: 0.75, 2: 0.375, 3: 0.5, 50: 0.5} {
		if got := CPULimit(0.75, members); got != want {
			t.Errorf("with %d members the limit is %v, want %v", members, got, want)
		}
	}
}
