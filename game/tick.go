package game

import (
	"encoding/json"
	"log/slog"
	"math"
	"math/rand/v2"
)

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

	// Reply answers a command, in this step or a later one, after the step's events. Its sender's
	// client may be waiting for that. It copies the payload, and fails as Emit does.
	Reply(to CommandID, payload []byte) error
	// Refuse answers a command with an error, such as an illegal move. It fails as Emit does.
	Refuse(to CommandID, reason string) error

	// SetOpen says whether the match takes more players. One that does not is passed over by
	// backfill, and refuses AddSeats. A match begins open.
	SetOpen(open bool)
	// SetLabel sets a label by which the match can be found. An empty value removes it.
	SetLabel(key, value string) error
	// Report gives the result of a round, as a JSON object, and the match goes on. It is stored once,
	// and read as the results of matches are.
	Report(result json.RawMessage) error

	// SleepUntil says that nothing happens before a tick, or with Forever at all. The next step is
	// at that tick, or as soon as a command, change or answer comes, and must say so again to sleep
	// on. Inputs wake nothing. Ticks go on counting time. A lockstep game does not sleep.
	SleepUntil(tick uint64)
	// Rewound holds in the first step after a match has gone back to a stored checkpoint, because
	// both its nodes were lost. Calls that it had made since then may have had their effect.
	Rewound() bool

	// Log writes to the node's log and the replay. A line appears once, when its tick commits, with the
	// match, the tick and the trace. A field called "player" ties it to that player's id. Lines beyond
	// the limits are cut or dropped. Use it only within this step.
	Log() *slog.Logger
	// Count adds to the metric rally_game_counts_total, once, when the tick commits. The name is 1 to 64 of
	// a-z, 0-9, '_', '-' and '.', and one of at most 64 in the game.
	Count(name string, n int)
}

// Forever is for Tick.SleepUntil.
const Forever uint64 = math.MaxUint64

// Command is a reliable message from a player.
type Command struct {
	Seat    Seat
	Payload []byte
	ID      CommandID
}

// CommandID names a command for Tick.Reply and Tick.Refuse. A game may save it, and answer later.
// The answer goes to nobody if the sender has left by then.
type CommandID uint64
