package machine

import (
	"time"

	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// packetBurst is how many packets may leave at once, ahead of the packet rate.
const packetBurst = 24

// sender is the scratch space and the pacing of outgoing packets.
type sender struct {
	envelope wirev1.Envelope
	buffer   []byte
	// paidUntil is when the packets sent so far would have left at the packet rate.
	paidUntil time.Duration
}

// transmit sends the tick's inputs if they are due, and whatever the link needs.
func (m *Machine) transmit(now time.Duration) {
	ticked, c := m.tick(now), m.current
	if c == nil {
		return
	}
	e := &m.sender.envelope
	if ticked {
		e.Inputs = m.inputs.newest(min(m.settings.MinInputs+c.Copies()-1, m.settings.MaxInputs), max(m.round, 1))
	}
	if w := &m.watch; now >= w.nudgeAt {
		e.Ping, w.nudgeAt = true, now+nudgeInterval
		if m.status.State != Connected {
			w.nudgeAt = now + m.settings.ClaimInterval
		}
	}
	for e.Inputs != nil || e.Ping || (now >= m.pacedAt() && c.Due(now)) {
		e.SnapshotAck, e.WantFullSnapshot = c.applied, c.wantFull
		m.pack(c, now)
		if m.watch.unansweredAt == never {
			m.watch.unansweredAt = now + unansweredFor + c.RTO() + m.patience.at(now)
		}
	}
}

func (m *Machine) pack(c *connection, now time.Duration) {
	s := &m.sender
	s.buffer = c.Pack(s.buffer[:0], &s.envelope, now)
	s.paidUntil = max(s.paidUntil, now) + m.packetSpacing()
	m.network.Send(c.id, s.buffer)
}

func (m *Machine) packetSpacing() time.Duration {
	return time.Second / time.Duration(m.settings.PacketRate)
}

// pacedAt is the earliest that the link may send for its own sake. Inputs never wait.
func (m *Machine) pacedAt() time.Duration { return m.sender.paidUntil - packetBurst*m.packetSpacing() }

func (m *Machine) sendDeadline() time.Duration {
	deadline := never
	if m.sendsInputs() {
		deadline = m.clock.due()
	}
	if m.current != nil {
		deadline = min(deadline, m.watch.nudgeAt, max(m.current.Deadline(), m.pacedAt()))
	}
	return deadline
}

func (m *Machine) farewell(reason wirev1.CloseReason, copies int, now time.Duration) {
	if m.current == nil {
		return
	}
	for range copies {
		m.sender.envelope.Control = &wirev1.Control{Close: &wirev1.Close{Reason: reason}}
		m.pack(m.current, now)
	}
}
