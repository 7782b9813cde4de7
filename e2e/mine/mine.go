// Package mine is a game that gives a player cause to complain, for the tests of the tools that find out why.
package mine

import (
	"context"
	"errors"
	"fmt"

	"go.opentelemetry.io/otel/trace"

	"github.com/rally/rally/game"
	"github.com/rally/rally/game/typed"
)

type (
	Purse struct{ Gold int }
	Dig   struct{ Where string }
	// Mine pays for each dig, and banks a player's gold on leaving. Its bank is down.
	Mine struct{ Purses [2]Purse }
)

var (
	schema = typed.NewSchema()
	purses = typed.NewEntity[Purse](schema)
	Digs   = typed.NewRequest[Dig, Purse](schema)
	Game   = game.Definition{
		Name: "mine", MaxSeats: 2, Schema: schema, New: typed.State(schema, func(game.Setup) (*Mine, error) { return new(Mine), nil }),
		Services: map[string]game.Service{"bank": func(ctx context.Context, _ game.Request) ([]byte, error) {
			why := "the vault is shut"
			if span := trace.SpanContextFromContext(ctx); span.IsValid() {
				why += ", in trace " + span.TraceID().String()
			}
			return nil, game.Permanent(errors.New(why))
		}},
	}
)

func (m *Mine) Step(tick game.Tick) {
	for _, command := range tick.Commands() {
		dig, _ := Digs.From(command.Payload)
		if dig.Where == "gas" {
			panic("an explosion")
		}
		m.Purses[command.Seat].Gold += 40
		tick.Log().Info("struck gold at "+dig.Where, "player", tick.Players()[command.Seat].ID, "match", "forged")
		tick.Count("gold.dug", 40)
		_ = Digs.Reply(tick, command.ID, m.Purses[command.Seat])
	}
	for _, change := range tick.Changes() {
		if change.Kind == game.Left {
			_, _ = tick.Call("bank", fmt.Appendf(nil, `{"player":%q,"gold":%d}`, change.PlayerID, m.Purses[change.Seat].Gold))
			m.Purses[change.Seat].Gold = 0
		}
	}
}

func (m *Mine) View(view game.View) {
	purses.AddAs(view, game.Entity{ID: 0, VisibleTo: game.Seats(0)}, &m.Purses[0])
	purses.Add(view, 1, &m.Purses[1])
}
