// Package step runs one tick of a game. The server and lockstep clients share it, so that a game
// meets the same game.Tick on both.
package step

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"math/rand/v2"

	"github.com/rally/rally/game"
)

// What one tick may emit. They keep a log entry, and so a batch to the standby, bounded.
const (
	MaxEvents     = 4096
	MaxEventBytes = 1 << 20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Hash is the hash of a game's save, as logs, replays and lockstep clients compare it.
func Hash(save []byte) uint32 { return crc32.Checksum(save, castagnoli) }

// Input is all that a step may read.
type Input struct {
	Seed     uint64
	Number   uint64
	Round    int
	Players  []game.Player
	Changes  []game.Change
	Commands []game.Command
	Answers  []game.Answer
}

// Output is all that a step asked for.
type Output struct {
	Events    []Event
	Calls     []Call
	Removed   []game.Seat
	NextRound bool
	Ended     bool
	Result    json.RawMessage
}

// Event is one Tick.Emit.
type Event struct {
	To      game.Audience
	Payload []byte
}

// Call is one Tick.Call.
type Call struct {
	ID      game.CallID
	Service string
	Payload []byte
}

// Runner steps a game. It can be reused, and must not be copied after its first Run.
type Runner struct {
	// Services are the names that the game may call.
	Services map[string]game.Service
	// OpenCalls is the number of earlier calls that still await an answer.
	OpenCalls int
	tick      tick
}

// Run steps the state once. The output's slices last until the next Run; its payloads are the
// caller's to keep. A panic in the game passes through.
func (r *Runner) Run(state game.State, in *Input) *Output {
	t := &r.tick
	t.runner, t.in, t.eventBytes = r, in, 0
	t.out = Output{Events: t.out.Events[:0], Calls: t.out.Calls[:0], Removed: t.out.Removed[:0]}
	// Seeding each tick afresh leaves no generator state to save, or to get wrong.
	t.source.Seed(in.Seed, in.Number*0x9e3779b97f4a7c15)
	state.Step(t)
	return &t.out
}

type tick struct {
	runner     *Runner
	in         *Input
	out        Output
	eventBytes int
	source     rand.PCG
	random     *rand.Rand
}

func (t *tick) Number() uint64           { return t.in.Number }
func (t *tick) Round() int               { return t.in.Round }
func (t *tick) Players() []game.Player   { return t.in.Players }
func (t *tick) Changes() []game.Change   { return t.in.Changes }
func (t *tick) Commands() []game.Command { return t.in.Commands }
func (t *tick) Answers() []game.Answer   { return t.in.Answers }
func (t *tick) NextRound()               { t.out.NextRound = true }

func (t *tick) Rand() *rand.Rand {
	if t.random == nil {
		t.random = rand.New(&t.source) //nolint:gosec // A game's dice must be repeatable.
	}
	return t.random
}

func (t *tick) Emit(to game.Audience, payload []byte) error {
	if len(payload) > game.MaxMessage {
		return fmt.Errorf("the event has %d bytes, over the limit of %d", len(payload), game.MaxMessage)
	}
	if len(t.out.Events) == MaxEvents || t.eventBytes+len(payload) > MaxEventBytes {
		return fmt.Errorf("a tick's events are over the limit of %d events or %d bytes", MaxEvents, MaxEventBytes)
	}
	t.eventBytes += len(payload)
	t.out.Events = append(t.out.Events, Event{To: to, Payload: bytes.Clone(payload)})
	return nil
}

func (t *tick) Remove(seat game.Seat) {
	if seat >= 0 && seat < game.MaxSeats {
		t.out.Removed = append(t.out.Removed, seat)
	}
}

func (t *tick) End(result json.RawMessage) {
	if !t.out.Ended {
		t.out.Ended, t.out.Result = true, bytes.Clone(result)
	}
}

func (t *tick) Call(service string, payload []byte) (game.CallID, error) {
	switch {
	case t.runner.Services[service] == nil:
		return 0, fmt.Errorf("the game's definition has no service %q", service)
	case len(payload) > game.MaxMessage:
		return 0, fmt.Errorf("the call has %d bytes, over the limit of %d", len(payload), game.MaxMessage)
	case t.runner.OpenCalls+len(t.out.Calls) >= game.MaxCalls:
		return 0, fmt.Errorf("%d calls await an answer, which is the limit", game.MaxCalls)
	}
	id := game.CallID(t.in.Number*game.MaxCalls + uint64(len(t.out.Calls)))
	t.out.Calls = append(t.out.Calls, Call{ID: id, Service: service, Payload: bytes.Clone(payload)})
	return id, nil
}
