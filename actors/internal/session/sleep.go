package session

import (
	"time"

	"github.com/rally/rally/internal/netcode/reliable"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// partialInterval spaces the snapshots that bring the rest of a sleeping match's view.
const partialInterval = 30 * time.Millisecond

// What a link does between ticks that are far apart.

func (c *Connection) knowsSleep() bool { return c.claim.Features.Has(wirev1.Feature_FEATURE_SLEEP) }

func (c *Connection) setAsleep(tick Tick) {
	c.ticks.final = nil
	if tick.Asleep {
		c.ticks.final = tick.View
	}
	if tick.Asleep == c.ticks.asleep {
		return
	}
	c.ticks.asleep = tick.Asleep
	c.conn.LeadHeartbeats(tick.Asleep)
	if c.knowsSleep() {
		c.sendStatus(c.status.Standby)
	}
}

// resendAt is when the view of a sleeping match is next sent, if the client is not known to have it.
func (c *Connection) resendAt() time.Duration {
	switch {
	case c.ticks.final == nil || c.finished || c.encoder.Settled():
		return reliable.Never
	case c.ticks.partial:
		return c.ticks.lastSnapshot + partialInterval
	}
	return c.ticks.lastSnapshot + c.conn.RTO()
}

// keepAliveAt is when a client that would take silence for a dead link is next sent a report.
func (c *Connection) keepAliveAt() time.Duration {
	if c.knowsSleep() || c.finished || !c.ticks.asleep && (!c.ticks.running || c.ticks.period <= reportInterval) {
		return reliable.Never
	}
	return c.ticks.nextReport
}

func (c *Connection) sendBetweenTicks() {
	resend := c.now >= c.resendAt()
	if !resend && c.now < c.keepAliveAt() {
		return
	}
	work := borrow()
	defer work.release()
	c.addReport(work)
	if !resend {
		c.send(work)
		return
	}
	// A client that has the snapshot already drops it, and must still say so.
	work.envelope.Ping = true
	c.sendSnapshot(work, c.ticks.final)
}
