package session

import (
	"time"

	"github.com/rally/rally/internal/netcode/quality"
	"github.com/rally/rally/internal/netcode/reliable"
	"github.com/rally/rally/internal/netcode/snapshot"
	"github.com/rally/rally/internal/telemetry"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// tickGrace is how long a deadline may wait for a tick that is late.
const tickGrace = 250 * time.Millisecond

// ConnectionPort is what a Connection acts on.
type ConnectionPort interface {
	// Send copies an envelope to the client.
	Send(envelope []byte)
	// Claim goes to the seat's channel, again with each repeat until Admit or Close.
	Claim(Claim)
	// Offer goes to the channel. If that keeps the batch, it answers through Kept.
	Offer(Batch)
	// Played goes to the match. It is valid only during the call.
	Played(*Played)
	// Measured gives the link's figures twice a second, and when its level has changed.
	Measured(reading quality.Reading, level quality.Level, changed bool)
	// Directions may be nil. It is the same pointer until they change.
	Directions() *wirev1.Directions
	// Ended tells the channel, once, that the link is of no more use to it.
	Ended(leave bool)
}

type state uint8

const (
	// seatless is a link that has made no claim, or awaits the answer.
	seatless state = iota
	seated
	// closing is a link that only repeats its close or redirect.
	closing
	closed
)

// Connection is the server's end of one link. After any of its methods, call Flush unless more is
// about to follow, and again at Deadline. Once Done holds, close the link.
type Connection struct {
	port     ConnectionPort
	settings *Settings
	metrics  *telemetry.Metrics
	conn     *reliable.Conn

	state state
	// now never goes back, though packets and ticks are stamped by different goroutines.
	now time.Duration
	// limit is when a link that is not seated is given up.
	limit        time.Duration
	tokenExpires time.Duration
	// nextPacket is when the rate limit's bucket will be full.
	nextPacket time.Duration
	claim      Claim
	// early is the commands that came with the resume.
	early *Batch

	// From here on, set by Admit.
	welcome  *wirev1.Welcome
	outbox   reliable.Outbox
	round    *wirev1.Round
	status   *wirev1.Status
	finished bool
	// directionsAt is when to see whether the directions have changed.
	directionsAt time.Duration

	inputs  inputTracker
	ticks   tickTracker
	encoder snapshot.Encoder
	meter   quality.Meter
	samples uint32
	resends uint64
}

// NewConnection starts a link whose token is good for a hello until tokenExpires.
func NewConnection(port ConnectionPort, settings *Settings, metrics *telemetry.Metrics, tokenExpires, now time.Duration) *Connection {
	return &Connection{
		port: port, settings: settings, metrics: metrics, conn: reliable.NewConn(&settings.Link, now),
		now: now, limit: now + settings.ClaimTimeout, tokenExpires: tokenExpires, nextPacket: now,
	}
}

func (c *Connection) advance(now time.Duration) { c.now = max(c.now, now) }

// Flush sends what is due, and ends a link that has run out of time.
func (c *Connection) Flush(now time.Duration) {
	c.advance(now)
	if c.state == closed {
		return
	}
	if c.state == seated {
		c.sendBetweenTicks()
		c.refreshDirections()
	}
	if c.state != seatless && c.conn.Due(c.now) {
		work := borrow()
		defer work.release()
		for ok := true; ok; ok = c.conn.Due(c.now) {
			c.send(work)
		}
	}
	if c.conn.Blocked() {
		c.metrics.Drops.Inc(dropNarrowPath)
	}
	expired := c.state != seated && c.now >= c.limit
	if expired || c.conn.Dead(c.now) || c.state == closing && !c.conn.ControlPending() {
		c.end(closed, false)
	}
}

func (c *Connection) send(work *scratch) {
	c.conn.Emit(c.conn.Pack(work.packet[:0], &work.envelope, c.now), c.now, c.port.Send)
}

// Deadline is when Flush must next be called, if nothing happens before.
func (c *Connection) Deadline() time.Duration {
	switch c.state {
	case seatless:
		return c.limit
	case closing:
		return min(c.limit, c.conn.Deadline())
	case seated:
		// What can wait for the next tick needs no timer of its own.
		deadline, nextTick := c.conn.Deadline(), c.ticks.due+c.ticks.period
		if c.ticks.running && deadline >= nextTick {
			deadline = max(deadline, nextTick+tickGrace)
		}
		return min(deadline, c.resendAt(), c.keepAliveAt())
	default:
		return reliable.Never
	}
}

// Done reports whether the link is over.
func (c *Connection) Done() bool { return c.state == closed }

// Close ends the link, and tells the client why.
func (c *Connection) Close(reason wirev1.CloseReason, now time.Duration) {
	if c.state < closing && reason > wirev1.CloseReason_CLOSE_REASON_SUPERSEDED && !c.finished {
		c.metrics.Refusals.Inc(reasonName(reason))
	}
	c.closeWith(&wirev1.Control{Close: &wirev1.Close{Reason: reason}}, now)
}

// Redirect ends the link, and sends the client to a route, or with nil to any that it knows.
func (c *Connection) Redirect(to *wirev1.Route, now time.Duration) {
	c.closeWith(&wirev1.Control{Redirect: &wirev1.Redirect{To: to}}, now)
}

func (c *Connection) closeWith(control *wirev1.Control, now time.Duration) {
	if c.state >= closing {
		return
	}
	if c.state == seated {
		// Messages that waited for a tick get their chance.
		c.Flush(now)
	}
	c.advance(now)
	c.end(closing, false)
	c.limit = c.now + c.settings.Linger
	c.conn.SendControl(control)
}

// Lost ends a link that the transport reports gone.
func (c *Connection) Lost() { c.end(closed, false) }

func (c *Connection) end(next state, leave bool) {
	if c.state < closing {
		c.conn.Attach(nil)
		c.outbox, c.encoder, c.early = reliable.Outbox{}, snapshot.Encoder{}, nil
		c.ticks.final = nil
		c.countResends()
		c.port.Ended(leave)
	}
	c.state = max(c.state, next)
}
