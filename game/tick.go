package game

import (
	"encoding/json"
	"math/rand/v2"
)

// Seat numbers a place in a match, from 0. A seat that was left may go to another player.
type Seat int

// Tick is what one step may read and do. Only Rally implements it, and it may gain methods.
type Tick interface {
	// Number counts ticks from the creation of the match. The first is 1, though a game that
	// waits for its players is first stepped later.
	Number() uint64
	// Round counts from 1.
	Round() int
	// Players lists those who have joined and not left, by seat, with their inputs.
	Players() []Player
	// Changes lists who joined, dropped, returned or left since the last step, in order.
	Changes() []Change
	// Commands lists the reliable commands to apply. Each comes once, in its sender's order.
	Commands() []Command
	// Answers lists the replies to earlier calls.
	Answers() []Answer
	// Rand gives random numbers that come out the same when the tick is run again.
	Rand() *rand.Rand

	// Emit sends a reliable event. It copies the payload, and fails if that is over MaxMessage.
	Emit(to Audience, payload []byte) error
	// Remove takes a player's seat away. The next step sees the player leave. This step's events
	// are sent to the player ahead of the refusal, but not again if the link loses them.
	Remove(Seat)
	// NextRound starts a new round after this step. Inputs made for the old one are dropped.
	NextRound()
	// End finishes the match after this step. The result is a JSON object, or nil.
	End(result json.RawMessage)
	// Call asks one of the Definition's Services, once this tick has committed. The reply is
	// among the Answers of a later step.
	Call(service string, payload []byte) (CallID, error)
}

// Player is a seat's holder during one tick.
type Player struct {
	Seat      Seat
	ID        string
	Team      int
	Connected bool
	// Input is empty when Source is Neutral.
	Input  []byte
	Source InputSource
	// Saw is the tick that was on the player's screen when Input was made. It is at most
	// MaxRewind ago, whatever the client reports. Judge a shot against where things were then.
	Saw uint64
}

// InputSource tells how a tick came by a player's input.
type InputSource uint8

const (
	// Neutral means that no input has come for a while.
	Neutral InputSource = iota
	// Fresh means that the player made the input for this tick.
	Fresh
	// Held means that this tick's input is missing, and the last one stands in.
	Held
)

// Change is a player coming or going.
type Change struct {
	Kind     ChangeKind
	Seat     Seat
	PlayerID string
	Team     int
}

// ChangeKind tells what happened to a player.
type ChangeKind uint8

const (
	// Joined is a player's first arrival.
	Joined ChangeKind = iota + 1
	// Dropped means that the link is gone. The seat is held for a while.
	Dropped
	// Returned follows Dropped.
	Returned
	// Left is final: the player quit, was removed, or stayed away too long.
	Left
)

// Command is a reliable message from a player.
type Command struct {
	Seat    Seat
	Payload []byte
}

// CallID ties an Answer to its Tick.Call.
type CallID uint64

// Answer is the outcome of a call to a Service.
type Answer struct {
	Call    CallID
	Payload []byte
	// Failure is empty on success, and otherwise says why the last attempt failed.
	Failure string
}
