package owner_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rally/rally/actors/internal/owner"
	"github.com/rally/rally/actors/internal/owner/inputs"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// client is one run of an app, with nothing between it and the owner. It outlives links and owners.
type client struct {
	match               *match
	holder              owner.Holder
	session, generation uint64
	// expired is the state of its token, and a deaf client neither takes nor acknowledges messages.
	expired, deaf bool

	// heard has a line for each thing that the client was told since a test last looked.
	heard    []string
	welcome  *wirev1.Welcome
	messages []*sim.Message
	updates  []owner.Update
	// position is the last message that it has. Its commands are sent and committed up to a number.
	position, sent, committed uint64
	// rideWith is that of the last delivery.
	rideWith uint64
}

// app has the token for a player's present seat, and has made no claim.
func (m *match) app(player string) *client {
	m.t.Helper()
	for _, seat := range m.Status().Seats {
		if seat.Grant.PlayerId == player {
			return m.appOf(owner.Holder{Seat: game.Seat(seat.Grant.Seat), Grant: uint64(seat.Grant.Grant)})
		}
	}
	m.t.Fatalf("%s has no seat", player)
	return nil
}

func (m *match) appOf(who owner.Holder) *client {
	m.sessions++
	return &client{match: m, holder: who, session: m.sessions}
}

// viewer has a spectator's token of its own, and has made no claim.
func (m *match) viewer(delay time.Duration) *client {
	return m.appOf(owner.Holder{Seat: game.Spectator, Grant: m.sessions + 1, Delay: delay})
}

// join takes a tick to let a player in, and skips what the client is told in it.
func (m *match) join(player string) *client {
	m.t.Helper()
	c := m.app(player).hello()
	m.tick()
	if c.welcome == nil {
		m.t.Fatalf("%s was not let in, and heard %q", player, c.heard)
	}
	c.heard = nil
	return c
}

func (c *client) hello() *client  { return c.claim(false) }
func (c *client) resume() *client { return c.claim(true) }

func (c *client) claim(resume bool) *client {
	c.generation++
	c.match.channels.open(c)
	c.match.Claim(&owner.Claim{
		Holder: c.holder, Connection: c, Session: c.session, Generation: c.generation,
		Resume: resume, Position: c.position, FirstPending: c.committed + 1, Expired: c.expired,
	})
	return c
}

func (c *client) drop()  { c.detach(false) }
func (c *client) leave() { c.detach(true) }

func (c *client) detach(leave bool) {
	c.match.Detach(owner.Detach{Holder: c.holder, Session: c.session, Leave: leave}, c.match.now)
}

func (c *client) command(texts ...string) {
	for _, text := range texts {
		c.send(owner.Command{Payload: []byte(text)})
	}
}

// send gives a command the next number, unless it has one.
func (c *client) send(command owner.Command) {
	if command.Number == 0 {
		c.sent++
		command.Number = c.sent
	}
	command.Holder, command.Session = c.holder, c.session
	c.match.Command(&command)
}

func (c *client) input(round uint32, list ...inputs.Input) {
	c.match.Played(&owner.Played{Holder: c.holder, Session: c.session, Round: round, Inputs: list})
}

// wantHeard checks all that the client was told since a test last looked.
func (c *client) wantHeard(lines ...string) {
	c.match.t.Helper()
	wantList(c.match.t, "the client heard", c.heard, lines...)
	c.heard = nil
}

func (c *client) hasHeard(line string) bool { return slices.Contains(c.heard, line) }

func (c *client) lastUpdate() (last owner.Update) {
	if len(c.updates) > 0 {
		last = c.updates[len(c.updates)-1]
	}
	return last
}

func (c *client) Update(u owner.Update) { c.updates = append(c.updates, u) }

func (c *client) note(parts ...any) { c.heard = append(c.heard, fmt.Sprint(parts...)) }

func (c *client) hear(notice owner.Notice) {
	switch n := notice.(type) {
	case *owner.Attached:
		c.attached(n)
	case *owner.Delivery:
		if n.Position > c.committed {
			c.committed = n.Position
			c.note("ack ", n.Position)
		}
		c.rideWith = n.RideWith
		c.take(n.First, n.Messages)
	case *owner.Dismissed:
		c.note("closed: ", strings.ToLower(strings.TrimPrefix(n.Reason.String(), "CLOSE_REASON_")))
	case *owner.RoundBegan:
		c.note("round ", n.Round.Round)
	case *owner.StandbyChanged:
		c.note("standby ", n.Standby.GetUdp())
	case *owner.Redirected:
		c.note("redirected")
	case *owner.Finished:
		c.note("end: ", n.End.Reason)
	default:
		c.match.t.Fatalf("the rig does not know %T", n)
	}
}

func (c *client) attached(n *owner.Attached) {
	c.welcome, c.position = n.Welcome, n.Welcome.NextMessage-1
	c.sent, c.committed = n.Welcome.NextCommand-1, n.Welcome.NextCommand-1
	c.note("welcome")
	if n.Welcome.Resync {
		c.note("resync")
	}
	if n.Standby != nil {
		c.note("standby ", n.Standby.Udp)
	}
	c.take(n.Welcome.NextMessage, n.Outbox)
	if n.Last != nil {
		c.Update(*n.Last)
	}
}

// take fails the test on a gap, in whichever test it happens.
func (c *client) take(first uint64, messages []*sim.Message) {
	for i, message := range messages {
		switch number := first + uint64(i); {
		case c.deaf || number <= c.position:
		case number > c.position+1:
			c.match.t.Fatalf("message %d follows %d", number, c.position)
		default:
			c.position, c.messages = number, append(c.messages, message)
			c.note(describe(message))
		}
	}
}

// describe gives an event as it is, and any other message by its kind.
func describe(message *sim.Message) string {
	switch message.Kind {
	case wirev1.MessageKind_MESSAGE_KIND_UNSPECIFIED:
		return string(message.Payload)
	case wirev1.MessageKind_MESSAGE_KIND_REJECTED:
		rejected := new(wirev1.Rejected)
		_ = rejected.UnmarshalVT(message.Payload)
		return fmt.Sprint("rejected ", rejected.Commands)
	case wirev1.MessageKind_MESSAGE_KIND_REPLY:
		reply := new(wirev1.Reply)
		_ = reply.UnmarshalVT(message.Payload)
		return fmt.Sprintf("%s %d: %s", map[bool]string{false: "reply", true: "refused"}[reply.Refused], reply.Command, reply.Payload)
	default:
		return strings.ToLower(strings.TrimPrefix(message.Kind.String(), "MESSAGE_KIND_"))
	}
}

// channels is the owner.Channels that passes each notice to the client that it is for.
type channels struct {
	all []*channel
	// retired lists the holders whose channels the owner has no more use for.
	retired []owner.Holder
}

type channel struct {
	holder    owner.Holder
	bySession map[uint64]*client
	// listener is the client that was welcomed last, or until there is one the last to claim.
	listener *client
	welcomed bool
}

func (cs *channels) find(who owner.Holder) *channel {
	i := slices.IndexFunc(cs.all, func(ch *channel) bool { return ch.holder == who })
	if i < 0 {
		i, cs.all = len(cs.all), append(cs.all, &channel{holder: who, bySession: map[uint64]*client{}})
	}
	return cs.all[i]
}

func (cs *channels) open(c *client) {
	ch := cs.find(c.holder)
	ch.bySession[c.session] = c
	if !ch.welcomed {
		ch.listener = c
	}
}

func (cs *channels) Tell(who owner.Holder, notice owner.Notice) {
	ch := cs.find(who)
	to := ch.listener
	switch n := notice.(type) {
	case *owner.Attached:
		to = ch.bySession[n.Welcome.Session]
		ch.listener, ch.welcomed = to, true
	case *owner.Dismissed:
		if n.Session != owner.AnySession {
			to = ch.bySession[n.Session]
		}
		ch.welcomed = ch.welcomed && to != ch.listener
	}
	if to != nil {
		to.hear(notice)
	}
}

func (cs *channels) TellAll(notice owner.Notice) {
	for _, ch := range cs.all {
		cs.Tell(ch.holder, notice)
	}
}

func (cs *channels) Retire(who owner.Holder) { cs.retired = append(cs.retired, who) }

// acknowledge has each client that was let in confirm its messages.
func (cs *channels) acknowledge() {
	for _, ch := range cs.all {
		if c := ch.listener; ch.welcomed {
			c.match.Played(&owner.Played{Holder: c.holder, Session: c.session, Position: c.position})
		}
	}
}
