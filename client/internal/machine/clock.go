package machine

import (
	"time"

	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

const (
	maxTickRate = 1000
	// baseLead covers the timers of both ends.
	baseLead = 3 * time.Millisecond
	// maxLeadTicks stays inside the 12 ticks ahead for which the server takes inputs.
	maxLeadTicks = 10
	// missTarget is the share of inputs that loss may make late.
	missTarget = 0.002
	// Until the link has settled warmUpPackets, its loss is unknown, and taken to need warmUpTicks.
	warmUpPackets = 150
	warmUpTicks   = 2
	// The clock gains up to 1/hurry of a tick each tick, and gives back 1/relax. Being late loses
	// inputs, while being early costs only a little delay.
	hurry = 5
	relax = 25
	// The clock jumps when it is off by this many ticks.
	jumpLate  = 3
	jumpEarly = 8
	// roughAfter is how long the clock waits for word of its inputs before it steers without.
	roughAfter = 500 * time.Millisecond
)

// clock says when to send the input for each tick: at origin + timeOf(tick).
type clock struct {
	rate   uint32
	period time.Duration
	set    bool
	// origin moves towards wanted a little each tick.
	origin, wanted time.Duration
	// last is the newest tick that has had its input.
	last uint64

	// cutoff is the origin with which inputs would arrive just as their tick runs.
	cutoff estimate
	// measured is the newest input that a report has timed, at measuredAt.
	measured   uint64
	measuredAt time.Duration
}

// timeOf is exact for any tick, where tick*period would drift.
func (c *clock) timeOf(tick uint64) time.Duration {
	rate := uint64(c.rate)
	return time.Duration(tick/rate)*time.Second + time.Duration(tick%rate)*time.Second/time.Duration(rate)
}

// tickAt is the newest tick whose input is due.
func (c *clock) tickAt(now time.Duration) uint64 {
	elapsed := max(now-c.origin, 0)
	return uint64(elapsed/time.Second)*uint64(c.rate) + uint64((elapsed%time.Second)*time.Duration(c.rate)/time.Second)
}

func (c *clock) due() time.Duration { return c.origin + c.timeOf(c.last+1) }

// advance returns the ticks that have come since the last call. Call it only when one is due.
func (c *clock) advance(now time.Duration) (from, to uint64) {
	from = c.last + 1
	c.last = max(c.tickAt(now), from)
	return from, c.last
}

func (c *clock) slew() {
	c.origin += min(max(c.wanted-c.origin, -c.period/hurry), c.period/relax)
}

// steer aims the clock at the smallest lead that the link's jitter and loss allow.
func (m *Machine) steer(report *wirev1.InputReport, now time.Duration) {
	c, rtt := &m.clock, m.current.RTT()
	// A report says how early an input came. Adding the origin that it was sent with gives a
	// sample that does not depend on any steering since, so the loop cannot oscillate.
	if made := m.inputs.find(report.NewestInput); made != nil && report.NewestInput != c.measured {
		c.cutoff.add(made.origin + time.Duration(report.EarlyUs)*time.Microsecond)
		c.measured, c.measuredAt = report.NewestInput, now
	} else if c.measured == 0 || now-c.measuredAt > roughAfter+rtt {
		c.cutoff.add(now - rtt - c.timeOf(report.Tick))
	}
	lead := baseLead + 4*c.cutoff.spread + time.Duration(m.repairTicks())*c.period
	c.wanted = c.cutoff.mean - min(lead, maxLeadTicks*c.period)

	// Without inputs there is nothing to keep smooth.
	if off := c.origin - c.wanted; !m.sendsInputs() || off < -jumpEarly*c.period {
		c.origin, c.set = c.wanted, true
		c.last = c.tickAt(now)
	} else if off > jumpLate*c.period {
		c.origin = c.wanted
	}
}

// repairTicks is how many later packets must also be in time for a lost input to be made good.
func (m *Machine) repairTicks() int {
	c := m.current
	// Copies knows about bursts, but aims at a tenth of the misses that an input can bear.
	ticks := max(c.Copies()-2, 0)
	if counts := c.Counts(); counts.Acked+counts.Lost < warmUpPackets {
		ticks = max(ticks, warmUpTicks)
	}
	needed := 0
	for missed := c.Loss(); missed > missTarget && needed < m.settings.MaxInputs-1; missed *= c.Loss() {
		needed++
	}
	return max(ticks, needed)
}
