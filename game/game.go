// Package game is the contract between Rally and a game.
//
// A game is a deterministic state machine: the same setup and the same ticks give the same state.
// So it reads no clock, starts no goroutine, ranges over no map and takes its random numbers from
// [Tick.Rand]. In return Rally can move a running match to another node, roll back a tick that
// panicked, and replay a match. Package gametest checks that a game keeps its side.
package game

import (
	"encoding/json"
	"time"
)

// Definition describes a game. Name, MaxSeats and New are required.
type Definition struct {
	// Name is what CreateMatch asks for: 1 to 64 of a-z, 0-9, '-' and '_'.
	Name string
	// Version must rise whenever Step or the save format changes. Zero means 1.
	Version int
	// OldestSave is the oldest version whose saves Load understands. Zero means Version alone.
	OldestSave int

	// TickRate is the number of steps a second, at most 120. Zero means 60.
	TickRate int
	// SnapshotRate is the number of views sent a second, at most TickRate. Zero means 30.
	SnapshotRate int
	// MinSeats and MaxSeats bound the size of a match. A zero MinSeats means 1.
	MinSeats, MaxSeats int
	// WaitForPlayers holds the first step until MinSeats players and everyone with a seat have
	// joined, for at most this long. With zero, a match steps from its creation.
	WaitForPlayers time.Duration
	// Lockstep sends clients each tick's commands in place of snapshots. They step the game
	// themselves, so it must depend on neither per-tick inputs nor Player.Saw.
	Lockstep bool

	// The next four are a match's lifetimes. CreateMatch and queues may override each.

	// SeatHold is how long a seat waits for a player who has dropped, and SeatClaim how long for its
	// player's first arrival. Zero means the node's setting: 30 s and a minute, unless changed.
	SeatHold, SeatClaim time.Duration
	// KeepEmpty is how long a match goes on once no seat is taken. With zero it ends at once.
	KeepEmpty time.Duration
	// ParkFor lets a match leave its node for storage, for at most this long at a time: when it is
	// asleep with nobody connected, or when no node can keep it. With zero it never parks.
	ParkFor time.Duration

	// Schema, if set, says what the game's bytes mean. Package typed makes one from Go structs.
	Schema Schema

	// New builds the state before the first step. An error refuses the match, and reaches the
	// caller of CreateMatch. New also runs before Load, when a match moves or rolls back.
	New func(Setup) (State, error)
	// ValidateInput, if set, rejects an input before it reaches Step.
	ValidateInput func(input []byte) error
	// Services are the calls to the outside world that Tick.Call can make, by name.
	Services map[string]Service

	// Bot, if set, plays the game for `rally load` and `rally dev --bots`.
	Bot Bot
}

// Bot plays one seat, as a client. Make one of a function with client.Bot. Only Rally implements it.
type Bot interface{ IsBot() }

// Schema describes a game's entities, input, commands and events. Only Rally implements it.
type Schema interface {
	// Describe gives the description that clients are sent, or says why there can be none.
	Describe() ([]byte, error)
}

// Setup is what a match starts from. Players arrive later, through [Tick.Changes].
type Setup struct {
	MatchID string
	// Seed is for what New lays out, such as a map.
	Seed uint64
	// MaxSeats is the size of this match. Every Seat is below it.
	MaxSeats int
	// Params is the JSON object given to CreateMatch, or {}.
	Params json.RawMessage
}

// State is one match of a game. Rally never calls two of its methods at once.
type State interface {
	// Step advances one tick. Nothing that it gets from the Tick stays valid after it returns.
	Step(Tick)
	// View lists what there is to see. It must not change the state.
	View(View)
	// Save encodes all that later steps depend on. Equal states must give equal bytes.
	Save() ([]byte, error)
	// Load replaces a new state with a save that the given version of the game made.
	Load(save []byte, version int) error
}

// Reporter is an optional part of a State. It supplies the result's data when a match ends
// without Tick.End, as when the API ends it or everyone leaves.
type Reporter interface {
	// Result returns a JSON object.
	Result() json.RawMessage
}

// Closer is an optional part of a State, for a last step in which to save what must outlive the match.
type Closer interface {
	// Close runs once as the match ends, unless the game has hung, has killed its node, or was lost
	// with its nodes. It sees the Changes and Answers that Step has not, and no commands. Its events
	// are delivered, and the result is not stored until every open call has been seen through.
	// Tick.End supplies the result's data, unless Step has called it.
	Close(tick Tick, reason EndReason)
}

// EndReason is why a match ends.
type EndReason string

// The reasons that a Closer is given. Later releases may add more.
const (
	// Finished follows Tick.End.
	Finished EndReason = "finished"
	// EndedByAPI follows EndMatch.
	EndedByAPI EndReason = "ended_by_api"
	// NobodyCame means that no player ever joined.
	NobodyCame EndReason = "nobody_came"
	// Abandoned means that every player has left, or that the match was parked for all of ParkFor.
	Abandoned EndReason = "abandoned"
	// GameError means that the game kept panicking. The state is that of its last good tick.
	GameError EndReason = "game_error"
	// ShutDown means that the node had to stop, and the match could neither move nor park.
	ShutDown EndReason = "shut_down"
)

// SnapshotRater is an optional part of a State, for a snapshot rate that differs between matches.
type SnapshotRater interface {
	// SnapshotRate is asked once, after New. Zero keeps the Definition's rate.
	SnapshotRate() int
}
