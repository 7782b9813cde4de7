package cards

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rally/rally/client"
)

// playBot readies up, and plays the first card that it may, after a moment's thought.
func playBot(ctx context.Context, c *client.Client) error {
	for {
		newest, err := nextSnapshot(ctx, c)
		if err != nil {
			return err
		}
		// A refusal means that the table had moved on, and a snapshot of that is on its way.
		if err := act(ctx, c, newest); err != nil && !errors.As(err, new(*client.RefusedError)) && !errors.Is(err, client.ErrReplyLost) {
			return err
		}
	}
}

// nextSnapshot waits for one, and then skips to the newest.
func nextSnapshot(ctx context.Context, c *client.Client) (newest *client.Snapshot, err error) {
	for {
		update, waiting := c.Poll()
		if !waiting && newest != nil {
			return newest, nil
		}
		if !waiting {
			if update, err = c.Next(ctx); err != nil {
				return nil, err
			}
		}
		if snapshot, ok := update.(*client.Snapshot); ok {
			newest = snapshot
		}
	}
}

func act(ctx context.Context, c *client.Client, snapshot *client.Snapshot) (err error) {
	own := c.Info().Seat
	find := func(id int) []byte {
		data, _ := snapshot.Find(uint32(id))
		return data
	}
	table, _ := Tables.From(find(0))
	self, seated := Players.From(find(playerIDs + int(own)))
	hand, _ := Hands.From(find(handIDs + int(own)))
	if !seated || table.Playing && table.Turn != own || !table.Playing && self.Ready {
		return nil
	}
	select {
	case <-ctx.Done():
	case <-time.After(100*time.Millisecond + rand.N(200*time.Millisecond)):
	}
	switch playable := slices.IndexFunc(hand.Cards, table.Allows); {
	case !table.Playing:
		_, err = client.Ask(ctx, c, Readies, Ready{})
	case playable < 0:
		_, err = client.Ask(ctx, c, Draws, Draw{})
	default:
		_, err = client.Ask(ctx, c, Plays, Play{Card: hand.Cards[playable], Suit: hand.Cards[len(hand.Cards)-1].Suit})
	}
	return err
}
