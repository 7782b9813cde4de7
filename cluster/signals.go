package cluster

import (
	"context"
	"sync"
)

// anyMatch is the topic of those who wait on the node as a whole. No match has this id.
const anyMatch = ""

// signals wake those who wait for something to become true of a match. Time passing wakes them all,
// at each of the replica's ticks, which also keeps the table from growing.
type signals struct {
	closed <-chan struct{}

	mu      sync.Mutex
	waiting map[string]chan struct{}
}

func newSignals(closed <-chan struct{}) *signals {
	return &signals{closed: closed, waiting: map[string]chan struct{}{}}
}

// until waits for a condition. It reports false if ctx ended or the cluster closed first.
func (s *signals) until(ctx context.Context, matchID string, condition func() bool) bool {
	for {
		changed := s.next(matchID)
		if condition() {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		case <-s.closed:
			return false
		}
	}
}

func (s *signals) next(matchID string) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting[matchID] == nil {
		s.waiting[matchID] = make(chan struct{})
	}
	return s.waiting[matchID]
}

func (s *signals) notify(matchID string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wake(matchID)
	s.wake(anyMatch)
}

func (s *signals) notifyAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for topic := range s.waiting {
		s.wake(topic)
	}
}

func (s *signals) wake(topic string) {
	if changed := s.waiting[topic]; changed != nil {
		close(changed)
		delete(s.waiting, topic)
	}
}

// poke wakes the goroutine that reads a channel of one slot, unless it has been woken already.
func poke(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
