package snapshot

import (
	"context"
	"time"
)

// Tracer lets a load test time and check a client whose updates a game's bot consumes. Either may be nil.
type Tracer struct {
	// Snapshot is given the arrival time of each snapshot or frame. The client is locked meanwhile.
	Snapshot func(time.Time)
	// Event is given each event as the app reads it.
	Event func(payload []byte)
}

type traceKey struct{}

// WithTrace returns a context that traces a client which is joined under it.
func WithTrace(ctx context.Context, tracer Tracer) context.Context {
	return context.WithValue(ctx, traceKey{}, tracer)
}

// Trace returns what was given to WithTrace, if anything was.
func Trace(ctx context.Context) Tracer {
	tracer, _ := ctx.Value(traceKey{}).(Tracer)
	return tracer
}
