package main

import (
	"context"

	"github.com/rally/rally/client"
)

// play is a bot: a client like any other, which heads for the nearest gem.
func play(ctx context.Context, c *client.Client) error {
	for {
		update, err := c.Next(ctx) // a snapshot, an event, or a change of the link
		if err != nil {
			return err
		}
		snapshot, ok := update.(*client.Snapshot)
		if !ok {
			continue
		}
		for id, ship := range ships.In(snapshot.All()) {
			if int(id) != int(c.Info().Seat) {
				continue
			}
			var nearest *Gem
			for _, gem := range gems.In(snapshot.All()) {
				if nearest == nil || distanceSquared(&ship, gem.X, gem.Y) < distanceSquared(&ship, nearest.X, nearest.Y) {
					nearest = &gem
				}
			}
			if err := c.SetInput(sticks.Encode(steer(ship, nearest))); err != nil {
				return err
			}
		}
	}
}

func steer(ship Ship, to *Gem) Stick {
	if to == nil {
		return Stick{}
	}
	x, y := to.X-ship.X, to.Y-ship.Y
	far := max(x, -x, y, -y, 1)
	return Stick{X: 10 * x / far, Y: 10 * y / far, Dash: far > size/4}
}
