package gametest

import (
	"bytes"
	"fmt"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim"
	"github.com/rally/rally/internal/sim/step"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

type controls struct {
	input []byte
	lag   int
}

// Join seats a player, on team 0, in the lowest free seat.
func (m *Match) Join(playerID string) game.Seat {
	m.t.Helper()
	return m.JoinTeam(playerID, 0)
}

// JoinTeam is Join for a given team.
func (m *Match) JoinTeam(playerID string, team int) game.Seat {
	m.t.Helper()
	return m.JoinWith(playerID, team, "")
}

// JoinWith is JoinTeam for a seat that has data, which is a JSON object.
func (m *Match) JoinWith(playerID string, team int, data string) game.Seat {
	m.t.Helper()
	grants := m.sim.Offer([]*logv1.Grant{{PlayerId: playerID, Team: uint32(team), Data: data}})
	switch {
	case grants == nil:
		m.t.Fatalf("no seat is free for %q", playerID)
	case !m.Open():
		m.t.Fatalf("the game has locked the match, so %q cannot join", playerID)
	case len(data) > game.MaxSeatData || step.CheckResult([]byte(data)) != nil:
		m.t.Fatalf("a seat's data must be a JSON object of at most %d bytes", game.MaxSeatData)
	}
	seat := game.Seat(grants[0].Seat)
	m.controls[seat] = controls{}
	delete(m.events, seat)
	delete(m.faults, grants[0].Seat)
	m.change(&logv1.SeatChange{Change: &logv1.SeatChange_Add{Add: &logv1.Receipt{Seats: grants}}})
	m.Return(seat)
	return seat
}

// Drop cuts a player's link. Inputs stop until Return, and the seat is held for the match's SeatHold.
func (m *Match) Drop(seat game.Seat) {
	m.t.Helper()
	m.change(&logv1.SeatChange{Change: &logv1.SeatChange_Drop{Drop: m.taken(seat).Grant.Seat}})
}

// Return undoes Drop.
func (m *Match) Return(seat game.Seat) {
	m.t.Helper()
	m.change(&logv1.SeatChange{Change: &logv1.SeatChange_Attach{Attach: &logv1.Attach{Seat: m.taken(seat).Grant.Seat, Session: 1}}})
}

// Leave frees a seat, as when its player quits.
func (m *Match) Leave(seat game.Seat) {
	m.t.Helper()
	m.change(vacate(m.taken(seat), game.Quit))
}

// Remove frees a seat, as RemoveSeat does.
func (m *Match) Remove(seat game.Seat) {
	m.t.Helper()
	m.change(vacate(m.taken(seat), game.Removed))
}

func vacate(seat *sim.Seat, cause game.LeaveCause) *logv1.SeatChange {
	return &logv1.SeatChange{Change: &logv1.SeatChange_Vacate{Vacate: &logv1.Vacate{Seat: seat.Grant.Seat, Cause: uint32(cause)}}}
}

// SetInput sets a seat's input for every tick from now on. With nil, inputs stop coming: the last
// is held for a few ticks, and then turns neutral. An input that a node would drop fails the test.
func (m *Match) SetInput(seat game.Seat, input []byte) {
	m.t.Helper()
	m.taken(seat)
	if len(input) > game.MaxInput {
		m.t.Fatalf("the input has %d bytes, over the limit of %d", len(input), game.MaxInput)
	}
	if input != nil {
		if err := m.sim.ValidateInput(input); err != nil {
			m.must(fmt.Errorf("the game rejects the input %x: %w", input, err))
		}
	}
	m.controls[seat].input = bytes.Clone(input)
}

// SetLag makes a seat report that its screen is this many ticks old, for Player.Saw.
func (m *Match) SetLag(seat game.Seat, ticks int) {
	m.t.Helper()
	m.taken(seat)
	m.controls[seat].lag = max(ticks, 0)
}

func (m *Match) gatherInputs(entry *logv1.Entry) {
	for number, seat := range m.sim.Seats() {
		if c := m.controls[number]; seat != nil && seat.Connected && c.input != nil {
			entry.Inputs = append(entry.Inputs, &logv1.Input{Seat: uint32(number), Payload: c.input, Behind: uint32(c.lag)})
		}
	}
}

func (m *Match) change(change *logv1.SeatChange) {
	m.sim.Change(change)
	m.next.SeatChanges = append(m.next.SeatChanges, change)
}

func (m *Match) taken(seat game.Seat) *sim.Seat {
	m.t.Helper()
	taken := m.sim.Seat(uint32(seat))
	if taken == nil {
		m.t.Fatalf("nobody has seat %d", seat)
	}
	return taken
}
