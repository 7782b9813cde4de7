//go:build linux

package main

import (
	"encoding/json"
	"time"

	"github.com/rally/rally/game"
)

// room is a turn-based game for two, which counts its moves. It sleeps between them unless its params say awake.
var room = game.Definition{
	Name: "room", TickRate: 10, MaxSeats: 2, SeatHold: 24 * time.Hour, SeatClaim: 24 * time.Hour,
	New: func(setup game.Setup) (game.State, error) {
		r := new(board)
		return r, json.Unmarshal(setup.Params, r)
	},
}

type board struct {
	Awake bool
	Moves int
}

func (b *board) Step(tick game.Tick) {
	for _, command := range tick.Commands() {
		b.Moves++
		_ = tick.Reply(command.ID, command.Payload)
	}
	if !b.Awake {
		tick.SleepUntil(game.Forever)
	}
}

func (b *board) View(view game.View)           { view.Add(game.Entity{ID: 1, Data: []byte{byte(b.Moves)}}) }
func (b *board) Save() ([]byte, error)         { return json.Marshal(b) }
func (b *board) Load(save []byte, _ int) error { return json.Unmarshal(save, b) }
