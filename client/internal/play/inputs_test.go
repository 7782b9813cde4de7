package play

import (
	"testing"
	"time"

	"github.com/rally/rally/internal/netcode/reliable"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// tick is the period of the clocks in these tests.
const tick = 20 * ms

// steady is a clock whose inputs have arrived just in time, when sent from an origin of 0.
func steady() clock {
	c := clock{timeline: newTimeline(50)}
	c.cutoff.add(3 * ms)
	c.steer(0, false, 0)
	return c
}

func TestTheLeadIsAtMost10Ticks(t *testing.T) {
	c := steady()
	c.cutoff.spread = time.Second
	c.steer(7, false, 0)
	if lead := c.cutoff.mean - c.origin; lead != 10*tick {
		t.Errorf("a lead of %v", lead)
	}
}

func TestMissesThatNoReportTimesAddLeadForAWhile(t *testing.T) {
	in := inputs{clock: steady(), held: []byte{1}}
	var report wirev1.InputReport
	leadAfter := func(reports int, missed uint64) time.Duration {
		for range reports {
			report.Tick, report.MissedInputs = report.Tick+1, report.MissedInputs+missed
			in.clock.measured = 1
			in.applyReport(&report, settled{}, 0)
		}
		return in.clock.cutoff.mean - in.clock.wanted
	}
	if one, many := leadAfter(1, 1), leadAfter(100, 1); one != 7*ms || many != 23*ms {
		t.Errorf("a lead of %v after one miss, and %v after many", one, many)
	}
	for range 40 * time.Second / tick {
		in.clock.slew()
	}
	if lead := leadAfter(1, 0); lead != 3*ms {
		t.Errorf("a lead of %v after 40 s without a miss", lead)
	}
}

func TestTheClockSlewsWithinItsBoundsAndStepsBeyondThem(t *testing.T) {
	for name, c := range map[string]struct{ shift, moved time.Duration }{
		"3 ticks late: 20% fast": {-3 * tick, -tick * 20 / 100},
		"later: a step":          {-3*tick - 1, -3*tick - 1},
		"8 ticks early: 4% slow": {8 * tick, tick * 4 / 100},
		"earlier: a step":        {8*tick + 1, 8*tick + 1},
	} {
		clock := steady()
		clock.cutoff.mean += c.shift
		clock.steer(0, true, 0)
		clock.slew()
		if clock.origin != c.moved {
			t.Errorf("%s: moved by %v", name, clock.origin)
		}
	}
}

// lossy is a link on which everything needs so many copies.
type lossy int

func (lossy) RTT() time.Duration      { return 0 }
func (lossy) Loss() float64           { return 0 }
func (l lossy) Copies() int           { return int(l) }
func (lossy) Counts() reliable.Counts { return reliable.Counts{} }

// settled is a link that has proved to lose nothing.
type settled struct{ lossy }

func (settled) Counts() reliable.Counts { return reliable.Counts{Acked: warmUpPackets} }

func playedFor(ticks int) *inputs {
	in := &inputs{clock: steady()}
	in.hold([]byte{1}, 1)
	for i := range ticks {
		in.advance(time.Duration(i+1) * tick)
	}
	return in
}

func TestAPacketHolds4To8Inputs(t *testing.T) {
	for link, want := range map[lossy]int{1: 4, 3: 6, 64: 8} {
		if got := len(playedFor(20).send(1, link, 1).Data); got != want {
			t.Errorf("%d inputs where %d copies are needed", got, link)
		}
	}
}

func TestAStallOfUpTo8TicksIsMadeUpFor(t *testing.T) {
	for stall, want := range map[int]uint64{8: 8, 9: 1} {
		if got := playedFor(1).advance(time.Duration(1+stall) * tick); got != want {
			t.Errorf("%d inputs after %d ticks", got, stall)
		}
	}
}

func TestTheViewLagStopsAt255Ticks(t *testing.T) {
	for ticks, want := range map[int]uint8{5: 4, 300: 255} {
		if got := playedFor(ticks).send(1, lossy(1), 1).ViewLags[0]; got != want {
			t.Errorf("at tick %d, a view of tick 1 lags by %d", ticks, got)
		}
	}
}

func TestAPredictionReplaysAtMost120Inputs(t *testing.T) {
	if replay := playedFor(127).history.after(0); len(replay) != 120 || replay[0] == nil {
		t.Errorf("%d inputs, from %v", len(replay), replay[0])
	}
}
