package actors

import (
	"runtime/metrics"
	"sync/atomic"
)

// meter counts the bytes that the process allocates during one match's ticks. Other goroutines add
// to the count, so it is an upper bound on what the match can have kept.
type meter struct {
	on    atomic.Bool
	bytes atomic.Uint64
}

// MeterAllocations returns the bytes that the match's ticks have allocated since the last call, and
// says whether to go on counting. Counting costs some microseconds a tick.
func (m *Match) MeterAllocations(on bool) uint64 {
	m.meter.on.Store(on)
	return m.meter.bytes.Swap(0)
}

// countSince takes an earlier value of allocated.
func (m *meter) countSince(before uint64) { m.bytes.Add(allocated() - before) }

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
