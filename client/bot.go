package client

import "context"

// Bot plays the seat that a client has joined, until ctx or the match ends. It is what a game's
// Definition takes as its Bot. The client has been given the game's schema.
type Bot func(ctx context.Context, c *Client) error

// IsBot makes a Bot a game.Bot.
func (Bot) IsBot() {}
