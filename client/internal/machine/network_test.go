package machine_test

import (
	"slices"
	"time"

	"github.com/rally/rally/client/internal/link"
	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/lab/netsim"
	"github.com/rally/rally/internal/netcode/reliable"
	"github.com/rally/rally/internal/transport"
	"github.com/rally/rally/internal/transport/dial"
	"github.com/rally/rally/internal/transport/handshake"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// What the first byte of a simulated packet says. They stand in for the gateway and its handshake.
const (
	wireEnvelope = iota
	wireOpen
	wireAccept
	wireRedirect
	wireClose
)

// simLink is both ends of one link. To the actors it is a transport.Link.
type simLink struct {
	app    *app
	id     link.ID
	target link.Target
	node   *node
	// standbyID is what its handshake asked for.
	standbyID uint64

	up, down *netsim.Path
	sink     transport.Sink

	opened, closed bool
	repeatAt       time.Duration
}

func (l *simLink) put(up bool, kind byte, payload []byte) {
	l.app.w.mu.Lock()
	defer l.app.w.mu.Unlock()
	p, path := packet{link: l, up: up}, l.down
	if up {
		path = l.up
	}
	if kind == wireEnvelope && !reliable.IsHalf(payload) {
		p.Envelope = new(wirev1.Envelope)
		if err := p.UnmarshalVT(payload); err != nil {
			l.app.w.t.Error(err)
		}
		if up && l.app.rewrite != nil {
			l.app.rewrite(p.Envelope)
			payload, _ = p.MarshalVT()
		}
	}
	if !l.node.dead && (l.app.drop == nil || !l.app.drop(p)) {
		path.Profile = l.app.profile
		switch {
		case l.target.Kind == transport.WebSocket:
			path.Profile.MaxPayload = 0
		case kind == wireOpen && path.Profile.MaxPayload != 0:
			payload = make([]byte, handshake.InitSize-transport.Overhead)
		}
		path.Send(time.Now(), append([]byte{kind}, payload...))
	}
}

func (l *simLink) take(path *netsim.Path) ([]byte, bool) {
	l.app.w.mu.Lock()
	defer l.app.w.mu.Unlock()
	return path.Receive(time.Now())
}

func (l *simLink) Send(envelope []byte)      { l.put(false, wireEnvelope, envelope) }
func (l *simLink) Close()                    { l.put(false, wireClose, nil) }
func (l *simLink) Claims() token.Entitlement { return l.app.entitlement }
func (l *simLink) Kind() transport.Kind      { return l.target.Kind }

func (l *simLink) atServer(data []byte) {
	w := l.app.w
	switch {
	case data[0] == wireOpen && l.standbyID != 0 && l.standbyID != l.node.id:
		l.Close()
	case data[0] == wireOpen && (l.node == w.owner || l.standbyID != 0):
		l.put(false, wireAccept, nil)
	case data[0] == wireOpen:
		l.put(false, wireRedirect, []byte{byte(slices.Index(w.nodes, w.owner))})
	case data[0] == wireClose && l.sink != nil:
		l.sink.Closed()
	case data[0] == wireEnvelope:
		if l.sink == nil {
			l.accept()
		}
		if l.sink == nil {
			l.Close()
		} else {
			l.sink.Receive(time.Now(), data[1:])
		}
	}
}

func (l *simLink) accept() {
	if l.standbyID == 0 {
		l.sink, _ = l.node.Accept(l)
	} else if sink, ok := l.node.standby.Add(l, l.node, time.Now()); ok {
		l.sink = sink
	}
}

func (l *simLink) atClient(data []byte) {
	a, now := l.app, l.app.w.now()
	switch {
	case data[0] == wireAccept && !l.opened:
		l.opened = true
		a.Opened(l.id, now)
	case data[0] == wireRedirect && !l.opened:
		a.Lost(l.id, &transport.RedirectError{To: a.w.nodes[data[1]].endpoint}, now)
	case data[0] == wireClose:
		a.Lost(l.id, dial.ErrClosed, now)
	case data[0] == wireEnvelope:
		a.Receive(l.id, data[1:], now)
	}
}

// carry delivers the packets that have arrived, and repeats handshakes.
func (a *app) carry() {
	for _, l := range slices.Clone(a.links) {
		if !l.opened && !l.closed && a.w.now() >= l.repeatAt {
			l.repeatAt = a.w.now() + 250*ms
			l.put(true, wireOpen, nil)
		}
		for data, ok := l.take(l.up); ok; data, ok = l.take(l.up) {
			l.atServer(data)
		}
		for !a.stalled {
			data, ok := l.take(l.down)
			if !ok {
				break
			}
			l.atClient(data)
		}
	}
	a.links = slices.DeleteFunc(a.links, func(l *simLink) bool {
		l.app.w.mu.Lock()
		defer l.app.w.mu.Unlock()
		_, inFlight := l.up.Next()
		return l.closed && !inFlight
	})
}

// open lists the links that the client has not closed.
func (a *app) open() []*simLink {
	return slices.DeleteFunc(slices.Clone(a.links), func(l *simLink) bool { return l.closed })
}

// playLinks counts the open links that were not dialled as standby links.
func (a *app) playLinks() int {
	return len(slices.DeleteFunc(a.open(), func(l *simLink) bool { return l.standbyID != 0 }))
}

// cut ends the client's links, as a socket error would. The server is not told.
func (a *app) cut() {
	for _, l := range a.open() {
		l.up.Down = true
		a.Lost(l.id, dial.ErrClosed, a.w.now())
	}
}

type network app

func (n *network) Dial(id link.ID, target link.Target) {
	n.dials++
	n.open(id, target, 0)
}

func (*network) Trust([][]byte) {}

func (n *network) DialStandby(id link.ID, target link.Target, standbyID uint64) {
	n.standbyDials++
	n.open(id, target, standbyID)
}

func (n *network) open(id link.ID, target link.Target, standbyID uint64) {
	n.w.seed++
	l := &simLink{app: (*app)(n), id: id, target: target, standbyID: standbyID}
	l.node = n.w.nodes[slices.IndexFunc(n.w.nodes, func(n *node) bool { return n.endpoint.WS == target.Endpoint.WS })]
	l.up, l.down = netsim.NewPaths(n.w.seed, n.profile)
	n.links = append(n.links, l)
}

// find panics if the machine uses a link that it has closed.
func (n *network) find(id link.ID) *simLink {
	return n.links[slices.IndexFunc(n.links, func(l *simLink) bool { return l.id == id && !l.closed })]
}

func (n *network) Send(id link.ID, envelope []byte) {
	n.find(id).put(true, wireEnvelope, envelope)
}

func (n *network) Close(id link.ID) {
	l := n.find(id)
	l.closed = true
	l.put(true, wireClose, nil)
}
