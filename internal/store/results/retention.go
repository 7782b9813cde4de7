package results

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/rally/rally/internal/store"
)

// Settings bound what ended matches leave in etcd. The oldest results go first.
type Settings struct {
	Retention time.Duration `yaml:"retention"`
	MaxCount  int           `yaml:"maxCount"`
	MaxBytes  int           `yaml:"maxBytes"`
	// CompactEvery is how much of etcd's history is kept. Zero leaves compaction to etcd's operator.
	CompactEvery time.Duration `yaml:"compactEvery" zero:"ok"`
}

// DefaultSettings fit in a quarter of etcd's default quota of 2 GiB.
func DefaultSettings() Settings {
	return Settings{Retention: 24 * time.Hour, MaxCount: 200_000, MaxBytes: 256 << 20, CompactEvery: 5 * time.Minute}
}

// sweepBatch leaves room in a transaction for two deletions a result, and the floor.
const sweepBatch = (store.MaxOps - 1) / 2

// Sweeper deletes old results and compacts etcd. One node at a time runs it.
type Sweeper struct {
	Reader   *Reader
	Settings Settings
	Log      *slog.Logger
}

// Run sweeps until ctx ends.
func (s Sweeper) Run(ctx context.Context) {
	sweeps := time.NewTicker(min(max(s.Settings.Retention/4, 100*time.Millisecond), 10*time.Second))
	defer sweeps.Stop()
	var history compactor
	for {
		err := errors.Join(s.Sweep(ctx, time.Now()), history.step(ctx, s.Reader.store, s.Settings.CompactEvery))
		if err != nil && ctx.Err() == nil {
			s.Log.Warn("old records were not cleared, and will be tried again", "error", err)
		}
		select {
		case <-sweeps.C:
		case <-ctx.Done():
			return
		}
	}
}

// Sweep deletes the results that are beyond a limit, with their idempotency keys.
func (s Sweeper) Sweep(ctx context.Context, now time.Time) error {
	entries, err := s.Reader.Entries(ctx)
	if err != nil {
		return err
	}
	bytes := 0
	for _, entry := range entries {
		bytes += entry.size
	}
	oldest, count := now.Add(-s.Settings.Retention).UnixMilli(), 0
	for ; count < len(entries); count++ {
		if entries[count].endedUnixMs >= oldest && len(entries)-count <= s.Settings.MaxCount && bytes <= s.Settings.MaxBytes {
			break
		}
		bytes -= entries[count].size
	}
	for batch := range slices.Chunk(entries[:count], sweepBatch) {
		if done, err := s.delete(ctx, batch); !done {
			return err
		}
	}
	return nil
}

// delete does nothing if the batch's first result has gone already: the key that made that match
// may have made another since, and the floor must not fall.
func (s Sweeper) delete(ctx context.Context, batch []Entry) (done bool, err error) {
	records := s.Reader.store
	writes := []clientv3.Op{clientv3.OpPut(records.Key(floor), strconv.FormatInt(batch[len(batch)-1].revision, 10))}
	for _, entry := range batch {
		writes = append(writes, clientv3.OpDelete(records.Key(store.Results, entry.MatchID)),
			clientv3.OpDelete(records.CreationKey(entry.MatchID)))
	}
	ctx, cancel := records.Promptly(ctx)
	defer cancel()
	first := clientv3.ModRevision(records.Key(store.Results, batch[0].MatchID))
	reply, err := records.Client().Txn(ctx).If(clientv3.Compare(first, "=", batch[0].revision)).Then(writes...).Commit()
	if err != nil {
		return false, fmt.Errorf("delete old results: %w", err)
	}
	return reply.Succeeded, nil
}

// compactor notes etcd's revision, and one period later drops the history before it.
type compactor struct {
	revision int64
	noted    time.Time
}

func (c *compactor) step(ctx context.Context, records *store.Store, period time.Duration) error {
	if period == 0 || time.Since(c.noted) < period {
		return nil
	}
	ctx, cancel := records.Promptly(ctx)
	defer cancel()
	reply, err := records.Client().Get(ctx, records.Key(head))
	if err == nil && c.revision > 0 {
		_, err = records.Client().Compact(ctx, c.revision)
	}
	if err != nil && !errors.Is(err, rpctypes.ErrCompacted) && !errors.Is(err, rpctypes.ErrFutureRev) {
		return fmt.Errorf("compact etcd: %w", err)
	}
	if reply != nil {
		c.revision, c.noted = reply.Header.GetRevision(), time.Now()
	}
	return nil
}
