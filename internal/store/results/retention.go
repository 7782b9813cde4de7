package results

import (
	"context"
	"errors"
	"log/slog"
	"time"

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
	return s.Reader.store.DeleteResults(ctx, s.Settings.excess(entries, now))
}

// excess returns the oldest results, as many as must go for the rest to be within every limit.
func (s Settings) excess(entries []store.ResultEntry, now time.Time) []store.ResultEntry {
	bytes := 0
	for _, entry := range entries {
		bytes += entry.Size
	}
	oldest := now.Add(-s.Retention).UnixMilli()
	for i, entry := range entries {
		if entry.EndedUnixMs >= oldest && len(entries)-i <= s.MaxCount && bytes <= s.MaxBytes {
			return entries[:i]
		}
		bytes -= entry.Size
	}
	return entries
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
	present, err := records.Compact(ctx, c.revision)
	if err == nil {
		c.revision, c.noted = present, time.Now()
	}
	return err
}
