package machine

import (
	"math"
	"time"
)

const (
	maxPatience      = 2 * time.Second
	patienceHalfLife = 5 * time.Second
	// timerSlack is how late a healthy machine's timers may run.
	timerSlack = 20 * time.Millisecond
	// stallFactor allows for the next stall being longer than the last.
	stallFactor = 3
)

// patience is extra time that a link is given, after signs that silence comes from load and not
// from loss. Without it, clients answer an overload with handshakes, which prolong it.
type patience struct{ extra, raised time.Duration }

func (p *patience) at(now time.Duration) time.Duration {
	if p.extra == 0 {
		return 0
	}
	extra := time.Duration(float64(p.extra) * math.Exp2(-float64(now-p.raised)/float64(patienceHalfLife)))
	if extra < time.Millisecond {
		p.extra = 0
	}
	return extra
}

func (p *patience) raise(extra, now time.Duration) {
	p.extra, p.raised = min(max(p.at(now), extra), maxPatience), now
}

// Woke is Advance for a timer that was set to due. A client that was itself held up gets to read
// its socket before it blames the link.
func (m *Machine) Woke(due, now time.Duration) {
	if late := now - due - timerSlack; late > 0 {
		m.patience.raise(stallFactor*late, now)
		if w := &m.watch; m.status.State == Connected {
			grace := now + min(late, m.settings.Silence)
			w.silentAt, w.unansweredAt = max(w.silentAt, grace), max(w.unansweredAt, grace)
		}
	}
	m.Advance(now)
}
