package results

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/rally/rally/internal/store"
	"github.com/rally/rally/internal/telemetry"
)

// Settings bound what ended matches leave in etcd. The oldest results go first.
type Settings struct {
	Retention time.Duration `yaml:"retention"`
	MaxCount  int           `yaml:"maxCount"`
	MaxBytes  int           `yaml:"maxBytes"`
	// CompactEvery is how much of etcd's history is kept. Zero leaves compaction to etcd's operator.
	CompactEvery time.Duration `yaml:"compactEvery" zero:"ok"`
}

// DefaultSettings fit results and reports in a quarter of etcd's default quota of 2 GiB.
func DefaultSettings() Settings {
	return Settings{Retention: 24 * time.Hour, MaxCount: 200_000, MaxBytes: 256 << 20, CompactEvery: 5 * time.Minute}
}

// Sweeper deletes old results and compacts etcd. One node at a time runs it.
type Sweeper struct {
	reader    *Reader
	settings  Settings
	log       *slog.Logger
	compactor compactor
}

// NewSweeper returns a sweeper that does nothing until it is run.
func NewSweeper(reader *Reader, settings Settings, metrics *telemetry.Metrics, log *slog.Logger) *Sweeper {
	return &Sweeper{reader, settings, log, compactor{store: reader.store, period: settings.CompactEvery, metrics: metrics, log: log}}
}

// Run sweeps until ctx ends.
func (s *Sweeper) Run(ctx context.Context) {
	sweeps := time.NewTicker(min(max(s.settings.Retention/4, 100*time.Millisecond), 10*time.Second))
	defer sweeps.Stop()
	for {
		err := errors.Join(s.Sweep(ctx, time.Now()), s.compactor.step(ctx))
		if err != nil && ctx.Err() == nil {
			s.log.Warn("old records were not cleared, and will be tried again", "error", err)
		}
		select {
		case <-sweeps.C:
		case <-ctx.Done():
			return
		}
	}
}

// Sweep deletes the results that are beyond a limit, with their idempotency keys, and the reports. Each
// kind has the limits to itself, so that a flood of reports costs no match its result.
func (s *Sweeper) Sweep(ctx context.Context, now time.Time) error {
	all, err := s.reader.sync(ctx)
	if err != nil {
		return err
	}
	return errors.Join(
		s.reader.store.DeleteResults(ctx, s.settings.excess(all.results, now)),
		s.reader.store.DeleteResults(ctx, s.settings.excess(all.reports, now)))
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
