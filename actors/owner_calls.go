package actors

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rally/rally/game"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// How an owner tries a call to the outside world. The wait between attempts doubles.
const (
	callAttempts = 5
	callTimeout  = 10 * time.Second
	callBackoff  = 250 * time.Millisecond
)

// startCalls makes a game's calls once the tick in progress has committed.
func (o *owner) startCalls(calls []*logv1.Call) {
	for _, call := range calls {
		service := o.match.definition.Services[call.Service]
		// The seed keeps apart two matches that were given the same id, one after the other.
		request := game.Request{
			Key: fmt.Sprintf("%s-%x-%d", o.match.id, o.sim.Start().Seed>>32, call.Id), MatchID: o.match.id, Payload: call.Payload,
		}
		o.onCommit(func() {
			go func() {
				answer := &logv1.Answer{Call: call.Id}
				var err error
				if answer.Payload, err = callWithRetries(o.calls, service, request); err != nil {
					answer.Failure = "call failed: " + describe(err)
				}
				// A call that was cut short has not failed: the next owner makes it again.
				if o.calls.Err() == nil {
					o.match.tell(task(func(o *owner) { o.answers = append(o.answers, answer) }))
				}
			}()
		})
	}
}

func callWithRetries(ctx context.Context, service game.Service, request game.Request) ([]byte, error) {
	for attempt := 1; ; attempt++ {
		payload, err := callOnce(ctx, service, request)
		switch {
		case err == nil && len(payload) > game.MaxMessage:
			return nil, fmt.Errorf("the answer has %d bytes, over the limit of %d", len(payload), game.MaxMessage)
		case err == nil:
			return slices.Clone(payload), nil
		case attempt == callAttempts:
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
