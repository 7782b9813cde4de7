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
