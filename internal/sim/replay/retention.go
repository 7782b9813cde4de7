package replay

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/rally/rally/internal/base/wait"
)

const (
	// recentlyWritten is how long after its last write a match may still be running on some node.
	recentlyWritten = time.Minute
	// surveyPace is how many matches a sweep may look at for each second until the next, so that a large
	// archive costs a node no more CPU than a small one.
	surveyPace = 20
)

type storedMatch struct {
	folder  string
	bytes   int64
	written time.Time
}

func (m *storedMatch) count(bytes int64, written time.Time) {
	m.bytes += bytes
	if written.After(m.written) {
		m.written = written
	}
}

// Retain keeps an archive within its limits until ctx ends.
func Retain(ctx context.Context, archive Archive, settings Settings, log *slog.Logger) {
	for {
		surveyed, err := sweep(ctx, archive, settings, time.Now())
		if err != nil && ctx.Err() == nil {
			log.Warn("cannot delete old replays", "error", err)
		}
		if !wait.Sleep(ctx, max(settings.SweepInterval, time.Duration(surveyed)*time.Second/surveyPace)) {
			return
		}
	}
}

// sweep deletes whole matches, oldest first, until the archive is within its limits. Several nodes
// may sweep at once, so any file may vanish meanwhile.
func sweep(ctx context.Context, archive Archive, settings Settings, now time.Time) (surveyed int, err error) {
	matches, err := archive.survey(ctx)
	var total int64
	for _, match := range matches {
		total += match.bytes
	}
	slices.SortFunc(matches, func(a, b storedMatch) int { return a.written.Compare(b.written) })
	for _, match := range matches {
		age := now.Sub(match.written)
		if ctx.Err() != nil || age < recentlyWritten || age <= settings.MaxAge && total <= settings.MaxBytes {
			break
		}
		total -= match.bytes
		err = cmp.Or(err, archive.remove(ctx, match))
	}
	return len(matches), err
}
