package link

import (
	"fmt"
	"slices"
	"time"

	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/transport"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

const ms = time.Millisecond

func endpoint(name any) token.Endpoint {
	return token.Endpoint{UDP: fmt.Sprint(name), WS: fmt.Sprint("ws://", name)}
}

func udp(name any) Target { return Target{endpoint(name), transport.UDP} }
func ws(name any) Target  { return Target{endpoint(name), transport.WebSocket} }

// network records what it is asked to do. It panics if a link is closed twice.
type network struct {
	dialled []Target
	open    []ID
	sent    []*wirev1.Envelope
}

func (n *network) Dial(id ID, target Target) {
	n.dialled, n.open = append(n.dialled, target), append(n.open, id)
}

func (*network) Trust([][]byte) {}

func (n *network) DialStandby(id ID, target Target, _ uint64) { n.Dial(id, target) }

func (n *network) Send(_ ID, packet []byte) {
	envelope := new(wirev1.Envelope)
	if err := envelope.UnmarshalVT(packet); err != nil {
		panic(err)
	}
	n.sent = append(n.sent, envelope)
}

func (n *network) Close(id ID) {
	i := slices.Index(n.open, id)
	n.open = slices.Delete(n.open, i, i+1)
}

func (n *network) newest() ID { return n.open[len(n.open)-1] }

// rig is a Manager on default settings, against a server that the test speaks for.
type rig struct {
	*Manager
	network
	now time.Duration
	seq uint64
}

func start() *rig {
	r := new(rig)
	r.Manager = NewManager(Config{
		Settings: DefaultSettings(), Endpoints: []token.Endpoint{endpoint("a")}, Network: &r.network,
		Progress: func() *wirev1.Resume { return nil }, Notify: func(Status) {},
	})
	r.Start(0)
	r.Advance(0)
	return r
}

// claim opens the newest dial, and returns a welcome that would answer its claim.
func (r *rig) claim() *wirev1.Welcome {
	r.Opened(r.newest(), r.now)
	hello := r.sent[len(r.sent)-1].Control.Hello
	return &wirev1.Welcome{Session: hello.Session, Generation: hello.Generation, TickRate: 60, NextCommand: 1, NextMessage: 1}
}

// say delivers a control message on a link, as the package's caller would.
func (r *rig) say(id ID, control *wirev1.Control) Arrival {
	r.seq++
	packet, _ := (&wirev1.Envelope{Seq: r.seq, Control: control}).MarshalVT()
	in, ok := r.Receive(id, packet, r.now)
	if !ok {
		return in
	}
	if in.Welcome != nil {
		r.Seat(in, r.now)
	}
	if in.Link == r.Current() {
		r.Heard(in.Envelope, r.now)
	}
	r.ApplyClose(in.Link, control, r.now)
	return in
}

func (r *rig) welcome(w *wirev1.Welcome) Arrival {
	return r.say(r.newest(), &wirev1.Control{Welcome: w})
}

// runUntil goes from deadline to deadline until something holds, or an hour has passed.
func (r *rig) runUntil(holds func() bool) {
	for !holds() && r.Active() && r.now < time.Hour {
		r.now = max(r.now, r.Deadline())
		r.Advance(r.now)
		if r.Current() != nil {
			r.Transmit(Outgoing{}, r.now)
		}
	}
}

func (r *rig) runUntilState(state State) {
	r.runUntil(func() bool { return r.Status().State == state })
}
