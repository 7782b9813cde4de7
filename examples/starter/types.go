package main

import (
	"github.com/rally/rally/client"
	"github.com/rally/rally/game"
	"github.com/rally/rally/game/typed"
)

// What the server and the page exchange. The page gets each of these as a plain object.
var (
	schema = typed.NewSchema()
	boards = typed.NewEntity[Board](schema)
	ships  = typed.NewEntity[Ship](schema)
	gems   = typed.NewEntity[Gem](schema)
	mines  = typed.NewEntity[Mine](schema)
	sticks = typed.NewInput[Stick](schema)
	scores = typed.NewEvent[Scored](schema)

	// Gems is the game.
	Gems = game.Definition{Name: "gems", MaxSeats: maxSeats, Schema: schema, New: typed.State(schema, newWorld), Bot: client.Bot(play)}
)

// Board is how the round stands. It also carries the rules that the page needs, so that those are written once.
type Board struct {
	SecondsLeft int
	// Winner is a name. It is set in the break between rounds.
	Winner   string
	Speed    int
	GemValue int
}

// Ship is a player. Its entity's id is the player's seat.
type Ship struct {
	X, Y   int `rally:"range=0:8000,lerp"`
	VX, VY int
	// Cooldown is the ticks until it can dash again, and Stun until it can steer.
	Cooldown, Stun int `rally:"range=0:1000"`
	Score          int
	Name           string `rally:"len=48"`
	Away           bool
}

// Gem is worth points to the first ship that touches it.
type Gem struct {
	X, Y int `rally:"range=0:8000"`
}

// Mine drifts, and bounces off the walls.
type Mine struct {
	X, Y   int `rally:"range=0:8000,lerp"`
	VX, VY int `rally:"private"`
}

// Stick is what a player holds in one tick.
type Stick struct {
	X, Y int `rally:"range=-10:10"`
	Dash bool
}

// Scored tells that a ship has won points, or with a negative number lost some.
type Scored struct {
	Seat, Points int
	X, Y         int
}
