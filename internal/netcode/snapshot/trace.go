package snapshot

import (
	"context"
	"time"
)

type traceKey struct{}

// WithTrace returns a context that makes a client, joined under it, call f with the arrival
// time of each snapshot or frame. It lets a load test time a client whose updates a bot consumes.
// The client is locked during the call.
func WithTrace(ctx context.Context, f func(time.Time)) context.Context {
	return context.WithValue(ctx, traceKey{}, f)
}

// Trace returns the function given to WithTrace, or nil.
func Trace(ctx context.Context) func(time.Time) {
	f, _ := ctx.Value(traceKey{}).(func(time.Time))
	return f
}
