// Command walk is a studio's server with one typed game. Built with the tag v2, it is the next version.
package main

import (
	"github.com/rally/rally"
	"github.com/rally/rally/game"
	"github.com/rally/rally/game/typed"
)

var (
	schema  = typed.NewSchema()
	walkers = typed.NewEntity[Walker](schema)
	sticks  = typed.NewInput[Stick](schema)
	pays    = typed.NewRequest[Pay, Receipt](schema)
)

type world struct {
	Walkers [2]Walker
	Paid    [2]int
}

func (w *world) Step(tick game.Tick) {
	for _, player := range tick.Players() {
		w.Walkers[player.Seat].move(sticks.Of(player))
	}
	for _, command := range tick.Commands() {
		pay, _ := pays.From(command.Payload)
		w.Paid[command.Seat] += pay.Gold
		_ = pays.Reply(tick, command.ID, Receipt{Total: w.Paid[command.Seat]})
	}
}

func (w *world) View(view game.View) {
	for seat := range w.Walkers {
		walkers.Add(view, uint32(seat), &w.Walkers[seat])
	}
}

func main() {
	rally.Main(game.Definition{
		Name: "walk", Version: version, OldestSave: 1, MaxSeats: 2,
		Schema: schema, New: typed.State(schema, func(game.Setup) (*world, error) { return new(world), nil }),
	})
}
