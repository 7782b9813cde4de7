package link

import "time"

const (
	// packetOverhead is what IP, UDP, the datagram header and the AEAD tag add to an envelope.
	packetOverhead = 58
	initialRate    = 256 << 10
	// burst is how much unused budget may be saved up.
	burst = 100 * time.Millisecond
	// budgetPeriod is the shortest time over which delay and delivery are judged.
	budgetPeriod = 200 * time.Millisecond
	// futileCuts is how many cuts in a row may fail to lower the delay before it is put down to a
	// longer path and not to a queue.
	futileCuts = 3
)

// budget is a token bucket whose rate follows queueing delay. Loss alone never lowers it: on a
// radio link loss says little about load, and is just when repeats are needed.
type budget struct {
	rate, tokens float64
	refilled     time.Duration

	// base is the round-trip time of the path without a queue.
	base time.Duration
	// The period being judged.
	began     time.Duration
	lowest    time.Duration
	delivered int
	// The run of cuts in progress, if any.
	cuts       int
	delayAtCut time.Duration
	holdUntil  time.Duration
	rateBefore float64
}

func newBudget(s *Settings, now time.Duration) budget {
	b := budget{refilled: now, began: now, base: Never, lowest: Never}
	b.setRate(s, initialRate)
	b.tokens = b.capacity()
	return b
}

func (b *budget) setRate(s *Settings, rate float64) {
	b.rate = min(max(rate, float64(s.MinRate)), float64(s.MaxRate))
}

func (b *budget) capacity() float64 {
	return max(b.rate*burst.Seconds(), MaxEnvelope)
}

func (b *budget) available(now time.Duration) int {
	if now > b.refilled {
		b.tokens = min(b.tokens+b.rate*float64(now-b.refilled)/float64(time.Second), b.capacity())
		b.refilled = now
	}
	return int(b.tokens)
}

// spend may overdraw, by up to a second's worth, since acks and inputs cannot wait.
func (b *budget) spend(bytes int) {
	b.tokens = max(b.tokens-float64(bytes), -b.rate)
}

// solvent is when there will be something to spend.
func (b *budget) solvent() time.Duration {
	if b.tokens >= 1 {
		return 0
	}
	return b.refilled + time.Duration((2-b.tokens)/b.rate*float64(time.Second))
}

func (b *budget) congested() bool { return b.cuts > 0 }

// observe takes a round-trip sample, and adjusts the rate once a period. A period is judged by its
// lowest sample, which jitter does not raise and a standing queue does.
func (b *budget) observe(s *Settings, sample, now time.Duration) {
	b.lowest = min(b.lowest, sample)
	b.base = min(b.base, sample)
	elapsed := now - b.began
	if elapsed < budgetPeriod {
		return
	}
	delay, deliveryRate := b.lowest, float64(b.delivered)/elapsed.Seconds()
	b.began, b.lowest, b.delivered = now, Never, 0

	switch queued := delay - b.base; {
	case queued < s.QueueDelay:
		b.cuts = 0
		if queued < s.QueueDelay/2 {
			b.setRate(s, b.rate*1.15)
		}
	case now < b.holdUntil:
		// The last cut cannot show yet.
	case b.cuts > 0 && delay < b.delayAtCut-s.QueueDelay/4:
		b.cuts, b.delayAtCut = 1, delay // the queue is draining
	case b.cuts >= futileCuts:
		b.base, b.cuts = delay, 0
		b.setRate(s, b.rateBefore)
	default:
		if b.cuts == 0 {
			b.rateBefore = b.rate
		}
		// The longer the queue, the more of the link is left free to drain it.
		b.setRate(s, min(b.rate, deliveryRate)*min(max(1-queued.Seconds(), 0.5), 0.85))
		b.tokens = min(b.tokens, 0)
		b.cuts++
		b.delayAtCut, b.holdUntil = delay, now+delay+budgetPeriod
	}
}
