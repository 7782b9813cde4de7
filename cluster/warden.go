package cluster

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rally/rally/cluster/internal/shelf"
	"github.com/rally/rally/internal/base/wait"
	"github.com/rally/rally/internal/store"
)

const (
	// timersEvery is how late a parked match's timer may be. Its tick is the right one all the same.
	timersEvery = 500 * time.Millisecond
	// maxTimerWakes is how many matches are woken for their timers at once.
	maxTimerWakes = 16
	// maxTimerFailures end a pass, since the cause is then the cluster's and not the matches'.
	maxTimerFailures = 256
	countEvery       = time.Minute
	// sweepPause spreads a sweep over time: 100,000 matches take half an hour.
	sweepPause = 20 * time.Millisecond
	// firstSweepAfter, if less than the interval, lets nodes that are replaced often sweep too.
	firstSweepAfter = 10 * time.Minute
)

// warden looks after the parked matches, for the whole cluster. It keeps nothing about any of them.
type warden struct {
	waker      *waker
	records    *recordReader
	shelf      *shelf.Shelf
	sweepEvery time.Duration
	instruments
}

func (w *warden) tend(ctx context.Context) {
	var chores sync.WaitGroup
	defer chores.Wait()
	chores.Go(func() {
		for pause := min(firstSweepAfter, w.sweepEvery); wait.Sleep(ctx, pause); pause = w.sweepEvery {
			w.sweep(ctx)
		}
	})
	chores.Go(func() {
		defer w.metrics.ParkedMatches.Set(0)
		for more := true; more; more = wait.Sleep(ctx, countEvery) {
			if count, err := w.records.store.CountParked(ctx); err == nil {
				w.metrics.ParkedMatches.Set(count)
			}
		}
	})
	for more := true; more; more = wait.Beat(ctx, timersEvery) {
		w.wakeDue(ctx)
	}
}

func (w *warden) wakeDue(ctx context.Context) {
	var waking errgroup.Group
	var failures atomic.Int32
	waking.SetLimit(maxTimerWakes)
	for id, err := range w.records.store.DueParked(ctx, time.Now()) {
		if err != nil || failures.Load() >= maxTimerFailures {
			break
		}
		waking.Go(func() error {
			found, err := w.records.lookUp(ctx, id)
			if parked := found.Parked; parked.Match != nil && parked.GetParking().GetWakeUnixMs() <= time.Now().UnixMilli() {
				_, err = w.waker.wake(ctx, parked, forTimer)
			}
			if err != nil && !lasting(err) {
				failures.Add(1)
			}
			return nil
		})
	}
	_ = waking.Wait()
}

func (w *warden) sweep(ctx context.Context) {
	deleted, err := w.shelf.Sweep(ctx, func(ctx context.Context, id string) (store.Found, error) {
		wait.Sleep(ctx, sweepPause)
		ctx, cancel := w.records.store.WithTimeout(ctx)
		defer cancel()
		return w.records.store.Find(ctx, id)
	}, time.Now())
	if err != nil && ctx.Err() == nil {
		w.log.Warn("old checkpoints were not cleared, and will be tried again", "error", err)
	} else if deleted > 0 {
		w.log.Info("deleted checkpoints that were left behind", "count", deleted)
	}
}
