package owner

import "time"

// pacer says when the next tick is due. It counts periods from an anchor, so neither a late tick
// nor the rounding of a period moves the ticks that follow.
type pacer struct {
	// rate is the ticks a second.
	rate int
	// catchUp is the longest stall whose ticks are made up for.
	catchUp time.Duration

	// The next tick is due this many periods after anchor. 0 <= periods < rate: whole seconds move
	// the anchor, which is exact.
	anchor  time.Duration
	periods int
}

// start makes the next tick due at a time, whatever was due before. So a match never jumps ahead
// to make up for a pause.
func (p *pacer) start(at time.Duration) { p.anchor, p.periods = at, 0 }

func (p *pacer) due() time.Duration { return p.dueAfter(0) }

// dueAfter is when the tick is due that follows the next by some periods.
func (p *pacer) dueAfter(periods int) time.Duration {
	periods += p.periods
	return p.anchor + time.Duration(periods/p.rate)*time.Second + time.Duration(periods%p.rate)*time.Second/time.Duration(p.rate)
}

func (p *pacer) advance(periods int) {
	p.periods += periods
	if p.periods >= p.rate {
		p.anchor += time.Duration(p.periods/p.rate) * time.Second
		p.periods %= p.rate
	}
}

// skipStall gives up the periods that lie further back than catchUp, and counts them.
func (p *pacer) skipStall(now time.Duration) int {
	skipped := p.periodsIn(now - p.due() - p.catchUp)
	p.advance(skipped)
	return skipped
}

// skipPast gives up every period that is due.
func (p *pacer) skipPast(now time.Duration) { p.advance(p.periodsIn(now-p.due()) + 1) }

func (p *pacer) periodsIn(d time.Duration) int {
	if d <= 0 {
		return 0
	}
	return int(d/time.Second)*p.rate + int(d%time.Second*time.Duration(p.rate)/time.Second)
}
