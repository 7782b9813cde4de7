package arenabot

import (
	"context"

	"github.com/rally/rally/client"
	"github.com/rally/rally/examples/arena/internal/model"
)

var (
	HeadingTo = headingTo
	Stick     = stick
)

// Script plays with the bot's eyes and another brain.
func Script(ctx context.Context, c *client.Client, decide func(self model.Point, rivals []model.Fighter) model.Input, hear func(client.Event)) error {
	return drive(ctx, c, func(seen sight) model.Input { return decide(seen.self.Point, seen.rivals[:]) }, hear)
}
