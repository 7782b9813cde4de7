package cluster

import (
	"log/slog"
	"runtime"
	"runtime/metrics"

	"github.com/rally/rally/cluster/internal/replica"
)

const (
	// leakGrowth, in bytes above the live heap's low point, starts a search for a leak.
	leakGrowth = 32 << 20
	// leakSamples, a second apart, make one round of that search.
	leakSamples = 3
	// leakRoundGrowth in a round is what keeps a search going.
	leakRoundGrowth = 3 << 20
)

// leakFinder looks for the match that is filling the node's memory. Running out of memory leaves no
// report, so the match's record must name it beforehand.
//
// Go does not tell whose memory is live, but it does tell what each tick allocates, and a match
// cannot keep more than that. Metering costs microseconds a tick, so it runs only during a search.
type leakFinder struct {
	matches     *matchTable
	replication *replication
	log         *slog.Logger

	// floor is the least live heap since the last search.
	floor uint64
	// samples is 0 between searches. The round began with a live heap of start.
	samples int
	start   uint64
	suspect *hosted
}

func liveHeap() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// unexplained is the live heap, less the checkpoints.
func (f *leakFinder) unexplained() uint64 {
	var checkpoints uint64
	f.replication.do(func(n *replica.Node) { checkpoints = n.HeldBytes() })
	live := liveHeap()
	return live - min(live, checkpoints)
}

// freshlyUnexplained does not wait for the heap to double, which may be too late.
func (f *leakFinder) freshlyUnexplained() uint64 {
	runtime.GC()
	return f.unexplained()
}

// sample is called once a second.
func (f *leakFinder) sample() {
	switch live := f.unexplained(); {
	case f.samples == leakSamples:
		f.endRound()
	case f.samples > 0:
		f.samples++
	case live > f.floor+leakGrowth:
		f.samples, f.start = 1, f.freshlyUnexplained()
		f.meter(true)
	default:
		f.floor = min(f.floor, live)
	}
}

func (f *leakFinder) endRound() {
	live := f.freshlyUnexplained()
	growth := live - min(f.start, live)
	growing := growth >= leakRoundGrowth
	var suspects []*hosted
	for h, allocated := range f.meter(growing) {
		if growing && allocated >= growth*3/4 {
			suspects = append(suspects, h)
		}
	}
	// Of several that could explain it, none is named. The next failover parts them, or does not recur.
	if len(suspects) == 1 {
		f.name(suspects[0], growth)
	} else {
		f.name(nil, 0)
	}
	if len(suspects) > 0 {
		f.samples, f.start = 1, live
		return
	}
	f.samples, f.floor = 0, live
	f.meter(false)
}

// meter turns every match's meter on or off, and returns the bytes that each had counted.
func (f *leakFinder) meter(on bool) map[*hosted]uint64 {
	allocated := map[*hosted]uint64{}
	for _, h := range f.matches.all() {
		if actor := h.actor.Load(); actor != nil {
			allocated[h] = actor.MeterAllocations(on)
		}
	}
	return allocated
}

func (f *leakFinder) name(suspect *hosted, growth uint64) {
	if suspect == f.suspect {
		return
	}
	f.replication.do(func(*replica.Node) {
		if f.suspect != nil {
			f.suspect.owner.SetLeaking(false)
		}
		if suspect != nil {
			suspect.owner.SetLeaking(true)
		}
	})
	f.suspect = suspect
	if suspect != nil {
		f.log.Warn("a match seems to leak memory", "match", suspect.id, "bytes_a_second", growth/leakSamples)
	}
}
