package reliable

import (
	"slices"
	"time"

	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

type pendingControl struct {
	flight
	id      uint32
	control *wirev1.Control
}

// SendControl sends a control message until it is acknowledged, or another with the same parts
// replaces it, which the pieces of a schema do not. It must fit an envelope by itself.
func (c *Conn) SendControl(control *wirev1.Control) {
	c.controls = slices.DeleteFunc(c.controls, func(pending pendingControl) bool {
		return control.Schema == nil && pending.control.Schema == nil && partsOf(pending.control) == partsOf(control)
	})
	c.lastControl++
	c.controls = append(c.controls, pendingControl{id: c.lastControl, control: control})
}

// ControlPending reports whether any control message awaits its acknowledgement.
func (c *Conn) ControlPending() bool { return len(c.controls) > 0 }

func partsOf(c *wirev1.Control) [10]bool {
	return [...]bool{
		c.Hello != nil, c.Resume != nil, c.Welcome != nil, c.Resumed != nil, c.Start != nil,
		c.Reset_ != nil, c.Status != nil, c.End != nil, c.Redirect != nil, c.Close != nil,
	}
}

func (c *Conn) controlAcked(id uint32) {
	c.controls = slices.DeleteFunc(c.controls, func(pending pendingControl) bool { return pending.id == id })
}

func (c *Conn) controlDeadline() time.Duration {
	deadline := Never
	for i := range c.controls {
		deadline = min(deadline, c.resendAt(&c.controls[i].flight))
	}
	return deadline
}

// packControl adds the first control message that is due, if it fits, and returns the room left.
func (c *Conn) packControl(envelope *wirev1.Envelope, packet *sentPacket, room int, now time.Duration) int {
	for i := range c.controls {
		pending := &c.controls[i]
		if c.resendAt(&pending.flight) > now {
			continue
		}
		size := fieldSize(pending.control.SizeVT())
		if size > MaxEnvelope-maxHeader {
			// It can never leave, and would stay due for ever.
			c.timedOut = true
		}
		if size > room {
			break
		}
		c.launch(&pending.flight, envelope.Seq, now)
		envelope.Control, packet.control = pending.control, pending.id
		return room - size
	}
	return room
}
