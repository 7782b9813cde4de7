package machine

import "time"

const (
	// meanMemory and spreadMemory are the samples that an estimate averages over.
	meanMemory   = 16
	spreadMemory = 32
	// outlier is how far off, beyond four spreads, a sample is taken for a stall rather than jitter.
	outlier = 40 * time.Millisecond
	// shiftAfter is how many outliers in a row, agreeing with each other, show a real change.
	shiftAfter = 4
)

// estimate follows the noisy offset between the local clock and the match's ticks.
type estimate struct {
	// spread is the mean distance of a sample from the mean.
	mean, spread time.Duration
	samples      int
	// A run of strays lies about stray, and began when the spread was calm.
	stray, calm time.Duration
	strays      int
}

func (e *estimate) add(sample time.Duration) {
	if e.samples == 0 {
		e.mean, e.samples = sample, 1
		return
	}
	limit := 4*e.spread + outlier
	off := sample - e.mean
	if off.Abs() <= limit {
		e.strays = 0
	} else {
		if e.strays == 0 || (sample-e.stray).Abs() > limit/2 {
			e.stray, e.strays, e.calm = sample, 0, e.spread
		}
		if e.strays++; e.strays >= shiftAfter {
			e.mean, e.spread, e.strays = sample, e.calm, 0
			return
		}
		off = min(max(off, -limit), limit)
	}
	e.samples = min(e.samples+1, spreadMemory)
	e.mean += off / time.Duration(min(e.samples, meanMemory))
	e.spread += (off.Abs() - e.spread) / time.Duration(e.samples)
}
