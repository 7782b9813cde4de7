package actors

import (
	"sync"
	"time"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim"
	"github.com/rally/rally/internal/sim/view"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// holder is whom a token stands for. A match has at most one channel for each.
type holder struct {
	// seat is game.Spectator for a spectator, whose grant only tells tokens apart.
	seat  game.Seat
	grant uint64
	delay time.Duration
}

// From a channel to its match. All but attach are ignored unless their session holds the seat.

// attach claims the seat for a session. It is answered by attached or dismissed, once committed.
// A newer attach from the same channel replaces one that is still waiting.
type attach struct {
	holder holder
	// connection is where updates go once the claim is granted.
	connection *mailbox
	session    uint64
	// generation comes back in the answer.
	generation uint64
	resume     bool
	// position is the last message that a resuming client has.
	position uint64
	// expired tells that the token is too old to begin a session with.
	expired bool
}

// detach says that the session's link is gone, or that the player quits. Session 0 stands for any.
type detach struct {
	holder  holder
	session uint64
	leave   bool
}

// command is the next reliable message from a client. The match skips numbers that it has had.
type command struct {
	holder  holder
	session uint64
	number  uint64
	kind    wirev1.MessageKind
	tick    uint64
	// payload is the match's to keep.
	payload []byte
}

// played is what one packet brought besides commands. Take one with newPlayed; the match frees it.
type played struct {
	holder  holder
	session uint64
	// position is the last message that the client has acknowledged, or 0.
	position uint64
	round    uint32
	inputs   []playedInput
	// data holds the inputs' bytes, end to end.
	data []byte
}

type playedInput struct {
	tick   uint64
	behind uint8
	size   int
}

var playedPool = sync.Pool{New: func() any { return new(played) }}

func newPlayed(from holder, session uint64) *played {
	p, _ := playedPool.Get().(*played)
	*p = played{holder: from, session: session, inputs: p.inputs[:0], data: p.data[:0]}
	return p
}

// add copies an input.
func (p *played) add(tick uint64, behind uint8, data []byte) {
	p.inputs, p.data = append(p.inputs, playedInput{tick, behind, len(data)}), append(p.data, data...)
}

// measured is a link's figures, sent a few times a second.
type measured struct {
	holder holder
	link   LinkStatus
}

func (*command) quiet()    {}
func (*played) quiet()     {}
func (*measured) quiet()   {}
func (p *played) dropped() { playedPool.Put(p) }
func (*measured) dropped() {}

// From a match to a channel.

// attached answers attach. It holds all that the channel needs, so a channel that crashed is
// whole again after it.
type attached struct {
	// welcome is complete, and the channel's to keep.
	welcome *wirev1.Welcome
	// outbox is numbered from welcome.NextMessage.
	outbox []*sim.Message
	// round is nil until the game has begun.
	round   *wirev1.Round
	standby *wirev1.Route
}

// dismissed closes the channel's link. A session other than 0 limits it to that one's link or
// claim. CLOSE_REASON_UNSPECIFIED makes the client resume, as after its outbox overflowed.
type dismissed struct {
	session uint64
	reason  wirev1.CloseReason
}

// delivery is what the commit of a tick released for one seat.
type delivery struct {
	// position is the last command that has committed.
	position uint64
	// messages are numbered from first. Skip those that came with attached.
	first    uint64
	messages []*sim.Message
	// rideWith is the tick of an update that follows at once, so that one packet can carry both, or 0.
	rideWith uint64
}

// update follows every tick. The next replaces it, so it needs no order and goes straight to the
// connection, which frees it.
type update struct {
	tick uint64
	// now is when the tick began, and due when it should have.
	now, due time.Time
	// view is nil unless a snapshot is due at the full rate.
	view *view.View
	// missed counts the inputs since attach that were not there when their tick ran.
	missed uint64
}

var updatePool = sync.Pool{New: func() any { return new(update) }}

func (u *update) free() {
	u.view = nil
	updatePool.Put(u)
}

// roundBegan is the start (round 1) or a reset. Inputs for earlier rounds are void.
type roundBegan struct{ round *wirev1.Round }

// standbyChanged gives the new standby's address, or nil.
type standbyChanged struct{ standby *wirev1.Route }

// redirected sends the client elsewhere: to a route, or with nil to any endpoint that it knows.
type redirected struct{ to *wirev1.Route }

// finished follows the last delivery. The channel sets LastMessage in a copy of end, and goes on
// sending until the client has everything or the match stops the channel.
type finished struct{ end *wirev1.End }
