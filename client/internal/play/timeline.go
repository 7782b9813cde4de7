package play

import "time"

// timeline converts between a match's ticks and the time since its tick 0.
type timeline struct {
	rate   uint32
	period time.Duration
}

func newTimeline(tickRate uint32) timeline {
	return timeline{rate: tickRate, period: time.Second / time.Duration(tickRate)}
}

// timeOf is exact for any tick, where tick*period would drift.
func (t timeline) timeOf(tick uint64) time.Duration {
	rate := uint64(t.rate)
	return time.Duration(tick/rate)*time.Second + time.Duration(tick%rate)*time.Second/time.Duration(rate)
}

// tickAt is the newest tick that has begun.
func (t timeline) tickAt(elapsed time.Duration) uint64 {
	elapsed = max(elapsed, 0)
	return uint64(elapsed/time.Second)*uint64(t.rate) + uint64((elapsed%time.Second)*time.Duration(t.rate)/time.Second)
}
