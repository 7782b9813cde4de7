// Package skirmishbot plays skirmish, with the bot that comes with that game.
package skirmishbot

import (
	"context"

	"github.com/rally/rally/client"
	"github.com/rally/rally/examples/skirmish"
)

// Play plays the seat that c has joined. It returns nil when the match or ctx ends.
func Play(ctx context.Context, c *client.Client) error {
	play, _ := skirmish.Game.Bot.(client.Bot)
	return play(ctx, c)
}
