package play

import (
	"time"

	"github.com/rally/rally/internal/netcode/quality"
)

const (
	// The view runs at most a tenth faster or slower than time while its delay changes, unless it
	// is off by playoutStep.
	playoutSlew = 10
	playoutStep = 250 * time.Millisecond
	// maxJitterDelay bounds the part of the buffer that jitter asks for.
	maxJitterDelay = 200 * time.Millisecond
)

// byLevel gives the buffer, in snapshot intervals, and how far to extrapolate when it runs dry.
// Fair buffers more. From Poor down, a buffer to match would be too long, so guessing takes over.
var byLevel = [...]struct {
	intervals   int
	extrapolate time.Duration
}{
	quality.Good: {1, 100 * time.Millisecond},
	quality.Fair: {3, 100 * time.Millisecond},
	quality.Poor: {3, 250 * time.Millisecond},
	quality.Bad:  {3, 250 * time.Millisecond},
}

// playout says which tick to show: the one due at now - delay on the match's timeline. It lasts
// for one epoch.
type playout struct {
	timeline
	// interval is the time between snapshots on a good link.
	interval time.Duration
	arrival  estimate
	// delay was right at movedAt, and moves towards wanted.
	delay, wanted, movedAt time.Duration
}

// arrived is for each snapshot that is applied.
func (p *playout) arrived(tick uint64, level quality.Level, now time.Duration) {
	first := p.arrival.samples == 0
	p.move(now)
	p.arrival.add(now - p.timeOf(tick))
	p.wanted = p.arrival.mean + time.Duration(byLevel[level].intervals)*p.interval + min(3*p.arrival.spread, maxJitterDelay)
	if first || (p.wanted-p.delay).Abs() > playoutStep {
		p.delay = p.wanted
	}
}

func (p *playout) move(now time.Duration) {
	step := max(now-p.movedAt, 0) / playoutSlew
	p.delay += min(max(p.wanted-p.delay, -step), step)
	p.movedAt = now
}

// viewTick is the tick to show now, given the newest that has arrived.
func (p *playout) viewTick(newest uint64, level quality.Level, now time.Duration) float64 {
	p.move(now)
	limit := p.timeOf(newest) + byLevel[level].extrapolate
	return min(now-p.delay, limit).Seconds() * float64(p.rate)
}
