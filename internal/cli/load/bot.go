package load

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rally/rally/client"
	"github.com/rally/rally/internal/netcode/snapshot"
)

// bot is one player of a run.
type bot struct {
	run      *run
	index    uint32
	playerID string
	token    string
	match    *match
	// client is nil if the bot did not get in.
	client *client.Client

	// numbered is the number of the last command sent.
	numbered atomic.Uint32
	// lastSnapshot is when one last came, counted from the beginning of the run.
	lastSnapshot atomic.Int64
	done, failed atomic.Bool

	mu      sync.Mutex
	ledgers map[uint32]*ledger
}

func (b *bot) join(ctx context.Context) {
	r := b.run
	options := append([]client.Option{client.WithTransport(r.Transport), client.WithSchema(r.definition().Schema)}, r.Join...)
	tracer := snapshot.Tracer{Snapshot: b.sawSnapshot}
	if r.Game == probeGame {
		tracer.Event = b.check
	}
	c, err := client.Join(snapshot.WithTrace(ctx, tracer), b.token, options...)
	switch {
	case err == nil:
		b.client = c
		r.joined.Add(1)
	case ctx.Err() != nil:
		b.done.Store(true)
	default:
		b.fail(fmt.Errorf("a bot could not join: %w", err))
	}
}

func (b *bot) fail(err error) {
	b.failed.Store(true)
	b.done.Store(true)
	b.run.problem(err)
}

func (b *bot) sawSnapshot(at time.Time) {
	now := int64(at.Sub(b.run.began))
	if last := b.lastSnapshot.Swap(now); last != 0 && b.run.playing.Load() {
		b.run.gaps.add(time.Duration(now - last))
	}
}

// closeGap counts a silence that is still going on when the play ends.
func (b *bot) closeGap() {
	silence := time.Since(b.run.began) - time.Duration(b.lastSnapshot.Load())
	switch {
	case b.done.Load():
	case b.lastSnapshot.Load() == 0 && b.run.Game == probeGame && silence > time.Second:
		b.run.problem(errors.New("a bot got no snapshot"))
	case b.lastSnapshot.Load() != 0 && int64(silence) > b.run.gaps.longest.Load():
		b.run.gaps.add(silence)
	}
}

// play runs until ctx or the match ends.
func (b *bot) play(ctx context.Context) {
	defer b.done.Store(true)
	play, _ := b.run.definition().Bot.(client.Bot)
	if play == nil {
		play = watch
	}
	err := play(ctx, b.client)
	if status := b.client.Status(); status.State == client.Failed {
		b.fail(fmt.Errorf("a bot failed: %w", status.Err))
	} else if err != nil && ctx.Err() == nil && status.State != client.Closed && !errors.Is(err, io.EOF) {
		b.fail(fmt.Errorf("a bot failed: %w", err))
	}
}

func watch(ctx context.Context, c *client.Client) error {
	for {
		if _, err := c.Next(ctx); err != nil {
			return err
		}
	}
}
