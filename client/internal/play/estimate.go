package play

import "time"

const (
	// meanMemory and spreadMemory are the samples that an estimate averages over.
	meanMemory   = 16
	spreadMemory = 32
	// outlierDistance is how far off, beyond four spreads, a sample is taken for a stall rather than jitter.
	outlierDistance = 40 * time.Millisecond
	// shiftAfter is how many outliers in a row, agreeing with each other, show a real change.
	shiftAfter = 4
)

// estimate follows the noisy offset between the local clock and the match's ticks.
type estimate struct {
	// spread is the mean distance of a sample from the mean.
	mean, spread time.Duration
	samples      int
	// The last samples were so many outliers in a row, which lie about outlier. Before them, the
	// spread was spreadBefore.
	outlier, spreadBefore time.Duration
	outliers              int
}

func (e *estimate) add(sample time.Duration) {
	if e.samples == 0 {
		e.mean, e.samples = sample, 1
		return
	}
	limit := 4*e.spread + outlierDistance
	off := sample - e.mean
	if off.Abs() <= limit {
		e.outliers = 0
	} else {
		if e.outliers == 0 || (sample-e.outlier).Abs() > limit/2 {
			e.outlier, e.outliers, e.spreadBefore = sample, 0, e.spread
		}
		e.outliers++
		if e.outliers >= shiftAfter {
			e.mean, e.spread, e.outliers = sample, e.spreadBefore, 0
			return
		}
		off = min(max(off, -limit), limit)
	}
	e.samples = min(e.samples+1, spreadMemory)
	e.mean += off / time.Duration(min(e.samples, meanMemory))
	e.spread += (off.Abs() - e.spread) / time.Duration(e.samples)
}
