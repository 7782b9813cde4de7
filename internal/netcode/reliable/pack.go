package reliable

import (
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

const (
	// maxHeader is the most that the fields which Pack sets on every envelope can take.
	maxHeader = 48
	// maxPartsPerPacket bounds the scratch space that a link keeps.
	maxPartsPerPacket = 64
	// repeatSpacing keeps copies out of packets that leave together, and would be lost together.
	repeatSpacing = 4 * time.Millisecond
)

// Pack appends the next packet to dst. The envelope holds what the caller has to send, if anything,
// within MaxEnvelope less 48 bytes. Pack adds the header and as much as fits of what is due, and
// leaves the envelope empty for the next call.
func (c *Conn) Pack(dst []byte, envelope *wirev1.Envelope, now time.Duration) []byte {
	c.stamp(envelope, now)
	packet := c.recordSent(now)
	size := envelope.SizeVT()
	room := MaxEnvelope - size
	if envelope.Control == nil {
		room = c.packControl(envelope, packet, room, now)
	}
	c.budget.available(now)
	c.packMessages(envelope, packet, room, now)
	if packet.control != 0 || len(packet.parts) > 0 {
		size = envelope.SizeVT()
	}
	packet.size, packet.width = uint16(size+packetOverhead), uint16(size)
	c.budget.spend(int(packet.size))
	c.lastPacked = now

	dst = slices.Grow(dst, size)[:len(dst)+size]
	// The generated code has no way to fail on these messages.
	_, _ = envelope.MarshalToSizedBufferVT(dst[len(dst)-size:])
	for _, message := range envelope.Messages {
		message.Payload = nil
	}
	*envelope = wirev1.Envelope{}
	return dst
}

func (c *Conn) stamp(envelope *wirev1.Envelope, now time.Duration) {
	envelope.Seq, envelope.Position = c.nextSeq, c.position
	envelope.Ack, envelope.AckBits = c.received.ack()
	if envelope.Ack != 0 {
		envelope.AckDelayUs = uint32(min(max((now-c.highestAt).Microseconds(), 0), math.MaxUint32))
	}
	// An answer that asks for one back leaves the next heartbeat something to acknowledge, which is what
	// puts off the peer's own.
	regainsLead := c.leads && c.ackDue != Never
	c.ackDue, c.unacked = Never, 0
	if regainsLead || c.pingDeadline() <= now {
		envelope.Ping, c.lastPing = true, now
	}
}

// packMessages fills the room with the parts that are due, then with repeats, oldest first.
func (c *Conn) packMessages(envelope *wirev1.Envelope, packet *sentPacket, room int, now time.Duration) {
	count := c.openParts()
	if count == 0 {
		return
	}
	solvent, chosen := c.budget.tokens >= 1, 0
	choose := func(wanted func(index int, part *part) bool) {
		for i := 0; i < count && chosen < maxPartsPerPacket; i++ {
			part := c.flights.parts.At(i)
			if part.acked || part.chosen || !wanted(i, part) {
				continue
			}
			size := fieldSize(c.describe(part, 0).SizeVT())
			if size > room {
				return
			}
			room -= size
			part.chosen = true
			chosen++
		}
	}
	choose(func(index int, part *part) bool {
		return (solvent || index == 0) && c.resendAt(&part.flight) <= now
	})
	if copies := c.wantedCopies(); copies > 1 {
		choose(func(_ int, part *part) bool { return c.repeatFrom(&part.flight, copies) <= now })
	}

	var previous uint64
	for i := 0; len(packet.parts) < chosen; i++ {
		part := c.flights.parts.At(i)
		if !part.chosen {
			continue
		}
		part.chosen = false
		message := c.describe(part, len(packet.parts))
		if previous != 0 && part.number == previous+1 {
			message.Number = 0
		}
		previous = part.number
		c.launch(&part.flight, envelope.Seq, now)
		packet.parts = append(packet.parts, c.flights.first+partID(i))
	}
	envelope.Messages = c.scratch[:chosen]
}

// describe writes a part's wire form into a slot of the scratch space.
func (c *Conn) describe(part *part, slot int) *wirev1.Message {
	if slot == len(c.scratch) {
		c.scratch = append(c.scratch, new(wirev1.Message))
	}
	message, wire := c.outbox.Get(part.number), c.scratch[slot]
	wire.Number, wire.Kind, wire.Tick = message.Number, message.Kind, message.Tick
	wire.Payload = Fragment(message.Payload, int(part.fragment))
	wire.Fragment, wire.Fragments = uint32(part.fragment), 0
	if len(message.Payload) > FragmentSize {
		wire.Fragments = uint32(Fragments(len(message.Payload)))
	}
	return wire
}

// fieldSize is what a nested message of this size takes in an envelope.
func fieldSize(size int) int { return 1 + protowire.SizeBytes(size) }
