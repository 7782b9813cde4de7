package reliable

import (
	"testing"
	"time"

	"github.com/rally/rally/internal/lab/netsim"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

const ms = time.Millisecond

// end is a Conn with its channel, which hands over messages as they come.
type end struct {
	*Conn
	t         testing.TB
	out       Outbox
	in        Inbox
	delivered []Message
	controls  []*wirev1.Control
}

func newEnd(t testing.TB) *end {
	settings := DefaultSettings()
	e := &end{Conn: NewConn(&settings, 0), t: t}
	e.Attach(&e.out)
	return e
}

func (e *end) push(payload []byte) {
	e.t.Helper()
	if _, err := e.out.Push(Message{Payload: payload}); err != nil {
		e.t.Fatal(err)
	}
}

func (e *end) pack(now time.Duration) []byte {
	packet := e.Pack(nil, new(wirev1.Envelope), now)
	if len(packet) > MaxEnvelope {
		e.t.Fatalf("packed %d bytes", len(packet))
	}
	return packet
}

func (e *end) flush(now time.Duration) (packets [][]byte) {
	for e.Due(now) {
		packets = append(packets, e.pack(now))
		if len(packets) > 2000 {
			e.t.Fatal("the link is due for ever")
		}
	}
	return packets
}

func (e *end) take(packet []byte, now time.Duration) {
	envelope := decode(e.t, packet)
	if e.Receive(envelope, now) != nil {
		return
	}
	if envelope.Control != nil {
		e.controls = append(e.controls, envelope.Control)
	}
	if err := e.in.Accept(envelope.Messages); err != nil {
		e.t.Fatalf("refused what a Conn sent: %v", err)
	}
	e.Keep(envelope.Seq, WantsAck(envelope), now)
	for message, ok := e.in.Pop(); ok; message, ok = e.in.Pop() {
		e.delivered = append(e.delivered, message)
		e.in.Commit(message.Number)
		e.SetPosition(message.Number, now)
	}
}

func decode(t testing.TB, packet []byte) *wirev1.Envelope {
	t.Helper()
	envelope, err := new(Decoder).Decode(packet)
	if err != nil {
		t.Fatal(err)
	}
	return envelope
}

// network joins two ends, and advances a millisecond at a time.
type network struct {
	a, b     *end
	up, down *netsim.Path
	now      time.Duration
}

func newNetwork(t testing.TB, profile netsim.Profile) *network {
	n := &network{a: newEnd(t), b: newEnd(t)}
	n.up, n.down = netsim.NewPaths(1, profile)
	return n
}

func (n *network) time() time.Time { return time.Unix(0, 0).Add(n.now) }

// run calls tick, if set, 60 times a second.
func (n *network) run(length time.Duration, tick func()) {
	for stop := n.now + length; n.now < stop; n.now += ms {
		for packet, ok := n.up.Receive(n.time()); ok; packet, ok = n.up.Receive(n.time()) {
			n.b.take(packet, n.now)
		}
		for packet, ok := n.down.Receive(n.time()); ok; packet, ok = n.down.Receive(n.time()) {
			n.a.take(packet, n.now)
		}
		if tick != nil && n.now*60%time.Second < 60*ms {
			tick()
		}
		for _, packet := range n.a.flush(n.now) {
			n.up.Send(n.time(), packet)
		}
		for _, packet := range n.b.flush(n.now) {
			n.down.Send(n.time(), packet)
		}
	}
}

func (n *network) chat() {
	n.a.push(make([]byte, 64))
	n.b.push(make([]byte, 64))
}
