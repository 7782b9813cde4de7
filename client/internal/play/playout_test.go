package play

import (
	"math"
	"testing"
	"time"

	"github.com/rally/rally/internal/netcode/quality"
)

func TestTheViewRunsPastTheNewestSnapshotFor100Or250ms(t *testing.T) {
	for level, want := range []time.Duration{100 * ms, 100 * ms, 250 * ms, 250 * ms} {
		p := playout{timeline: newTimeline(1000)}
		p.arrived(1, quality.Level(level), ms)
		if past := p.viewTick(1, quality.Level(level), time.Minute) - 1; math.Round(past) != float64(want/ms) {
			t.Errorf("%v: %.0f ms", quality.Level(level), past)
		}
	}
}

func TestTheBufferChangesAtATenthOfTheSpeedOfTime(t *testing.T) {
	p := playout{timeline: newTimeline(50), interval: 40 * ms}
	p.arrived(0, quality.Good, 0)
	p.arrived(0, quality.Fair, 0)
	p.move(100 * ms)
	if p.delay != 50*ms || p.wanted != 120*ms {
		t.Errorf("a buffer of %v, on its way to %v", p.delay, p.wanted)
	}
}

func TestJitterAddsAtMost200msToTheBuffer(t *testing.T) {
	p := playout{timeline: newTimeline(50), arrival: estimate{samples: 32, spread: time.Second}}
	p.arrived(0, quality.Good, 0)
	if p.wanted != 200*ms {
		t.Errorf("a buffer of %v", p.wanted)
	}
}
