package probe

import (
	"context"
	"encoding/binary"

	"github.com/rally/rally/client"
)

// play keeps its input changing, and reads all that it is sent.
func play(ctx context.Context, c *client.Client) error {
	var input [InputSize]byte
	for {
		if err := c.SetInput(input[:]); err != nil {
			return err
		}
		update, err := c.Next(ctx)
		if err != nil {
			return err
		}
		if snapshot, ok := update.(*client.Snapshot); ok {
			binary.LittleEndian.PutUint64(input[:], snapshot.Tick)
		}
	}
}
