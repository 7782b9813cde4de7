package reliable

import (
	"time"

	"github.com/rally/rally/internal/base/ring"
)

// flight is the progress on one link of something that is sent until it is acknowledged.
type flight struct {
	// firstSent is the time of the first of its copies.
	firstSent, lastSent time.Duration
	// lastSeq is the last packet that carried it, or 0 before the first.
	lastSeq uint64
	// copies counts the packets since it was last known to be lost. At 0 it is due.
	copies   uint16
	timeouts uint16
	acked    bool
}

// lose makes it due, unless a later packet may still deliver it.
func (f *flight) lose(seq uint64) {
	if f.lastSeq == seq {
		f.copies = 0
	}
}

// resendAt is when an unacknowledged flight must be sent, or sent again.
func (c *Conn) resendAt(f *flight) time.Duration {
	if f.copies == 0 {
		return 0
	}
	return f.lastSent + c.rtt.timeout(c.settings, int(f.timeouts))
}

// launch records that the packet being built carries f.
func (c *Conn) launch(f *flight, seq uint64, now time.Duration) {
	switch {
	case f.lastSeq == 0:
	case f.copies == 0:
		c.counts.Resends++
	case c.resendAt(f) <= now:
		c.counts.Resends++
		f.timeouts++
		c.timedOut = c.timedOut || int(f.timeouts) >= c.settings.MaxTimeouts
	default:
		c.counts.Repeats++
	}
	f.copies++
	if f.copies == 1 {
		f.firstSent = now
	}
	f.lastSent, f.lastSeq = now, seq
}

// part is a message, or one fragment of it.
type part struct {
	flight
	number   uint64
	fragment uint16
	chosen   bool
}

// partID counts the parts of a link, and may wrap.
type partID uint32

// flights is the stretch of an outbox that is inside the peer's window.
type flights struct {
	// parts starts at the first that is not acknowledged, whose id is first.
	parts ring.Queue[part]
	first partID
	// sizes are those of the messages after position that have been cut into parts, and bytes is
	// their sum. They stay within WindowMessages and WindowBytes, so the peer's Inbox has room.
	sizes    ring.Queue[int]
	position uint64
	bytes    int
}

func (f *flights) reset() {
	*f = flights{first: f.first + partID(f.parts.Len())}
}

func (f *flights) find(id partID) *part {
	if offset := id - f.first; offset < partID(f.parts.Len()) {
		return f.parts.At(int(offset))
	}
	return nil
}

// follow drops what has been acknowledged or released, and takes in what the window now allows.
func (f *flights) follow(outbox *Outbox) {
	for ; f.position < outbox.Position() && f.sizes.Len() > 0; f.position++ {
		f.bytes -= f.sizes.Pop()
	}
	f.position = outbox.Position()
	for f.parts.Len() > 0 && (f.parts.At(0).acked || f.parts.At(0).number <= f.position) {
		f.parts.Discard()
		f.first++
	}
	for f.sizes.Len() < min(outbox.Len(), WindowMessages) {
		message := outbox.Get(f.position + uint64(f.sizes.Len()) + 1)
		size := len(message.Payload)
		if f.bytes+size > WindowBytes {
			return
		}
		f.bytes += size
		f.sizes.Push(size)
		for fragment := range Fragments(size) {
			f.parts.Push(part{number: message.Number, fragment: uint16(fragment)})
		}
	}
}

// openParts brings the flights up to date and returns how many there are.
func (c *Conn) openParts() int {
	if c.outbox == nil {
		return 0
	}
	c.flights.follow(c.outbox)
	return c.flights.parts.Len()
}

// messageDeadline is when a part must next be sent. The first one is exempt from the budget, so
// that the channel moves however much the caller sends of its own.
func (c *Conn) messageDeadline() time.Duration {
	count := c.openParts()
	if count == 0 {
		return Never
	}
	others := c.repeatDeadline()
	for i := 1; i < count && others > 0; i++ {
		if part := c.flights.parts.At(i); !part.acked {
			others = min(others, c.resendAt(&part.flight))
		}
	}
	return min(c.resendAt(&c.flights.parts.At(0).flight), max(others, c.budget.solvent()))
}

// wantedCopies is 1 on a link that is nearly full, where repeats would only build a queue.
func (c *Conn) wantedCopies() uint16 {
	if !c.budget.spare() {
		return 1
	}
	return uint16(c.Copies())
}

// repeatFrom is when a flight may next be repeated. Its first copies follow one another. A burst can
// take them all, so it is repeated again while its acknowledgement is overdue, which is seldom and
// so costs little. After an RTO of that it is left to the time-outs.
func (c *Conn) repeatFrom(f *flight, wanted uint16) time.Duration {
	from, overdue := f.lastSent+repeatSpacing, f.firstSent+c.rtt.smoothed
	switch {
	case f.copies == 0 || f.timeouts > 0 || from >= overdue+c.RTO():
		return Never
	case f.copies < wanted:
		return from
	default:
		return max(from, overdue)
	}
}

// repeatDeadline is when a repeat stops waiting for a packet to ride in.
func (c *Conn) repeatDeadline() time.Duration {
	deadline := Never
	if wanted := c.wantedCopies(); wanted > 1 {
		for i := range c.openParts() {
			if part := c.flights.parts.At(i); !part.acked {
				if from := c.repeatFrom(&part.flight, wanted); from != Never {
					deadline = min(deadline, max(from, c.lastPacked+repeatSpacing)+c.settings.RepeatWait)
				}
			}
		}
	}
	return deadline
}
