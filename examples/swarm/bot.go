package swarm

import (
	"context"
	"math/rand/v2"

	"github.com/rally/rally/client"
)

// playBot wanders as the things do.
func playBot(ctx context.Context, c *client.Client) error {
	random := rand.New(rand.NewPCG(rand.Uint64(), 0))
	for turnAt := uint64(0); ; {
		update, err := c.Next(ctx)
		if err != nil {
			return err
		}
		if snapshot, ok := update.(*client.Snapshot); ok && snapshot.Tick >= turnAt {
			turnAt = snapshot.Tick + turnEvery
			if err := c.SetInput(Sticks.Encode(anyCourse(random))); err != nil {
				return err
			}
		}
	}
}
