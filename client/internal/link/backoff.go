package link

import (
	"math"
	"math/rand/v2"
	"time"
)

// backoffGrowth is gentle, so that a new owner is found soon after it has taken over.
const backoffGrowth = 1.4

// backoff is the pause between attempts. Its jitter spreads out the clients of a node that died.
type backoff struct {
	first, longest time.Duration
	random         *rand.Rand
}

func (b backoff) after(attempts int) time.Duration {
	pause := min(float64(b.first)*math.Pow(backoffGrowth, float64(attempts)), float64(b.longest))
	return time.Duration(pause * (0.6 + 0.4*b.random.Float64()))
}
