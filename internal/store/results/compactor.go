package results

import (
	"context"
	"log/slog"
	"time"

	"github.com/rally/rally/internal/store"
	"github.com/rally/rally/internal/telemetry"
)

const sharedRemedy = "start every node with --etcd-shared, and etcd with --auto-compaction-retention=10m"

// compactor notes etcd's revision, and one period later drops the history before it.
type compactor struct {
	store   *store.Store
	period  time.Duration
	metrics *telemetry.Metrics
	log     *slog.Logger

	revision int64
	noted    time.Time
	// warned and denied last as long as the node, so that each is said once.
	warned, denied bool
}

func (c *compactor) step(ctx context.Context) error {
	full := c.metrics.EtcdFull.Value() > 0
	if c.period == 0 || c.denied || time.Since(c.noted) < c.period && !full {
		return nil
	}
	present, err := c.store.Revision(ctx)
	if err == nil {
		err = c.checkShared(ctx)
	}
	if err != nil {
		return err
	}
	if full {
		c.revision = present
	}
	if c.revision > 0 {
		err = c.store.Compact(ctx, c.revision)
	}
	switch {
	case store.Denied(err):
		c.denied = true
		c.warn("etcd does not let this user compact it, and fills up unless it compacts itself")
	case err != nil:
		return err
	}
	c.revision, c.noted = present, time.Now()
	return nil
}

func (c *compactor) checkShared(ctx context.Context) error {
	shared, err := c.store.Shared(ctx)
	if shared {
		c.warn("etcd is not this cluster's alone, and compaction would drop its other users' history too, or be refused")
	}
	return err
}

func (c *compactor) warn(problem string) {
	if !c.warned {
		c.warned = true
		c.metrics.EtcdShared.Set(1)
		c.log.Warn(problem, "remedy", sharedRemedy)
	}
}
