package client

import (
	"context"
	"errors"

	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// Why a Request has no reply. The client carries on.
var (
	// ErrRejected means that the game never saw the command, as for [Rejected].
	ErrRejected = errors.New("the command was rejected")
	// ErrReplyLost means that a Resync came first. The command may or may not have had its effect.
	ErrReplyLost = errors.New("the reply may have been lost in a resync")
)

// RefusedError is the game's own no to a command, such as an illegal move.
type RefusedError struct{ Reason string }

func (e *RefusedError) Error() string { return e.Reason }

// Reply is the game's answer to a command that no Request is waiting on.
type Reply struct {
	// Command is the number that Send returned.
	Command uint64
	Payload []byte
	// Err is nil, or a [*RefusedError].
	Err error
}

func (Reply) update() {}

func replyOf(reply *wirev1.Reply) Reply {
	if reply.Refused {
		return Reply{Command: reply.Command, Err: &RefusedError{Reason: string(reply.Payload)}}
	}
	return Reply{Command: reply.Command, Payload: reply.Payload}
}

// Request sends a command as Send does, and waits for the game's reply, across resumes and failovers.
// The error may be a [*RefusedError], or ErrClosed if the client stops first. Ending ctx does not take the
// command back. Replies queue behind events, so the app must go on reading its updates.
func (c *Client) Request(ctx context.Context, command []byte) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	answered := make(chan Reply, 1)
	number, err := c.machine.Send(command, c.lock())
	if err == nil {
		c.updates.requests[number] = answered
	}
	c.unlock()
	if err != nil {
		return nil, err
	}
	select {
	case reply := <-answered:
		return reply.Payload, reply.Err
	case <-ctx.Done():
		c.mu.Lock()
		defer c.mu.Unlock()
		if !c.updates.requests.forget(number) {
			reply := <-answered
			return reply.Payload, reply.Err
		}
		return nil, ctx.Err()
	}
}

// requests are those that await a reply, by their commands' numbers. The client's mutex guards them.
type requests map[uint64]chan<- Reply

// answer reports whether anyone was waiting.
func (r requests) answer(reply Reply) bool {
	if waiting := r[reply.Command]; waiting != nil {
		waiting <- reply
	}
	return r.forget(reply.Command)
}

func (r requests) forget(number uint64) (found bool) {
	_, found = r[number]
	delete(r, number)
	return found
}

func (r requests) failAll(err error) {
	for number := range r {
		r.answer(Reply{Command: number, Err: err})
	}
}
