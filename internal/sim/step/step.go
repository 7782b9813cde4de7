// Package step runs one tick of a game. The server and lockstep clients share it, so that a game
// meets the same game.Tick on both.
package step

import (
	"encoding/json"
	"hash/crc32"

	"github.com/rally/rally/game"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// What one tick may emit, events and replies together. They keep a log entry, and so a batch to the standby, bounded.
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
	Rewound  bool

	// The rest is what earlier steps have used of the limits. Labels is only read.
	OpenCalls, OpenReports int
	Labels                 map[string]string
	// KeepsNotes is false wherever a tick is run again. LinesLeft is what the step may log.
	KeepsNotes bool
	LinesLeft  int
}

// Output is all that a step asked for.
type Output struct {
	Events    []Event
	Calls     []Call
	Removed   []game.Seat
	NextRound bool
	Ended     bool
	Result    json.RawMessage
	Replies   []Reply
	// Open is nil unless it was set.
	Open *bool
	// Labels is nil unless one was changed, and then has them all.
	Labels     map[string]string
	Reports    []json.RawMessage
	SleepUntil uint64
	// Notes is nil unless the game logged or counted.
	Notes *logv1.Notes
}

// Reply is one Tick.Reply or Tick.Refuse.
type Reply struct {
	To      game.CommandID
	Payload []byte
	Refused bool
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
	tick     tick
}

// Run steps the state once. The output's slices last until the next Run; its payloads are the
// caller's to keep. A panic in the game passes through.
func (r *Runner) Run(state game.State, in *Input) *Output {
	out := r.Begin(in)
	state.Step(&r.tick)
	return out
}

// Begin is Run for a tick in which the game takes no step.
func (r *Runner) Begin(in *Input) *Output {
	t := &r.tick
	t.services, t.in, t.eventBytes = r.Services, in, 0
	t.out = Output{Events: t.out.Events[:0], Calls: t.out.Calls[:0], Removed: t.out.Removed[:0], Replies: t.out.Replies[:0]}
	// Seeding each tick afresh leaves no generator state to save, or to get wrong.
	t.source.Seed(in.Seed, in.Number*0x9e3779b97f4a7c15)
	return &t.out
}

// Close has the game take its last step, and adds to the output of the Run or Begin before it.
func (r *Runner) Close(state game.Closer, in *Input, reason game.EndReason) {
	r.tick.in = in
	state.Close(&r.tick, reason)
}
