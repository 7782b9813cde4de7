package standby_test

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/telemetry"
	"github.com/rally/rally/internal/transport"
	"github.com/rally/rally/internal/transport/standby"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// node is the acceptor. It runs the match "m" once it has an epoch.
type node struct {
	*standby.Links
	metrics telemetry.Metrics
	epoch   uint64
}

func newNode(limit int) *node {
	n := new(node)
	n.Links = standby.NewLinks(limit, func() {}, &n.metrics)
	return n
}

func (n *node) Epoch(string) uint64 { return n.epoch }

func (n *node) Accept(link transport.Link) (transport.Sink, bool) {
	return &link.(*client).actor, n.epoch != 0
}

func (n *node) count() int { return int(n.metrics.StandbyLinks.Value()) }

type actor struct{ heard []string }

func (a *actor) Receive(_ time.Time, envelope []byte) { a.heard = append(a.heard, string(envelope)) }
func (a *actor) Closed()                              { a.heard = append(a.heard, "closed") }

// client is a link, with what it was sent: the epoch of each notice, or 0 for an empty envelope.
type client struct {
	claims token.Entitlement
	sink   transport.Sink
	actor  actor
	closed bool

	mu   sync.Mutex
	sent []uint64
}

func (c *client) Send(packet []byte) {
	var envelope wirev1.Envelope
	if err := envelope.UnmarshalVT(packet); err != nil {
		panic(err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sent = append(c.sent, envelope.GetControl().GetTakeover().GetEpoch())
}

func (c *client) told(epochs ...uint64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Equal(c.sent, epochs)
}

func (c *client) Close()                    { c.closed = true }
func (c *client) Claims() token.Entitlement { return c.claims }
func (*client) Kind() transport.Kind        { return transport.UDP }
func (c *client) say(envelope string)       { c.sink.Receive(time.Now(), []byte(envelope)) }

func (n *node) open(claims token.Entitlement) *client {
	c := &client{claims: claims}
	sink, ok := n.Add(c, n, time.Now())
	c.sink, c.closed = sink, !ok
	return c
}

func seat(number int) token.Entitlement {
	return token.Entitlement{MatchID: "m", Seat: number, Grant: 1}
}

func TestTheNoticeIsRepeatedUntilALinkIsClaimedOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(10)
		quick, deaf, other := n.open(seat(0)), n.open(seat(1)), n.open(token.Entitlement{MatchID: "other"})
		quick.say("")
		n.epoch = 2
		n.Announce("m", 2)
		quick.say("claim")
		quick.say("")
		quick.say("input")
		time.Sleep(time.Hour)
		if !quick.told(0, 2) || !deaf.told(2, 2, 2, 2, 2, 2, 2) || !other.told() {
			t.Errorf("told %v, %v and %v", quick.sent, deaf.sent, other.sent)
		}
		n.Sweep(time.Now(), func(string) bool { return false })
		quick.sink.Closed()
		if !slices.Equal(quick.actor.heard, []string{"claim", "input", "closed"}) || quick.closed {
			t.Errorf("the actor heard %q; closed by the sweep: %v", quick.actor.heard, quick.closed)
		}
	})
}

func TestALinkThatBeginsAfterTheTakeoverIsToldOfIt(t *testing.T) {
	n := newNode(10)
	n.epoch = 3
	late := n.open(seat(0))
	late.say("")
	if !late.told(3) {
		t.Errorf("told %v", late.sent)
	}
}

func TestAClaimBeforeTheTakeoverClosesTheLink(t *testing.T) {
	n := newNode(10)
	early := n.open(seat(0))
	early.say("claim")
	if !early.closed || len(early.actor.heard) > 0 || n.count() != 0 {
		t.Errorf("closed: %v; the actor heard %q; %d links", early.closed, early.actor.heard, n.count())
	}
}

func TestALinkIsClosedAfter30SecondsOfSilenceOrWithItsMatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(10)
		silent, kept, ended := n.open(seat(0)), n.open(seat(1)), n.open(token.Entitlement{MatchID: "ended"})
		live := func(id string) bool { return id != "ended" }
		time.Sleep(29 * time.Second)
		kept.say("")
		n.Sweep(time.Now(), live)
		if silent.closed || !ended.closed {
			t.Errorf("after 29 s, closed: %v and %v", silent.closed, ended.closed)
		}
		time.Sleep(time.Second)
		n.Sweep(time.Now(), live)
		if !silent.closed || kept.closed || n.count() != 1 {
			t.Errorf("after 30 s, closed: %v and %v, and %d links", silent.closed, kept.closed, n.count())
		}
	})
}

func TestAHolderWithTooManyLinksLosesItsOldest(t *testing.T) {
	for share, claims := range map[int]token.Entitlement{2: seat(0), 1024: {MatchID: "m", Spectator: true}} {
		n := newNode(2000)
		// The seat's next player is another holder.
		successor := n.open(token.Entitlement{MatchID: "m", Grant: 2})
		var links []*client
		for i := range share + 3 {
			claims.Expires = time.Unix(int64(i), 0)
			links = append(links, n.open(claims))
		}
		if firstOpen := slices.IndexFunc(links, func(c *client) bool { return !c.closed }); firstOpen != 3 || n.count() != share+1 || successor.closed {
			t.Errorf("with a share of %d: %d were closed, and %d are left", share, firstOpen, n.count())
		}
	}
}

func TestAFullNodeTakesNoMoreUntilALinkEnds(t *testing.T) {
	n := newNode(2)
	first, second, third := n.open(seat(0)), n.open(seat(1)), n.open(seat(2))
	first.sink.Closed()
	if fourth := n.open(seat(3)); second.closed || !third.closed || fourth.closed || n.count() != 2 {
		t.Errorf("closed: %v, %v, %v; %d links", second.closed, third.closed, fourth.closed, n.count())
	}
}
