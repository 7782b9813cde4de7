package link

import (
	"math"
	"time"
)

const (
	maxMargin      = 2 * time.Second
	marginHalfLife = 5 * time.Second
)

// margin lengthens timeouts, after signs that silence comes from load and not from loss. Without
// it, clients answer an overload with handshakes, which prolong it. The zero value adds nothing.
type margin struct {
	// extra was right at raisedAt, and has decayed since. It is at most maxMargin.
	extra, raisedAt time.Duration
}

func (m *margin) at(now time.Duration) time.Duration {
	if m.extra == 0 {
		return 0
	}
	extra := time.Duration(float64(m.extra) * math.Exp2(-float64(now-m.raisedAt)/float64(marginHalfLife)))
	if extra < time.Millisecond {
		m.extra = 0
	}
	return extra
}

// raise makes the margin at least extra.
func (m *margin) raise(extra, now time.Duration) {
	m.extra, m.raisedAt = min(max(m.at(now), extra), maxMargin), now
}
