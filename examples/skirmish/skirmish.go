// Package skirmish is a lockstep strategy game for 2 to 4 players, at 20 ticks a second.
//
// Each player has a base in a corner and an army in five squads. Units march to their squad's
// flag and fight whatever they meet, and the base replaces the fallen. The last base standing
// wins, or the healthiest when time runs out. The only command is an [Order], as JSON.
//
// Its params, with their defaults: units (120 a player), baseHealth (3000) and seconds (180).
// Its result is {"winner": PLAYER}. A match that is cut short has no winner.
package skirmish

import (
	"bytes"
	"encoding/json"
	"errors"
	"time"

	"github.com/rally/rally/game"
)

const (
	// FieldSize is the side of the square field.
	FieldSize = 10_000
	// Squads is the number of squads in an army.
	Squads = 5

	tickRate   = 20
	maxPlayers = 4
)

// Game is the skirmish.
var Game = game.Definition{
	Name:           "skirmish",
	TickRate:       tickRate,
	SnapshotRate:   tickRate,
	MinSeats:       2,
	MaxSeats:       maxPlayers,
	WaitForPlayers: 10 * time.Second,
	Lockstep:       true,
	New:            newState,
}

// Order moves the flag of one of the sender's squads, numbered from 0.
type Order struct {
	Squad int   `json:"squad"`
	X     int32 `json:"x"`
	Y     int32 `json:"y"`
}

// Base is a player's base that still stands.
type Base struct {
	Seat         game.Seat
	X, Y, Health int32
}

// Bases lists the bases in a state that [Game] made, such as a lockstep client's.
func Bases(of game.State) []Base {
	s, ok := of.(*state)
	if !ok {
		return nil
	}
	var bases []Base
	for seat, army := range s.head.Armies {
		if army.Health > 0 {
			bases = append(bases, Base{game.Seat(seat), homes[seat].X, homes[seat].Y, army.Health})
		}
	}
	return bases
}

type params struct {
	Units      int32 `json:"units"`
	BaseHealth int32 `json:"baseHealth"`
	Seconds    int32 `json:"seconds"`
}

type state struct {
	params params
	head   head
	units  []unit
}

// head is the part of the state that has a fixed size.
type head struct {
	Elapsed int32
	Joins   int32
	Armies  [maxPlayers]army
}

func newState(setup game.Setup) (game.State, error) {
	p := params{Units: 120, BaseHealth: 3000, Seconds: 180}
	decoder := json.NewDecoder(bytes.NewReader(setup.Params))
	decoder.DisallowUnknownFields()
	switch err := decoder.Decode(&p); {
	case err != nil:
		return nil, err
	case p.Units < 1 || p.Units > 500:
		return nil, errors.New("units must be from 1 to 500")
	case p.BaseHealth < 1 || p.BaseHealth > 1_000_000:
		return nil, errors.New("baseHealth must be from 1 to 1000000")
	case p.Seconds < 1 || p.Seconds > 3600:
		return nil, errors.New("seconds must be from 1 to 3600")
	}
	return &state{params: p}, nil
}

func (s *state) Step(tick game.Tick) {
	s.head.Elapsed++
	for _, change := range tick.Changes() {
		switch change.Kind {
		case game.Joined:
			s.raiseArmy(change.Seat, tick.Rand())
		case game.Left:
			s.head.Armies[change.Seat].Health = 0
			s.clearFallen()
		}
	}
	for _, command := range tick.Commands() {
		var order Order
		if json.Unmarshal(command.Payload, &order) == nil && order.Squad >= 0 && order.Squad < Squads {
			s.head.Armies[command.Seat].Flags[order.Squad] = point{order.X, order.Y}.onField()
		}
	}
	s.fight(tick.Rand())
	s.clearFallen()
	s.march()
	s.reinforce(tick.Rand())
	s.judge(tick)
}

func (s *state) judge(tick game.Tick) {
	var result struct {
		Winner string `json:"winner,omitempty"`
	}
	standing, best := 0, int32(0)
	for _, player := range tick.Players() {
		health := s.head.Armies[player.Seat].Health
		if health > 0 {
			standing++
		}
		if health > best {
			best, result.Winner = health, player.ID
		}
	}
	if s.head.Joins >= 2 && standing <= 1 || s.head.Elapsed >= s.params.Seconds*tickRate {
		data, _ := json.Marshal(result) // a string always encodes
		tick.End(data)
	}
}

// View is empty: a lockstep client draws from its own copy of the state.
func (s *state) View(game.View) {}
