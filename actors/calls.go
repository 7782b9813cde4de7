package actors

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rally/rally/game"
)

// How a game's call to the outside world is tried. The wait between attempts doubles.
const (
	callAttempts = 5
	callTimeout  = 10 * time.Second
	callBackoff  = 250 * time.Millisecond
	// longestCall is more than every attempt and wait together.
	longestCall = 2 * callAttempts * callTimeout
)

func callWithRetries(ctx context.Context, service game.Service, request game.Request) ([]byte, error) {
	for attempt := 1; ; attempt++ {
		payload, err := callOnce(ctx, service, request)
		switch {
		case err == nil && len(payload) > game.MaxMessage:
			return nil, fmt.Errorf("the answer has %d bytes, over the limit of %d", len(payload), game.MaxMessage)
		case err == nil:
			return slices.Clone(payload), nil
		case attempt == callAttempts, errors.As(err, new(*game.PermanentError)):
			return nil, err
		}
		select {
		case <-time.After(callBackoff << (attempt - 1)):
		case <-ctx.Done():
			return nil, ctx.Err()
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
