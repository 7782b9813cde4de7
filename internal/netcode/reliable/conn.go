package reliable

import (
	"errors"
	"time"

	"github.com/rally/rally/internal/base/ring"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// Why Receive dropped an envelope.
var (
	ErrRepeat = errors.New("repeated or stale packet")
	ErrBadAck = errors.New("acknowledgement of a packet that was never sent")
)

// ackEvery makes an acknowledgement leave before the packets that it is for outrun the ack bits.
const ackEvery = ackBits / 2

// Conn is one end of one link.
//
// For each envelope that arrives, call Receive, deal with its contents, and call Keep unless a
// message in it could not be kept. Call Pack, and then Emit, whenever there is something of the caller's own to
// send, and for as long as Due holds. Come back at Deadline.
type Conn struct {
	settings *Settings
	outbox   *Outbox

	// received holds the packets that were kept. Nothing else is acknowledged.
	received  received
	highestAt time.Duration
	unacked   int
	ackDue    time.Duration
	position  uint64

	// nextSeq only rises, so a resend travels in a new packet and no RTT sample is ambiguous.
	nextSeq uint64
	// sent holds the packets just before nextSeq, back to the oldest whose fate is not settled.
	sent       ring.Queue[sentPacket]
	heard      time.Duration
	lastAcked  time.Duration
	lastPing   time.Duration
	lastPacked time.Duration

	flights     flights
	controls    []pendingControl
	lastControl uint32
	timedOut    bool
	// scratch holds the messages of the envelope being packed.
	scratch []*wirev1.Message

	rtt    rtt
	loss   loss
	budget budget
	counts Counts

	width    width
	blockage blockage
	// halves are those that wait for their other half, oldest first.
	halves [][]byte

	// leads is what LeadHeartbeats was last given.
	leads bool
}

// Counts are totals since the link began.
type Counts struct {
	// Received is the packets kept, and Gaps those skipped and still missing.
	Received, Gaps uint64
	// Acked and Lost are the fates of packets sent.
	Acked, Lost uint64
	// Resends follow a gap or a time-out. Repeats are sent ahead of need.
	Resends, Repeats uint64
}

// NewConn starts a link. It shares settings, and sends no messages before Attach.
func NewConn(settings *Settings, now time.Duration) *Conn {
	return &Conn{
		settings: settings, nextSeq: 1, ackDue: Never,
		heard: now, lastAcked: now, lastPing: now,
		budget: newBudget(settings, now), blockage: blockage{began: now},
	}
}

// Attach makes the link send all that the outbox holds, and will hold, and release it as the peer's
// position moves. Nil stops that. Pushing to the outbox may bring Deadline forward.
func (c *Conn) Attach(outbox *Outbox) {
	c.outbox = outbox
	c.flights.reset()
}

// SetPosition sets the channel position that envelopes carry from now on.
func (c *Conn) SetPosition(position uint64, now time.Duration) {
	if position > c.position {
		c.position = position
		c.ackDue = min(c.ackDue, now+c.settings.AckDelay)
	}
}

// Receive takes the acknowledgements and the position from an authenticated envelope. After an
// error nothing has changed, and the envelope must be dropped.
func (c *Conn) Receive(envelope *wirev1.Envelope, now time.Duration) error {
	switch {
	case !c.received.isNew(envelope.Seq):
		return ErrRepeat
	case envelope.Ack >= c.nextSeq:
		return ErrBadAck
	}
	c.heard = now
	c.settle(envelope, now)
	if c.outbox != nil {
		c.outbox.Release(envelope.Position)
	}
	return nil
}

// WantsAck reports whether an envelope must be acknowledged promptly.
func WantsAck(envelope *wirev1.Envelope) bool {
	return len(envelope.Messages) > 0 || envelope.Control != nil || envelope.Ping
}

// Keep acknowledges an envelope that Receive took at the given time.
func (c *Conn) Keep(seq uint64, wantsAck bool, at time.Duration) {
	if !c.received.isNew(seq) {
		return
	}
	if seq > c.received.highest {
		c.highestAt = at
	}
	c.received.add(seq)
	c.counts.Received++
	c.unacked++
	if c.unacked >= ackEvery {
		c.ackDue = min(c.ackDue, at)
	} else if wantsAck {
		c.ackDue = min(c.ackDue, at+c.settings.AckDelay)
	}
}

// Due reports whether the link itself needs a packet to leave now.
func (c *Conn) Due(now time.Duration) bool {
	return c.sendDeadline() <= now && !c.Dead(now)
}

// Eager reports whether an acknowledgement or a repeat is waiting for a packet to ride in. A caller
// with a tick should then send on that tick, which spares a timer and a packet between ticks.
func (c *Conn) Eager(now time.Duration) bool {
	return c.ackDue != Never || c.repeatDeadline() <= now+c.settings.RepeatWait
}

// Deadline is when Due or Dead will next hold, if nothing happens before.
func (c *Conn) Deadline() time.Duration {
	return min(c.sendDeadline(), c.silenceDeadline())
}

// Dead reports whether the peer has been silent too long, a message has timed out too often, or the link is Blocked.
func (c *Conn) Dead(now time.Duration) bool {
	return c.timedOut || now >= c.silenceDeadline()
}

func (c *Conn) silenceDeadline() time.Duration {
	if c.timedOut {
		return 0
	}
	return c.heard + time.Duration(c.settings.MissedHeartbeats)*c.settings.Heartbeat
}

func (c *Conn) sendDeadline() time.Duration {
	return min(c.ackDue, c.pingDeadline(), c.controlDeadline(), c.messageDeadline())
}

// pingDeadline is the heartbeat. It comes sooner while all messages sent have arrived and only the
// peer's position is awaited, since the packet that told of it may have been lost.
func (c *Conn) pingDeadline() time.Duration {
	rto := c.RTO()
	heartbeat := c.settings.Heartbeat
	due := c.lastAcked + heartbeat
	if c.outbox != nil && c.outbox.Len() > 0 && c.flights.parts.Len() == 0 {
		due = c.lastAcked + rto
	} else if c.leads {
		// Four of these are just under a heartbeat, which leaves time for a round trip.
		due = (due - heartbeat/20).Truncate(heartbeat * 9 / 40)
	}
	return max(due, c.lastPing+rto)
}

// LeadHeartbeats has this end ping a little early, at moments that all links on its clock share. Its peers
// then only answer, and a server with many idle links wakes up for a few batches and not for each packet.
func (c *Conn) LeadHeartbeats(leads bool) { c.leads = leads }

// Expecting reports whether the peer owes this end a packet.
func (c *Conn) Expecting() bool {
	return c.lastPing > c.lastAcked || c.outbox != nil && c.outbox.Len() > 0
}

// Heard is when the last envelope came, or the link began.
func (c *Conn) Heard() time.Duration { return c.heard }

// RTT is the smoothed round-trip time, or 0 before the first sample.
func (c *Conn) RTT() time.Duration { return c.rtt.smoothed }

// RTO is the retransmission time-out, before back-off.
func (c *Conn) RTO() time.Duration { return c.rtt.timeout(c.settings, 0) }

// Jitter is the mean difference between one round trip and the next.
func (c *Conn) Jitter() time.Duration { return c.rtt.jitter }

// Loss is the share of recently sent packets that were lost.
func (c *Conn) Loss() float64 { return c.loss.rate }

// Copies is how many packets in a row should carry something for it to arrive: 1 on a clean link.
func (c *Conn) Copies() int { return c.loss.copies(c.settings) }

// Allowance is how many bytes the budget has for traffic that can be left out. It may be negative.
func (c *Conn) Allowance(now time.Duration) int { return c.budget.available(now) }

// Counts returns the link's totals.
func (c *Conn) Counts() Counts {
	counts := c.counts
	counts.Gaps = c.received.highest - counts.Received
	return counts
}
