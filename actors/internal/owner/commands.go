package owner

import (
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/base/ring"
)

const (
	// One seat's commands in one tick. The rest wait for the next, so a burst cannot stall the match.
	commandsPerTick     = 64
	commandBytesPerTick = game.MaxMessage
	// One seat's waiting commands. A client that keeps to its send window never gets near these.
	maxWaitingCommands     = 1024
	maxWaitingCommandBytes = 1 << 20
)

// commandQueue holds a seat's commands until their tick. None of them has been acknowledged, so if
// it is lost, the client's resume brings them all again.
type commandQueue struct {
	// waiting is numbered without gaps from the one after the seat's CommandPosition.
	waiting ring.Queue[*Command]
	// bytes sums their payloads, and passes its limit by at most one command.
	bytes int
}

func (q *commandQueue) len() int { return q.waiting.Len() }

func (q *commandQueue) full() bool {
	return q.waiting.Len() >= maxWaitingCommands || q.bytes > maxWaitingCommandBytes
}

func (q *commandQueue) push(c *Command) {
	q.waiting.Push(c)
	q.bytes += len(c.Payload)
}

// pop takes the next command. It returns nil if there is none, or that is for a later tick.
func (q *commandQueue) pop(tick uint64) *Command {
	if q.waiting.Len() == 0 || (*q.waiting.At(0)).Tick > tick {
		return nil
	}
	c := q.waiting.Pop()
	q.bytes -= len(c.Payload)
	return c
}
