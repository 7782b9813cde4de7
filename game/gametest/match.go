// Package gametest tests a game. A [Match] runs it with scripted or random players and no network,
// on the same core as a real node, and can then check that it is deterministic. A [Node] is a real
// node inside the test, for real clients to join.
package gametest

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim"
	"github.com/rally/rally/internal/sim/view"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// Options describes a Match. The zero value will do.
type Options struct {
	// Seed decides Setup.Seed, Tick.Rand and what random players do.
	Seed uint64
	// MaxSeats is the size of the match. Zero means the game's limit.
	MaxSeats int
	// Params is a JSON object, as given to CreateMatch.
	Params string
	// SeatHold, SeatClaim and KeepEmpty override the Definition's, as CreateMatch can. Where neither gives
	// a SeatHold or SeatClaim, a node would use its own setting, and a Match waits for ever.
	SeatHold, SeatClaim, KeepEmpty time.Duration
	// SurvivePanics has the match do as a node does when the game fails: leave out the command, input or
	// answer behind that, and in the end remove its sender. A failure that none of them caused ends the match.
	SurvivePanics bool
}

// Match is a match that steps only when told to. What players do takes effect at the next step.
// It begins, sleeps and ends by a node's rules. A panic in the game, or a view, save or result over its
// limit, fails the test, unless the options say otherwise.
type Match struct {
	t      *testing.T
	def    game.Definition
	sim    *sim.Sim
	random *rand.Rand
	// next gathers what goes into the next tick.
	next     *logv1.Entry
	controls []controls
	events   map[game.Seat][][]byte
	view     *view.View
	replies  map[commandKey]*Reply
	reports  []json.RawMessage
	// history has the ticks since origin, which is a checkpoint, or nil for the start.
	history   []pastTick
	keptBytes int
	origin    []byte
	options   Options
	// stored is the checkpoint that Rewind goes back to, and rewinds how often it has.
	stored  []byte
	rewinds uint64
	// faults are those of each seat's holder, and banned has the seats that the last tick found one too many of.
	faults map[uint32]sim.Faults
	banned []uint32
}

type pastTick struct {
	entry    *logv1.Entry
	viewHash uint32
	// These two are nil once the match has kept its limit.
	save []byte
	view *view.View
}

// NewMatch creates a match with no players.
func NewMatch(t *testing.T, def game.Definition, options Options) *Match {
	t.Helper()
	m := &Match{
		t: t, random: rand.New(rand.NewPCG(options.Seed, 0)), next: new(logv1.Entry), options: options,
		events: map[game.Seat][][]byte{}, replies: map[commandKey]*Reply{}, faults: map[uint32]sim.Faults{},
	}
	var err error
	m.def, err = sim.Normalize(def)
	m.must(err)
	m.sim, err = sim.New(def, &logv1.Start{
		MatchId: "test", Game: def.Name, Seed: options.Seed, Params: []byte(options.Params),
		MaxSeats: uint32(cmp.Or(options.MaxSeats, def.MaxSeats)),
		Lifetime: &logv1.Lifetime{SeatHoldMs: override(options.SeatHold), SeatClaimMs: override(options.SeatClaim), KeepEmptyMs: override(options.KeepEmpty)},
	})
	m.must(err)
	m.controls = make([]controls, len(m.sim.Seats()))
	return m
}

func override(d time.Duration) *uint64 {
	if d <= 0 {
		return nil
	}
	return new(uint64(d.Milliseconds()))
}

// Events returns what a seat, or game.Spectator, has been sent since it was last asked.
func (m *Match) Events(seat game.Seat) [][]byte {
	events := m.events[seat]
	delete(m.events, seat)
	return events
}

// View returns the entities that a seat, or game.Spectator, may see after the last step, by ID.
func (m *Match) View(seat game.Seat) map[uint32][]byte {
	m.t.Helper()
	team := 0
	if seat != game.Spectator {
		team = int(m.taken(seat).Grant.Team)
	}
	visible := map[uint32][]byte{}
	if m.view != nil {
		for _, sighting := range m.view.Sightings(nil, view.Viewer{Seat: seat, Team: team}) {
			if entity := m.view.At(sighting); !sighting.Fringe() {
				visible[entity.ID] = entity.Data
			}
		}
	}
	return visible
}

// Call is one Tick.Call that awaits its answer.
type Call struct {
	ID      game.CallID
	Service string
	Payload []byte
}

// Calls lists the game's open calls. A Match runs no Service: the test answers in its place.
func (m *Match) Calls() []Call {
	var calls []Call
	for _, call := range m.sim.Calls() {
		calls = append(calls, Call{game.CallID(call.Id), call.Service, call.Payload})
	}
	return calls
}

// Answer replies to a call.
func (m *Match) Answer(answer game.Answer) {
	m.next.Answers = append(m.next.Answers, &logv1.Answer{Call: uint64(answer.Call), Payload: answer.Payload, Failure: answer.Failure})
}

// Tick is the number of the last tick.
func (m *Match) Tick() uint64 { return m.sim.Tick() }

// State is the game itself. A test that changes it cannot then check determinism.
func (m *Match) State() game.State { return m.sim.State() }

// Ended tells whether the match has ended: by Tick.End, by End, or because no player is left.
func (m *Match) Ended() bool { return m.sim.Ending() != nil }

// Reason is why the match ended, or empty.
func (m *Match) Reason() game.EndReason {
	if !m.Ended() {
		return ""
	}
	return game.EndReason(sim.ReasonName(m.sim.Ending().Reason))
}

// Asleep tells whether the game has said that it needs no step in the next tick, or has yet to begin.
func (m *Match) Asleep() bool { return m.sim.Asleep() }

// Open tells whether the match takes more players.
func (m *Match) Open() bool { return !m.sim.Locked() }

// Labels are the match's.
func (m *Match) Labels() map[string]string { return maps.Clone(m.sim.Labels()) }

// Reports lists all that the game has given to Tick.Report.
func (m *Match) Reports() []json.RawMessage { return m.reports }

// Result is the data of the match's result.
func (m *Match) Result() json.RawMessage { return m.sim.Ending().GetData() }

func (m *Match) must(err error) {
	m.t.Helper()
	if fault, ok := errors.AsType[*sim.Fault](err); ok {
		m.t.Fatalf("%v\n%s", err, fault.Stack)
	} else if err != nil {
		m.t.Fatal(err)
	}
}
