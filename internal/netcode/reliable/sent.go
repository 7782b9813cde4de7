package reliable

import (
	"time"

	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// maxSent bounds the packets whose fate is awaited. Past it the oldest is forgotten, and what it
// carried is left to the time-out.
const maxSent = 1024

// sentPacket is a packet whose fate is not settled, or that waits behind one.
type sentPacket struct {
	at      time.Duration
	parts   []partID
	control uint32
	// size is what it took of the budget, and width the length of its envelope or, if it was cut, of a half.
	size, width uint16
	// struck tells that it has counted as a strike.
	acked, struck bool
}

func (c *Conn) oldestSent() uint64 { return c.nextSeq - uint64(c.sent.Len()) }

func (c *Conn) recordSent(now time.Duration) *sentPacket {
	if c.sent.Len() == maxSent {
		c.sent.Discard()
	}
	c.nextSeq++
	packet := c.sent.Extend()
	*packet = sentPacket{at: now, parts: packet.parts[:0]}
	return packet
}

// settle applies an envelope's acknowledgements, and takes the gaps that are old enough for losses.
func (c *Conn) settle(envelope *wirev1.Envelope, now time.Duration) {
	ack, oldest := envelope.Ack, c.oldestSent()
	if ack < oldest {
		return
	}
	newest := c.sent.At(int(ack - oldest))
	if !newest.acked {
		// A coarse clock at either end can make the delay seem longer than the round trip.
		sample := max(now-newest.at-time.Duration(envelope.AckDelayUs)*time.Microsecond, 0)
		c.rtt.add(sample)
		c.budget.observe(c.settings, sample, int(newest.size)+payloadSize(envelope), now)
	}
	for seq := max(oldest, ack-min(ack, ackBits)); seq <= ack; seq++ {
		if packet := c.sent.At(int(seq - oldest)); !packet.acked && acknowledges(ack, envelope.AckBits, seq) {
			c.acked(packet, now)
		}
	}

	// Any packet sent before this had time to arrive before the envelope left, even if overtaken.
	overdue := max(newest.at, now-c.rtt.latest) - c.rtt.reordering()
	for seq := oldest; seq <= ack; seq++ {
		packet := c.sent.At(0)
		switch {
		case packet.acked:
			c.counts.Acked++
			c.loss.add(false)
		case ack-seq > ackBits:
			// The bits cannot tell, and an outage says little about the link after it.
			c.lost(packet, seq)
		case packet.at <= overdue:
			c.counts.Lost++
			c.budget.period.delivered += int(packet.size)
			c.weighLoss(packet, now)
			c.loss.add(true)
			c.lost(packet, seq)
		default:
			return
		}
		c.sent.Discard()
	}
}

// payloadSize is near enough to an envelope's size, and cheaper to find.
func payloadSize(envelope *wirev1.Envelope) int {
	size := len(envelope.Snapshot.GetBody())
	for _, message := range envelope.Messages {
		size += len(message.Payload)
	}
	return size
}

func (c *Conn) acked(packet *sentPacket, now time.Duration) {
	packet.acked = true
	c.lastAcked = now
	c.width.arrived(packet.width)
	c.blockage.arrived = max(c.blockage.arrived, packet.width)
	c.budget.period.delivered += int(packet.size)
	for _, id := range packet.parts {
		if part := c.flights.find(id); part != nil {
			part.acked = true
		}
	}
	if packet.control != 0 {
		c.controlAcked(packet.control)
	}
}

func (c *Conn) lost(packet *sentPacket, seq uint64) {
	c.width.strike(packet)
	for _, id := range packet.parts {
		if part := c.flights.find(id); part != nil {
			part.lose(seq)
		}
	}
	for i := range c.controls {
		c.controls[i].lose(seq)
	}
}
