package actors

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/telemetry"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// How a game's call to the outside world is tried. The wait between attempts doubles.
const (
	callAttempts = 5
	callTimeout  = 10 * time.Second
	callBackoff  = 250 * time.Millisecond
	// longestCall is more than every attempt and wait together.
	longestCall = 2 * callAttempts * callTimeout
)

// call makes one under a span of its own, which the service's context carries on.
func (a *matchActor) call(call *logv1.Call, service game.Service, request game.Request) {
	m := a.match
	go func() {
		ctx, span := m.host.tracer.Start(telemetry.Under(a.calls, m.traceparent), "game.call", telemetry.Match(m.id), telemetry.Epoch(m.epoch),
			telemetry.String("service", call.Service), telemetry.Int("call", call.Id), telemetry.Int("tick", call.Id/game.MaxCalls))
		payload, attempts, err := callWithRetries(ctx, service, request)
		span.Set(telemetry.Int("attempts", attempts))
		span.End(err)
		// A call that was cut short has not failed: the next owner makes it again.
		if a.calls.Err() != nil {
			return
		}
		m.metrics.Calls.Inc(call.Service)
		if err != nil {
			m.metrics.CallsFailed.Inc(call.Service)
			m.logger.Error("a call to the outside world failed", "service", call.Service, "key", request.Key, "tick", call.Id/game.MaxCalls,
				"attempts", attempts, "error", fmt.Sprintf("%.512s", err.Error()))
		}
		m.tell(task(func(a *matchActor) { a.owner.Answer(call.Id, payload, err) }))
	}()
}

func callWithRetries(ctx context.Context, service game.Service, request game.Request) (answer []byte, attempts int, err error) {
	for attempt := 1; ; attempt++ {
		payload, err := callOnce(ctx, service, request)
		switch {
		case err == nil && len(payload) > game.MaxMessage:
			return nil, attempt, fmt.Errorf("the answer has %d bytes, over the limit of %d", len(payload), game.MaxMessage)
		case err == nil:
			return slices.Clone(payload), attempt, nil
		case attempt == callAttempts, errors.As(err, new(*game.PermanentError)):
			return nil, attempt, err
		}
		select {
		case <-time.After(callBackoff << (attempt - 1)):
		case <-ctx.Done():
			return nil, attempt, ctx.Err()
		}
	}
}

func callOnce(ctx context.Context, service game.Service, request game.Request) (payload []byte, err error) {
	defer func() {
		if reason := recover(); reason != nil {
			err = fmt.Errorf("the service panicked: %v", reason)
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	request.Payload = slices.Clone(request.Payload)
	return service(ctx, request)
}
