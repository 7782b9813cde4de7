package play

import (
	"time"

	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

const (
	// baseLead covers the timers of both ends.
	baseLead = 3 * time.Millisecond
	// maxLeadTicks stays inside the 12 ticks ahead for which the server takes inputs.
	maxLeadTicks = 10
	// Each tick, the clock gains up to 1/fastSlew of a tick or gives back 1/slowSlew. Being late
	// loses inputs, while being early costs only a little delay.
	fastSlew = 5
	slowSlew = 25
	// The clock steps when it is off by this many ticks.
	stepLate  = 3
	stepEarly = 8
	// Each report of misses that the timed inputs do not explain adds cautionStep to the lead. It wears off
	// so slowly that such misses settle at one in 8 s.
	cautionStep  = 4 * time.Millisecond
	maxCaution   = 20 * time.Millisecond
	cautionFades = 2000
	// measureTimeout is how long the clock waits for word of its inputs before it steers without.
	measureTimeout = 500 * time.Millisecond
)

// clock says when to send the input for each tick: at origin + timeOf(tick). It lasts for one epoch.
type clock struct {
	timeline
	// set is false until the first step, and origin means nothing before.
	set bool
	// origin moves towards wanted a little each tick.
	origin, wanted time.Duration
	// last is the newest tick that has had its input. Only setLast writes it, so that next is
	// timeOf(last+1): the deadline is asked for after every call to the client.
	last uint64
	next time.Duration

	// cutoff is the origin with which inputs would arrive just as their tick runs.
	cutoff estimate
	// measured is the newest input that a report has timed, at measuredAt.
	measured   uint64
	measuredAt time.Duration
	// caution is lead for delays that cutoff cannot see. Reports come with snapshots, so they never time
	// an input that is always held up between two, as by a long frame.
	caution time.Duration
}

// deadline is when the next tick's input is due.
func (c *clock) deadline() time.Duration { return c.origin + c.next }

func (c *clock) setLast(tick uint64) { c.last, c.next = tick, c.timeOf(tick+1) }

// advance returns the ticks that have come since the last call. Call it only from the deadline on.
func (c *clock) advance(now time.Duration) (from, to uint64) {
	from = c.last + 1
	c.setLast(max(c.tickAt(now-c.origin), from))
	return from, c.last
}

func (c *clock) slew() {
	c.origin += min(max(c.wanted-c.origin, -c.period/fastSlew), c.period/slowSlew)
	c.caution = max(c.caution-c.period/cautionFades, 0)
}

func (c *clock) missedUnseen() { c.caution = min(c.caution+cautionStep, maxCaution) }

// measure takes a report, and the input that it times, if that is still known.
func (c *clock) measure(report *wirev1.InputReport, timed *input, rtt, now time.Duration) {
	// A report says how early an input came. Adding the origin that it was sent with gives a
	// sample that does not depend on any steering since, so the loop cannot oscillate.
	if timed != nil && report.NewestInput != c.measured {
		c.cutoff.add(timed.origin + time.Duration(report.EarlyUs)*time.Microsecond)
		c.measured, c.measuredAt = report.NewestInput, now
	} else if c.measured == 0 || now-c.measuredAt > measureTimeout+rtt {
		c.cutoff.add(now - rtt - c.timeOf(report.Tick))
	}
}

// steer aims at the smallest lead that covers the measured jitter, and so many ticks for loss.
// Without smooth it steps there at once.
func (c *clock) steer(repairTicks int, smooth bool, now time.Duration) {
	lead := baseLead + 4*c.cutoff.spread + max(time.Duration(repairTicks)*c.period, c.caution)
	c.wanted = c.cutoff.mean - min(lead, maxLeadTicks*c.period)
	if off := c.origin - c.wanted; !smooth || off < -stepEarly*c.period {
		c.origin, c.set = c.wanted, true
		c.setLast(c.tickAt(now - c.origin))
	} else if off > stepLate*c.period {
		c.origin = c.wanted
	}
}
