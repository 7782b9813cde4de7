// Package gametest tests a game. A [Match] runs it with scripted or random players and no network,
// on the same core as a real node, and can then check that it is deterministic. A [Node] is a real
// node inside the test, for real clients to join.
package gametest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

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
}

// Match is a match that steps only when told to. What players do takes effect at the next step.
// A panic in the game, or a view, save or result over its limit, fails the test.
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
	history  []pastTick
}

type pastTick struct {
	entry    *logv1.Entry
	viewHash uint32
}

// NewMatch creates a match with no players.
func NewMatch(t *testing.T, def game.Definition, options Options) *Match {
	t.Helper()
	m := &Match{t: t, random: rand.New(rand.NewPCG(options.Seed, 0)), next: new(logv1.Entry), events: map[game.Seat][][]byte{}}
	var err error
	m.def, err = sim.Normalize(def)
	m.must(err)
	m.sim, err = sim.New(def, &logv1.Start{
		MatchId: "test", Game: def.Name, Seed: options.Seed, Params: []byte(options.Params),
		MaxSeats: uint32(cmp.Or(options.MaxSeats, def.MaxSeats)),
	})
	m.must(err)
	m.controls = make([]controls, len(m.sim.Seats()))
	return m
}

// Step runs a number of ticks, or fewer if the game ends the match.
func (m *Match) Step(ticks int) {
	m.t.Helper()
	for ; ticks > 0 && !m.Ended(); ticks-- {
		m.must(m.step())
	}
}

func (m *Match) step() error {
	entry := m.next
	m.next = new(logv1.Entry)
	entry.Tick, entry.Hash, entry.Begin = m.sim.Tick()+1, new(uint32), m.begins()
	m.gatherInputs(entry)
	err := m.sim.Advance(entry)
	if err == nil {
		m.view, err = m.sim.View()
	}
	if err != nil {
		return fmt.Errorf("tick %d: %w", entry.Tick, err)
	}
	m.history = append(m.history, pastTick{entry, hashView(m.view)})
	m.deliver(entry.Outcome.GetEvents())
	return nil
}

func (m *Match) begins() bool {
	waited := m.sim.Tick() >= m.sim.Ticks(m.def.WaitForPlayers)
	return !m.sim.Begun() && (waited || len(m.sim.Grants()) >= m.def.MinSeats)
}

func (m *Match) deliver(events []*logv1.Event) {
	for _, event := range events {
		seats := [2]uint64{event.SeatsLow, event.SeatsHigh}
		for seat := range game.Seat(len(m.controls)) {
			if seats[seat/64]>>(seat%64)&1 == 1 {
				m.events[seat] = append(m.events[seat], event.Payload)
			}
		}
		if event.Spectators {
			m.events[game.Spectator] = append(m.events[game.Spectator], event.Payload)
		}
	}
	for _, seat := range m.sim.Seats() {
		if seat != nil && seat.Outbox.Last() > seat.Outbox.Position {
			position := &logv1.Position{Seat: seat.Grant.Seat, Position: seat.Outbox.Last()}
			m.sim.Acknowledge(position)
			m.next.Positions = append(m.next.Positions, position)
		}
	}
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
			if entity := m.view.Entities[sighting.Index()]; !sighting.Fringe() {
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

// Tick is the number of the last tick that ran.
func (m *Match) Tick() uint64 { return m.sim.Tick() }

// State is the game itself. A test that changes it cannot then check determinism.
func (m *Match) State() game.State { return m.sim.State() }

// Ended tells whether the game has called Tick.End.
func (m *Match) Ended() bool { return m.sim.Ending() != nil }

// Result is what the game gave to Tick.End.
func (m *Match) Result() json.RawMessage { return m.sim.Ending().GetData() }

func (m *Match) must(err error) {
	m.t.Helper()
	if fault, ok := errors.AsType[*sim.Fault](err); ok {
		m.t.Fatalf("%v\n%s", err, fault.Stack)
	} else if err != nil {
		m.t.Fatal(err)
	}
}
