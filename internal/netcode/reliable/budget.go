package reliable

import "time"

const (
	// packetOverhead is what IP, UDP, the datagram header and the AEAD tag add to an envelope.
	packetOverhead = 58
	initialRate    = 256 << 10
	// burst is how much unused budget may be saved up.
	burst = 100 * time.Millisecond
	// budgetPeriod is the shortest time over which delay and delivery are judged.
	budgetPeriod = 200 * time.Millisecond
	// pathChangeRounds is how many round trips of raised delay it takes, cuts notwithstanding, to
	// put the rise down to a longer path and not to a queue.
	pathChangeRounds = 4
)

// budget is a token bucket whose rate follows queueing delay. Loss alone never lowers it: on a
// radio link loss says little about load, and is just when repeats are needed.
type budget struct {
	rate, tokens float64
	refilled     time.Duration

	// base is the round-trip time of the path without a queue.
	base   time.Duration
	period period
	rise   rise
	// deliveryRate is the bytes a second that were acknowledged in the last period.
	deliveryRate float64
	// ceiling is the most that the link carried during its last queue, and grown tells that this is over.
	ceiling float64
	grown   bool
	// queueing tells that the period has found a queue so far. No cut follows another before holdUntil,
	// when the first can have shown.
	queueing  bool
	holdUntil time.Duration
}

// period is judged by its lowest sample, which jitter does not raise and a standing queue does.
type period struct {
	began, lowest time.Duration
	// waited is the lowest sample less its packets' own time on the wire.
	waited time.Duration
	// delivered is the bytes whose fate was learnt. Lost ones count, or loss would deepen each cut.
	delivered int
}

// rise is a run of periods whose delay is well above the base. Its zero value is none.
type rise struct {
	began, lowest, highest time.Duration
	rateBefore             float64
}

func newBudget(s *Settings, now time.Duration) budget {
	b := budget{refilled: now, base: Never}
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

// spare reports whether there is room for repeats, which must not hold back a first copy.
func (b *budget) spare() bool { return !b.queueing && b.tokens >= b.capacity()/2 }

func newPeriod(now time.Duration) period { return period{began: now, lowest: Never, waited: Never} }

// observe takes a round-trip sample, and adjusts the rate once a period. The size is that of the
// packet and its answer: on a thin link their own time on the wire would pass for a queue.
func (b *budget) observe(s *Settings, sample time.Duration, size int, now time.Duration) {
	if b.base == Never {
		b.period = newPeriod(now)
	}
	b.base = min(b.base, sample)
	b.period.lowest = min(b.period.lowest, sample)
	b.period.waited = min(b.period.waited, sample-time.Duration(float64(size)/b.rate*float64(time.Second)))
	b.queueing = b.period.waited-b.base >= s.QueueDelay
	if now-b.period.began < budgetPeriod {
		return
	}
	last := b.period
	b.period = newPeriod(now)
	// A period holds few packets of a thin link, so the better of two is the safer measure.
	earlier := b.deliveryRate
	b.deliveryRate = float64(last.delivered) / (now - last.began).Seconds()
	b.followPath(s, last.lowest, now)

	queued := last.waited - b.base
	if queued < s.QueueDelay/2 {
		// On a thin link samples are rare, and a period long.
		periods := min(float64(now-last.began)/float64(budgetPeriod), 3)
		b.setRate(s, b.rate*(1+b.growth()*periods))
		b.grown = true
	} else if queued >= s.QueueDelay && now >= b.holdUntil {
		// The longer the queue, the more of the link is left free to drain it.
		share := min(max(1-queued.Seconds(), 0.5), 0.85)
		carried := max(earlier, b.deliveryRate)
		if b.grown {
			b.ceiling, b.grown = 0, false
		}
		b.ceiling = max(b.ceiling, carried)
		b.setRate(s, share*min(b.rate, carried))
		b.tokens = min(b.tokens, 0)
		b.holdUntil = now + last.lowest + budgetPeriod
	}
}

// growth is slow around the rate at which the link was last full, so that the queue found there is short.
func (b *budget) growth() float64 {
	if b.rate > 0.8*b.ceiling && b.rate < 1.5*b.ceiling {
		return 0.04
	}
	return 0.15
}

// followPath raises the base once a rise in delay has outlasted the cuts that would drain a queue.
func (b *budget) followPath(s *Settings, delay, now time.Duration) {
	switch {
	case delay < b.base+s.QueueDelay/2:
		b.rise = rise{}
	case b.rise == rise{}:
		b.rise = rise{began: now, lowest: delay, highest: delay, rateBefore: b.rate}
	case now-b.rise.began < pathChangeRounds*(delay+budgetPeriod):
		b.rise.lowest, b.rise.highest = min(b.rise.lowest, delay), max(b.rise.highest, delay)
	default:
		b.base = min(b.rise.lowest, delay)
		if max(b.rise.highest, delay) < b.base+s.QueueDelay {
			// The cuts made no difference, so they are undone.
			b.setRate(s, max(b.rate, b.rise.rateBefore))
		}
		b.rise = rise{}
	}
}
