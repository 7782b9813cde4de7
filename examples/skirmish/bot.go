package skirmish

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"

	"github.com/rally/rally/client"
	"github.com/rally/rally/game"
)

// orderTicks is the time between two of the bot's orders.
const orderTicks = 10

// The bot refers to Game, so Game's own declaration cannot name it.
func init() { Game.Bot = client.Bot(playBot) }

// playBot shows how a Go client takes part in a lockstep match.
func playBot(ctx context.Context, c *client.Client) error {
	lockstep := client.NewLockstep(c, Game)
	for {
		update, err := c.Next(ctx)
		if errors.Is(err, io.EOF) || ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		if err := lockstep.Apply(update); err != nil {
			return err
		}
		if frame, ok := update.(client.Frame); ok && frame.Tick%orderTicks == 0 {
			order, _ := json.Marshal(chooseOrder(Bases(lockstep.State()), c.Info().Seat)) // numbers always encode
			// An order that cannot be sent is no loss, and Next tells why the client stopped.
			_, _ = c.Send(order)
		}
	}
}

// chooseOrder sends a squad at the weakest rival's base, or now and then round a flank.
func chooseOrder(bases []Base, seat game.Seat) Order {
	order := Order{Squad: rand.IntN(Squads), X: rand.Int32N(FieldSize), Y: rand.Int32N(FieldSize)}
	if rand.IntN(5) == 0 {
		return order
	}
	var weakest int32
	for _, base := range bases {
		if base.Seat != seat && (weakest == 0 || base.Health < weakest) {
			weakest, order.X, order.Y = base.Health, base.X, base.Y
		}
	}
	return order
}
