package telemetry

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"
)

// Counter only rises. On a hot path, add once for a whole batch.
type Counter struct {
	n atomic.Uint64
	// sum, in any instrument, is nil unless this is one game's part of another.
	sum *Counter
}

// Inc adds one.
func (c *Counter) Inc() { c.Add(1) }

// Add adds n, which must not be negative.
func (c *Counter) Add(n int) {
	for ; c != nil && n > 0; c = c.sum {
		c.n.Add(uint64(n))
	}
}

// Value is the count so far.
func (c *Counter) Value() uint64 { return c.n.Load() }

// Gauge rises and falls.
type Gauge struct {
	n   atomic.Int64
	sum *Gauge
}

// Add moves the gauge by delta.
func (g *Gauge) Add(delta int) {
	for ; g != nil; g = g.sum {
		g.n.Add(int64(delta))
	}
}

// Set replaces the value.
func (g *Gauge) Set(value int) { g.sum.Add(value - int(g.n.Swap(int64(value)))) }

// Value is the current value.
func (g *Gauge) Value() int64 { return g.n.Load() }

// maxLabels bounds a Labelled. Further labels are counted as "other".
const maxLabels = 64

// Labelled counts rare events by a label from a small fixed set, never by an id. It takes a lock.
type Labelled struct {
	mu     sync.Mutex
	counts map[string]uint64
	sum    *Labelled
}

// Inc adds one under the label.
func (l *Labelled) Inc(label string) { l.Add(label, 1) }

// Add adds n under the label.
func (l *Labelled) Add(label string, n uint64) {
	if l.sum != nil {
		l.sum.Add(label, n)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.counts == nil {
		l.counts = make(map[string]uint64)
	}
	if _, known := l.counts[label]; !known && len(l.counts) >= maxLabels {
		label = "other"
	}
	l.counts[label] += n
}

// Values copies the counts.
func (l *Labelled) Values() map[string]uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.counts)
}

// Distribution is a copy of a histogram. Counts has one more element than Bounds, for the overflow.
type Distribution struct {
	Bounds []float64
	Counts []uint64
	Sum    float64
}

// Count is the number of observations.
func (d Distribution) Count() (total uint64) {
	for _, n := range d.Counts {
		total += n
	}
	return total
}

// Since is what was observed after an earlier copy of the same histogram.
func (d Distribution) Since(earlier Distribution) Distribution {
	recent := Distribution{Bounds: d.Bounds, Counts: append([]uint64(nil), d.Counts...), Sum: d.Sum - earlier.Sum}
	for i, n := range earlier.Counts {
		recent.Counts[i] -= n
	}
	return recent
}

// Quantile estimates the value below which the fraction q of the observations lie. It is 0 if there are none.
func (d Distribution) Quantile(q float64) float64 {
	rank, lower := q*float64(d.Count()), 0.0
	for i, upper := range d.Bounds {
		n := float64(d.Counts[i])
		if rank <= n {
			return lower + (upper-lower)*rank/max(n, 1)
		}
		rank, lower = rank-n, upper
	}
	return lower
}

const (
	us = time.Microsecond
	ms = time.Millisecond
)

// durationBounds are closest where the limits lie: within a tick, and around a player's RTT.
var durationBounds = [...]time.Duration{
	50 * us, 250 * us, 500 * us, ms, 2 * ms, 4 * ms, 8 * ms, 16 * ms, 33 * ms, 66 * ms, 100 * ms, 150 * ms,
	250 * ms, 500 * ms, time.Second, 2 * time.Second, 5 * time.Second, 15 * time.Second, time.Minute, 5 * time.Minute,
}

// Durations is a histogram of times. An observation costs two atomic additions.
type Durations struct {
	counts [len(durationBounds) + 1]atomic.Uint64
	micros atomic.Uint64
	sum    *Durations
}

// Observe records d. A negative time counts as zero.
func (h *Durations) Observe(d time.Duration) {
	i := 0
	for i < len(durationBounds) && d > durationBounds[i] {
		i++
	}
	for ; h != nil; h = h.sum {
		h.counts[i].Add(1)
		h.micros.Add(uint64(max(d+us/2, 0) / us))
	}
}

// Distribution copies the histogram, in seconds.
func (h *Durations) Distribution() Distribution {
	bounds := make([]float64, len(durationBounds))
	for i, bound := range durationBounds {
		bounds[i] = bound.Seconds()
	}
	return Distribution{Bounds: bounds, Counts: load(h.counts[:]), Sum: float64(h.micros.Load()) / 1e6}
}

var ratioBounds = [...]float64{0.001, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 1}

// Ratios is a histogram of fractions from 0 to 1.
type Ratios struct {
	counts     [len(ratioBounds) + 1]atomic.Uint64
	millionths atomic.Uint64
}

// Observe records a fraction.
func (h *Ratios) Observe(ratio float64) {
	i := 0
	for i < len(ratioBounds) && ratio > ratioBounds[i] {
		i++
	}
	h.counts[i].Add(1)
	if ratio > 0 {
		h.millionths.Add(uint64(ratio * 1e6))
	}
}

// Distribution copies the histogram.
func (h *Ratios) Distribution() Distribution {
	bounds := ratioBounds
	return Distribution{Bounds: bounds[:], Counts: load(h.counts[:]), Sum: float64(h.millionths.Load()) / 1e6}
}

func load(counts []atomic.Uint64) []uint64 {
	copied := make([]uint64, len(counts))
	for i := range counts {
		copied[i] = counts[i].Load()
	}
	return copied
}
