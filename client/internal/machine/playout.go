package machine

import (
	"time"

	"github.com/rally/rally/internal/netcode/quality"
)

const (
	// The view runs at most a tenth faster or slower than time while its delay changes, unless it
	// is off by playoutJump.
	playoutSlew = 10
	playoutJump = 250 * time.Millisecond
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

// playout says which tick to show: the one due at now - delay on the match's timeline.
type playout struct {
	// interval is the time between snapshots on a good link.
	interval time.Duration
	arrival  estimate
	// delay was right at movedAt, and moves towards wanted.
	delay, wanted, movedAt time.Duration
}

// arrived takes a snapshot's arrival time, less its tick's place on the timeline.
func (p *playout) arrived(offset time.Duration, level quality.Level, now time.Duration) {
	first := p.arrival.samples == 0
	p.move(now)
	p.arrival.add(offset)
	p.wanted = p.arrival.mean + time.Duration(byLevel[level].intervals)*p.interval + min(3*p.arrival.spread, maxJitterDelay)
	if first || (p.wanted-p.delay).Abs() > playoutJump {
		p.delay = p.wanted
	}
}

func (p *playout) move(now time.Duration) {
	step := max(now-p.movedAt, 0) / playoutSlew
	p.delay += min(max(p.wanted-p.delay, -step), step)
	p.movedAt = now
}

// ViewTick is the tick to show now. It is past the newest snapshot only briefly, and zero before
// the first.
func (m *Machine) ViewTick(now time.Duration) float64 {
	if m.view.Tick() == 0 {
		return 0
	}
	m.playout.move(now)
	limit := m.clock.timeOf(m.view.Tick()) + byLevel[m.level].extrapolate
	return min(now-m.playout.delay, limit).Seconds() * float64(m.clock.rate)
}
