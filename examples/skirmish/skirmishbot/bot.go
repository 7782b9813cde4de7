// Package skirmishbot plays skirmish, and shows how a Go client takes part in a lockstep match.
package skirmishbot

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"

	"github.com/rally/rally/client"
	"github.com/rally/rally/examples/skirmish"
	"github.com/rally/rally/game"
)

// orderTicks is the time between two orders.
const orderTicks = 10

// Play plays the seat that c has joined. It returns nil when the match or ctx ends.
func Play(ctx context.Context, c *client.Client) error {
	lockstep := client.NewLockstep(c, skirmish.Game)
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
			order, _ := json.Marshal(choose(skirmish.Bases(lockstep.State()), c.Info().Seat)) // numbers always encode
			// An order that cannot be sent is no loss, and Next tells why the client stopped.
			_, _ = c.Send(order)
		}
	}
}

// choose sends a squad at the weakest rival's base, or now and then round a flank.
func choose(bases []skirmish.Base, seat game.Seat) skirmish.Order {
	order := skirmish.Order{Squad: rand.IntN(skirmish.Squads), X: rand.Int32N(skirmish.FieldSize), Y: rand.Int32N(skirmish.FieldSize)}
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
