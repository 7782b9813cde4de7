// Package bots lets a bundled game bring its bot into a binary, so that the command line can run
// the bot without importing the game.
package bots

import (
	"context"

	"github.com/rally/rally/client"
)

// Bot plays one seat until ctx or the match ends.
type Bot = func(ctx context.Context, c *client.Client) error

// ByGame holds the bots of the games that are linked in. Only init functions may write to it.
var ByGame = map[string]Bot{}
