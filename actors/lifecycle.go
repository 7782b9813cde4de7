package actors

import (
	"context"
	"sync"
	"sync/atomic"

	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// phase is how far a match has come on this node. It only ever rises, and may skip.
type phase uint32

const (
	// started has been told to Run. Whether it ticks just now is its owner's business. Before that,
	// clients cannot reach it, and the node may not own it.
	started phase = iota + 1
	// finished has committed its last tick. Its actor goes on serving clients until it closes.
	finished
	// aborted was ended without a last tick, and its actor answers no more. Its clients are not told,
	// since another node may yet take the match on.
	aborted
	// concluded was aborted, and has its result stored. Its channels tell the clients.
	concluded
	// closed has left the node.
	closed
)

// lifecycle is a match's phase, for every goroutine that has to know it. The actor, the watchdog
// and the cluster may each move it on, and whoever makes a move does what that move calls for.
type lifecycle struct {
	// mu orders the moves. The phase can be read without it.
	mu           sync.Mutex
	phase        atomic.Uint32
	wasConcluded atomic.Bool
	// ending is set by the first move to finished or aborted, and never changes.
	ending *logv1.Ending

	// serving ends on the move to aborted or closed. Its cause is ErrEnded or ErrClosed, by which
	// came first.
	serving context.Context //nolint:containedctx // It is the match's own, not a request's.
	halt    context.CancelCauseFunc
}

func (l *lifecycle) init() { l.serving, l.halt = context.WithCancelCause(context.Background()) }

// advance moves on to a phase, and reports false if the match has reached it already. Moves to
// finished and aborted bring an ending.
func (l *lifecycle) advance(to phase, ending *logv1.Ending) (from phase, moved bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	from = l.current()
	if from >= to {
		return from, false
	}
	if l.ending == nil {
		l.ending = ending
	}
	l.phase.Store(uint32(to))
	switch to {
	case aborted:
		l.halt(ErrEnded)
	case concluded:
		l.wasConcluded.Store(true)
	case closed:
		l.halt(ErrClosed)
	}
	return from, true
}

func (l *lifecycle) current() phase { return phase(l.phase.Load()) }

// halted tells that the actor answers no more.
func (l *lifecycle) halted() bool { return l.current() >= aborted }

func (l *lifecycle) closed() bool { return l.current() == closed }

// concluded still holds after the match has closed.
func (l *lifecycle) concluded() bool { return l.wasConcluded.Load() }

// ended is nil unless the match ended on this node.
func (l *lifecycle) ended() *logv1.Ending {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ending
}
