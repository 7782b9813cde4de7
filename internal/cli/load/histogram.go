package load

import (
	"fmt"
	"math"
	"sync/atomic"
	"time"
)

// Quantiles sums up durations, in milliseconds.
type Quantiles struct {
	P50 float64 `json:"p50"`
	P99 float64 `json:"p99"`
	Max float64 `json:"max"`
}

func (q Quantiles) String() string {
	return fmt.Sprintf("p50 %.1f ms, p99 %.1f ms, max %.1f ms", q.P50, q.P99, q.Max)
}

// A histogram has steps of 0.1 ms up to a second, and of 10 ms for the next hundred.
const (
	fineStep   = 100 * time.Microsecond
	coarseStep = 10 * time.Millisecond
	steps      = 10_000
)

// histogram takes any number of durations in fixed memory, from any goroutine.
type histogram struct {
	buckets [2 * steps]atomic.Uint64
	longest atomic.Int64
}

func (h *histogram) add(d time.Duration) {
	bucket := max(d, 0) / fineStep
	if bucket >= steps {
		bucket = min(steps+(d-steps*fineStep)/coarseStep, 2*steps-1)
	}
	h.buckets[bucket].Add(1)
	for longest := h.longest.Load(); int64(d) > longest && !h.longest.CompareAndSwap(longest, int64(d)); {
		longest = h.longest.Load()
	}
}

func (h *histogram) count() (total uint64) {
	for i := range h.buckets {
		total += h.buckets[i].Load()
	}
	return total
}

func (h *histogram) quantiles() Quantiles {
	return Quantiles{P50: millis(h.quantile(0.5)), P99: millis(h.quantile(0.99)), Max: millis(h.quantile(1))}
}

// quantile rounds up to the end of a bucket, so that it never flatters.
func (h *histogram) quantile(q float64) time.Duration {
	longest := time.Duration(h.longest.Load())
	wanted, seen := uint64(math.Ceil(q*float64(h.count()))), uint64(0)
	for i := range 2*steps - 1 {
		seen += h.buckets[i].Load()
		if seen >= wanted {
			return min(time.Duration(min(i+1, steps))*fineStep+time.Duration(max(i+1-steps, 0))*coarseStep, longest)
		}
	}
	return longest
}

func millis(d time.Duration) float64 { return float64(d.Round(10*time.Microsecond)) / 1e6 }
