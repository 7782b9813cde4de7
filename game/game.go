// Package game is the contract between Rally and a game.
//
// A game is a deterministic state machine: the same setup and the same ticks give the same state.
// So it reads no clock, starts no goroutine, ranges over no map and takes its random numbers from
// [Tick.Rand]. In return Rally can move a running match to another node, roll back a tick that
// panicked, and replay a match. Package gametest checks that a game keeps its side.
package game

import (
	"context"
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

	// New builds the state before the first step. An error refuses the match, and reaches the
	// caller of CreateMatch. New also runs before Load, when a match moves or rolls back.
	New func(Setup) (State, error)
	// ValidateInput, if set, rejects an input before it reaches Step.
	ValidateInput func(input []byte) error
	// Services are the calls to the outside world that Tick.Call can make, by name.
	Services map[string]Service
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

// SnapshotRater is an optional part of a State, for a snapshot rate that differs between matches.
type SnapshotRater interface {
	// SnapshotRate is asked once, after New. Zero keeps the Definition's rate.
	SnapshotRate() int
}

// Service answers the calls that a game makes with Tick.Call. It runs outside the simulation and
// may block until ctx ends. A call that fails, or whose node dies, is made again with the same
// Request.Key, by which the far side can tell a repeat.
type Service func(ctx context.Context, request Request) ([]byte, error)

// Request is one call to a Service.
type Request struct {
	// Key is unique to the call across all matches, and the same on every attempt.
	Key     string
	MatchID string
	Payload []byte
}
