package reliable

import "time"

// rtt estimates the round-trip time as RFC 6298 does, and jitter as RFC 3550 does.
type rtt struct {
	smoothed, variation time.Duration
	latest, jitter      time.Duration
	sampled             bool
}

func (r *rtt) add(sample time.Duration) {
	if !r.sampled {
		*r = rtt{smoothed: sample, variation: sample / 2, latest: sample, sampled: true}
		return
	}
	r.variation += ((r.smoothed - sample).Abs() - r.variation) / 4
	r.smoothed += (sample - r.smoothed) / 8
	r.jitter += ((r.latest - sample).Abs() - r.jitter) / 16
	r.latest = sample
}

// timeout is the RTO, doubled for each earlier time-out.
func (r *rtt) timeout(s *Settings, earlier int) time.Duration {
	const maxDoublings = 16 // keeps the shift from overflowing
	rto := min(max(r.smoothed+4*r.variation, s.MinRTO), s.MaxRTO)
	return min(rto<<min(earlier, maxDoublings), s.MaxRTO)
}

// reordering is how much later than a packet its successor must have left before a gap means loss.
func (r *rtt) reordering() time.Duration {
	return max(r.smoothed/8, 2*r.jitter, 2*time.Millisecond)
}
