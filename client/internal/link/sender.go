package link

import (
	"time"

	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// packetBurst is how many packets may leave at once, ahead of the packet rate.
const packetBurst = 24

// sender packs and paces the packets of all of a client's links.
type sender struct {
	network Network
	// spacing is the time between two packets at the packet rate.
	spacing time.Duration
	// paidUntil is when the packets sent so far would have left at the packet rate.
	paidUntil time.Duration
	// envelope is empty between packets. It and buffer are reused, so that a send allocates nothing.
	envelope wirev1.Envelope
	buffer   []byte
}

// send sends what has been put in the envelope, with all that is due on the link.
func (s *sender) send(l *Link, now time.Duration) {
	s.buffer = l.Pack(s.buffer[:0], &s.envelope, now)
	s.paidUntil = max(s.paidUntil, now) + s.spacing
	l.Emit(s.buffer, now, func(packet []byte) { s.network.Send(l.id, packet) })
}

// sendControl sends a control message once.
func (s *sender) sendControl(l *Link, control *wirev1.Control, now time.Duration) {
	s.envelope.Control = control
	s.send(l, now)
}

// pacedAt is the earliest that a link may send for its own sake. Inputs and pings never wait.
func (s *sender) pacedAt() time.Duration { return s.paidUntil - packetBurst*s.spacing }
