package owner

import (
	"time"

	"github.com/rally/rally/actors/internal/owner/inputs"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim"
	"github.com/rally/rally/internal/sim/schema"
	"github.com/rally/rally/internal/sim/view"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// Holder is whom a token stands for. A match has at most one channel for each.
type Holder struct {
	// Seat is game.Spectator for a spectator, whose Grant only tells tokens apart.
	Seat  game.Seat
	Grant uint64
	// Delay is how far a spectator is kept behind the match.
	Delay time.Duration
}

// Spectator tells that the holder has no seat.
func (h Holder) Spectator() bool { return h.Seat == game.Spectator }

// AnySession stands for whichever session a holder has. No client may use it.
const AnySession = 0

// From clients. All but a Claim are ignored unless their session holds the seat.

// Claim is a client's request for its seat on a link. It is answered by Attached or Dismissed. A
// newer claim for the same seat replaces one that is still waiting.
type Claim struct {
	Holder Holder
	// Connection is where updates go once the claim is granted.
	Connection Connection
	Session    uint64
	// Generation comes back in the answer.
	Generation uint64
	Resume     bool
	// Position is the last message that a resuming client has, and FirstPending the first of its
	// commands that it does not know to have committed.
	Position, FirstPending uint64
	// Expired tells that the token is too old to begin a session with.
	Expired bool
}

// Detach says that a session's link is gone, or that its player quits.
type Detach struct {
	Holder  Holder
	Session uint64
	Leave   bool
}

// Command is the next reliable message from a client. The owner skips numbers that it has had.
type Command struct {
	Holder  Holder
	Session uint64
	Number  uint64
	Kind    wirev1.MessageKind
	// Tick is the earliest that is to run it.
	Tick    uint64
	Payload []byte
}

// Played is what one packet brought besides commands.
type Played struct {
	Holder  Holder
	Session uint64
	// Position is the last message that the client has acknowledged, or 0.
	Position uint64
	Round    uint32
	Inputs   []inputs.Input
}

// To clients.

// Update follows every tick, committed or not. The next replaces it, so it needs no order and goes
// straight to the connection.
type Update struct {
	Tick uint64
	// Now is when the tick began, and Due when it should have.
	Now, Due time.Duration
	// View is nil unless a snapshot is due at the full rate.
	View *view.View
	// MissedInputs counts the inputs since the claim that were not there when their tick ran.
	MissedInputs uint64
	// Asleep tells that no update follows until something wakes the match, and that inputs are of no
	// use meanwhile. Ticks go on counting from Due.
	Asleep bool
}

// Notice is a message for a channel. It never changes once it is sent.
type Notice interface{ notice() }

// Attached grants a Claim. It holds all that the channel needs, so a channel that crashed is whole
// again after it.
type Attached struct {
	Welcome *wirev1.Welcome
	// Outbox is numbered from Welcome.NextMessage.
	Outbox []*sim.Message
	// Round is nil until the game has begun.
	Round   *wirev1.Round
	Standby *wirev1.Route
	// Schema is nil unless the game declares its types.
	Schema *schema.Schema
	// Last is the newest view, or the update with which the match fell asleep, if the client has missed it.
	Last *Update
}

// Dismissed closes a session's link, or refuses its claim. CLOSE_REASON_UNSPECIFIED makes the
// client resume, as after its outbox overflowed.
type Dismissed struct {
	Session uint64
	Reason  wirev1.CloseReason
}

// Delivery is what the commit of a tick released for one client.
type Delivery struct {
	// Position is the last command that has committed.
	Position uint64
	// Messages are numbered from First. Skip those that came with Attached.
	First    uint64
	Messages []*sim.Message
	// RideWith is the tick of an Update that follows at once, so that one packet can carry both, or 0.
	RideWith uint64
}

// RoundBegan is the start (round 1) or a reset. Inputs for earlier rounds are void.
type RoundBegan struct{ Round *wirev1.Round }

// StandbyChanged gives the new standby's address, or nil.
type StandbyChanged struct{ Standby *wirev1.Route }

// Redirected sends the client elsewhere: to a route, or with nil to any endpoint that it knows.
type Redirected struct{ To *wirev1.Route }

// Finished follows the last Delivery. The link goes on until the client has everything, or its
// channel is stopped.
type Finished struct{ End *wirev1.End }

// NewFinished is the notice for a match that ended at a tick.
func NewFinished(tick uint64, ending *logv1.Ending) *Finished {
	return &Finished{End: &wirev1.End{Reason: sim.ReasonName(ending.Reason), Tick: tick, Result: ending.Data}}
}

func (*Attached) notice()       {}
func (*Dismissed) notice()      {}
func (*Delivery) notice()       {}
func (*RoundBegan) notice()     {}
func (*StandbyChanged) notice() {}
func (*Redirected) notice()     {}
func (*Finished) notice()       {}
