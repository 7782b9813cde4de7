package owner

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// calls passes a game's calls to the outside world, and its answers back. The sim knows which calls
// are open, so each new owner makes those again, with the same keys.
type calls struct {
	sim     *sim.Sim
	draft   *draft
	commits *commitQueue
	call    func(call *logv1.Call, service game.Service, request game.Request)
	// answers wait for the next tick. There is at most one for each open call.
	answers []*logv1.Answer
}

// start makes calls once the tick in progress has committed.
func (c *calls) start(calls []*logv1.Call) {
	for _, call := range calls {
		start, service := c.sim.Start(), c.sim.Definition().Services[call.Service]
		// The seed keeps apart two matches that were given the same id, one after the other.
		key := fmt.Sprintf("%s-%x-%d", start.MatchId, start.Seed>>32, call.Id)
		if call.Timeline != 0 {
			key += fmt.Sprintf("-%d", call.Timeline)
		}
		c.commits.onCommit(func() {
			c.call(call, service, game.Request{Key: key, MatchID: start.MatchId, Payload: call.Payload})
		})
	}
}

func (c *calls) answer(id uint64, payload []byte, err error) {
	answer := &logv1.Answer{Call: id, Payload: payload}
	if _, final := errors.AsType[*game.PermanentError](err); final && describe(err) != "" {
		answer.Failure = describe(err)
	} else if err != nil {
		answer.Failure = "call failed: " + describe(err)
	}
	c.answers = append(c.answers, answer)
}

// underWay tells whether any call has yet to be answered.
func (c *calls) underWay() bool {
	return slices.ContainsFunc(c.sim.Calls(), func(call *logv1.Call) bool {
		return !slices.ContainsFunc(c.answers, func(answer *logv1.Answer) bool { return answer.Call == call.Id })
	})
}

func (c *calls) gather() { c.draft.Answers, c.answers = c.answers, nil }

// abandon takes back the answers of a tick that a crash cut short. Those of a tick that was logged
// have been used, and lockstep clients would run them again.
func (c *calls) abandon() {
	if c.draft.Tick > c.sim.Tick() {
		c.answers = append(c.answers, c.draft.Answers...)
	}
	c.draft.Answers = nil
}
