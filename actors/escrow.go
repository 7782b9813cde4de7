package actors

import (
	"sync"

	"github.com/rally/rally/actors/internal/owner"
	"github.com/rally/rally/internal/base/ring"
)

// escrow is a match's owner.Escrow. It holds no more than the owner's own commit queue.
type escrow struct {
	mu   sync.Mutex
	held ring.Queue[heldDelivery]
}

type heldDelivery struct {
	index    uint64
	to       owner.Holder
	delivery owner.Delivery
}

func (e *escrow) Hold(index uint64, to owner.Holder, delivery owner.Delivery) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.held.Push(heldDelivery{index, to, delivery})
}

func (e *escrow) Sent(index uint64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for e.held.Len() > 0 && e.held.At(0).index <= index {
		e.held.Pop()
	}
}

// release sends all that is held. A connection skips the messages that it has had.
func (e *escrow) release(channels owner.Channels) {
	e.mu.Lock()
	held := e.held
	e.held = ring.Queue[heldDelivery]{}
	e.mu.Unlock()
	for held.Len() > 0 {
		next := held.Pop()
		channels.Tell(next.to, &next.delivery)
	}
}
