package player

import (
	"context"
	"time"
)

type traceKey struct{}

// WithSnapshotTrace returns a context that makes a client, joined under it, call f with the arrival
// time of each snapshot or frame. It lets a load test time a client whose updates a bot consumes.
// The client is locked during the call.
func WithSnapshotTrace(ctx context.Context, f func(time.Time)) context.Context {
	return context.WithValue(ctx, traceKey{}, f)
}

// SnapshotTrace returns the function given to WithSnapshotTrace, or nil.
func SnapshotTrace(ctx context.Context) func(time.Time) {
	f, _ := ctx.Value(traceKey{}).(func(time.Time))
	return f
}
