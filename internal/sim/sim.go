// Package sim is the deterministic core of a match: the game, its seats and their outboxes, moved
// on by log entries. The owner, a standby that takes over and a replay all run this same code. It
// holds no clock, and whatever depends on one reaches it as part of an entry.
package sim

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim/schema"
	"github.com/rally/rally/internal/sim/step"
	"github.com/rally/rally/internal/sim/view"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// DefaultHoldTicks is how long a missing input is held, until an entry says otherwise.
const DefaultHoldTicks = 6

// Sim is one match.
type Sim struct {
	def          game.Definition
	schema       *schema.Schema
	start        *logv1.Start
	state        game.State
	snapshotRate int
	devBuild     uint32

	tick, roundTick uint64
	round           int
	begun, visited  bool
	holdTicks       uint64
	ending          *logv1.Ending

	// seats has nil for a free seat.
	seats []*Seat
	// lastGrant is the highest grant ever given, which no seat need still hold.
	lastGrant uint32
	receipts  []*logv1.Receipt
	// changes wait for the game's next step.
	changes []game.Change
	calls   []*logv1.Call

	listing  listing
	reports  reports
	sleep    sleep
	timeline timeline
	// redone is what the game asked for in the last tick that was replayed.
	redone *logv1.Outcome
	lines  lineBudget
	// vacatedAt is the last tick that had run when a seat was last freed.
	vacatedAt uint64

	// stepped tells that the game took a step in this tick.
	stepped  bool
	answered []answered
	// save is the game's save for this tick, once asked for.
	save   []byte
	saved  bool
	public []*Message
	// removed are the seats that the game took away in this tick.
	removed []*Seat

	runner  step.Runner
	input   step.Input
	builder view.Builder
}

// New builds a match that has not ticked yet.
func New(def game.Definition, start *logv1.Start) (*Sim, error) {
	s, err := build(def, start)
	if err != nil {
		return nil, err
	}
	if len(start.Seats) > len(s.seats) {
		return nil, fmt.Errorf("%d seats do not fit a match of %d", len(start.Seats), len(s.seats))
	}
	for i, seat := range start.Seats {
		s.grant(&logv1.Grant{Seat: uint32(i), Grant: FirstGrant(uint32(i)), PlayerId: seat.PlayerId, Team: seat.Team, Data: seat.Data})
	}
	return s, nil
}

func build(def game.Definition, start *logv1.Start) (s *Sim, err error) {
	if def, err = Normalize(def); err != nil {
		return nil, err
	}
	if size := int(start.GetMaxSeats()); size < 1 || size > def.MaxSeats {
		return nil, fmt.Errorf("%s takes 1 to %d seats, not %d", def.Name, def.MaxSeats, size)
	}
	s = &Sim{
		def: def, start: start, snapshotRate: def.SnapshotRate, round: 1, holdTicks: DefaultHoldTicks,
		seats: make([]*Seat, start.MaxSeats),
	}
	s.runner.Services = def.Services
	// Normalize has seen to its error.
	s.schema, _ = SchemaOf(&def)
	s.builder.SetSchema(s.schema)
	return s, s.newState()
}

func (s *Sim) newState() (err error) {
	defer catchPanic(&err)
	s.state, err = s.def.New(game.Setup{
		MatchID: s.start.MatchId, Seed: s.start.Seed, MaxSeats: len(s.seats), Params: s.params(),
	})
	if err != nil {
		return err
	}
	if s.state == nil {
		return errors.New("the game's New returned no state")
	}
	if rater, ok := s.state.(game.SnapshotRater); ok {
		if rate := rater.SnapshotRate(); rate > 0 {
			s.snapshotRate = min(rate, s.def.TickRate)
		}
	}
	return nil
}

func (s *Sim) params() json.RawMessage {
	if len(s.start.Params) == 0 {
		return json.RawMessage("{}")
	}
	return append(json.RawMessage(nil), s.start.Params...)
}

// Definition describes the game, with its defaults filled in. Callers only read it.
func (s *Sim) Definition() *game.Definition { return &s.def }

// Schema is nil unless the game declares its types.
func (s *Sim) Schema() *schema.Schema { return s.schema }

// Start is what the match was created from.
func (s *Sim) Start() *logv1.Start { return s.start }

// Tick is the last tick that ran.
func (s *Sim) Tick() uint64 { return s.tick }

// Round gives the current round and its first tick.
func (s *Sim) Round() (round int, firstTick uint64) { return s.round, s.roundTick }

// Begun tells whether the game is being stepped.
func (s *Sim) Begun() bool { return s.begun }

// Visited tells whether any player has ever joined.
func (s *Sim) Visited() bool { return s.visited }

// Ending is nil until the match has ended.
func (s *Sim) Ending() *logv1.Ending { return s.ending }

// SnapshotRate is the number of views a second for this match.
func (s *Sim) SnapshotRate() int { return s.snapshotRate }

// HoldTicks is how long a missing input is held.
func (s *Sim) HoldTicks() uint64 { return s.holdTicks }

// Calls are those that await an answer.
func (s *Sim) Calls() []*logv1.Call { return s.calls }

// Public lists the last tick's messages for spectators. The slice lasts until the next tick.
func (s *Sim) Public() []*Message { return s.public }

// Removed lists the seats that the game took away in the last tick, with their last messages.
func (s *Sim) Removed() []*Seat { return s.removed }

// State is the game itself, for tests to look into.
func (s *Sim) State() game.State { return s.state }

// Ticks converts a time to this match's ticks, rounding down.
func (s *Sim) Ticks(d time.Duration) uint64 {
	// Whole seconds are taken apart, or the product would overflow in a few years.
	rate := uint64(s.def.TickRate)
	return uint64(d/time.Second)*rate + uint64(d%time.Second)*rate/uint64(time.Second)
}

// View asks the game what there is to see.
func (s *Sim) View() (v *view.View, err error) {
	defer catchPanic(&err)
	s.builder.Begin(s.tick)
	s.state.View(&s.builder)
	return s.builder.Build()
}

// ValidateInput applies the schema, then the game's own check. A panic in that only fails the input.
func (s *Sim) ValidateInput(input []byte) (err error) {
	if err = s.schema.CheckInput(input); err != nil || s.def.ValidateInput == nil {
		return err
	}
	defer catchPanic(&err)
	return s.def.ValidateInput(input)
}

// Hash is the hash of the game's save.
func (s *Sim) Hash() (uint32, error) {
	save, err := s.saveGame()
	return step.Hash(save), err
}

// Save is the game's own. It lasts until the next tick.
func (s *Sim) Save() ([]byte, error) { return s.saveGame() }

func (s *Sim) saveGame() (save []byte, err error) {
	if s.saved {
		return s.save, nil
	}
	defer catchPanic(&err)
	if save, err = s.state.Save(); err != nil {
		return nil, fmt.Errorf("the game could not save: %w", err)
	}
	if len(save) > game.MaxSave {
		return nil, fmt.Errorf("the game's save has %d bytes, over the limit of %d", len(save), game.MaxSave)
	}
	s.save, s.saved = save, true
	return save, nil
}
