// Package wait pauses a goroutine for no longer than its context lasts.
package wait

import (
	"context"
	"time"
)

// Sleep reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	if d <= 0 {
		return ctx.Err() == nil
	}
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

var origin = time.Now()

// Beat sleeps for about a period, until a moment that the process's other chores share. Most of what an
// idle process costs is in waking up.
func Beat(ctx context.Context, period time.Duration) bool {
	now := time.Since(origin)
	return Sleep(ctx, (now+period).Round(period)-now)
}
