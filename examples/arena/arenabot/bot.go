// Package arenabot plays the arena as a person's client would: it predicts its own movement, and
// aims at rivals where interpolation shows them.
package arenabot

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"time"

	"github.com/rally/rally/client"
	"github.com/rally/rally/examples/arena/internal/model"
)

// Play plays the seat that c has joined. It returns nil when the match or ctx ends.
func Play(ctx context.Context, c *client.Client) error {
	b := &brain{random: rand.New(rand.NewPCG(rand.Uint64(), 0))}
	return drive(ctx, c, b.decide, func(client.Event) {})
}

// drive is a game loop: each frame it takes the updates, looks, and sets the input.
func drive(ctx context.Context, c *client.Client, decide func(sight) model.Input, hear func(client.Event)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	events, ended := make(chan client.Event), make(chan error, 1)
	go func() { ended <- receive(ctx, c, events) }()

	eyes := newEyes(uint32(c.Info().Seat))
	frames := time.NewTicker(time.Second / model.TickRate)
	defer frames.Stop()
	for {
		select {
		case err := <-ended:
			return err
		case event := <-events:
			hear(event)
		case <-frames.C:
			if seen, ok := eyes.look(c); ok {
				// This fails only once the client has stopped, and then Next tells why.
				_ = c.SetInput(decide(seen).Encode())
			}
		}
	}
}

func receive(ctx context.Context, c *client.Client, events chan<- client.Event) error {
	for {
		update, err := c.Next(ctx)
		if errors.Is(err, io.EOF) || ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		if event, ok := update.(client.Event); ok {
			select {
			case events <- event:
			case <-ctx.Done():
			}
		}
	}
}
