package cluster

import (
	"context"
	"fmt"
	"sync"

	"github.com/rally/rally/internal/store"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// faultBook follows the reports of the nodes that a game has killed. Such a node cannot count its own death.
type faultBook struct {
	instruments

	mu sync.Mutex
	// faults is nil until the first listing. It has an element at most for each death of a node in store.FaultLife.
	faults map[string]*storev1.Fault
}

func (b *faultBook) follow(ctx context.Context, records *store.Store) {
	records.MirrorFaults(ctx, store.Mirror[store.FaultChange]{
		Replace: func(listing []store.FaultChange, _ int64) { b.take(listing, true) },
		Apply:   func(changes []store.FaultChange, _ int64) { b.take(changes, false) },
	})
}

func (b *faultBook) take(changes []store.FaultChange, replace bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	known := b.faults
	if replace {
		b.faults = map[string]*storev1.Fault{}
	}
	for _, change := range changes {
		fault := change.Fault
		if fault == nil {
			delete(b.faults, change.MatchID)
			continue
		}
		if known != nil && known[change.MatchID] == nil {
			b.metrics.FatalFaults.Inc()
			b.log.Error("a match killed its node", "match", fault.GetMatchId(), "game", fault.GetGame(), "killed", fault.GetNodeName(),
				"cause", fault.GetCause(), "stack", fault.GetStack())
		}
		b.faults[change.MatchID] = fault
	}
}

// against returns the report of a node that died creating a match from a setup, or nil.
func (b *faultBook) against(setup string) *storev1.Fault {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, fault := range b.faults {
		if fault.GetSetup() == setup {
			return fault
		}
	}
	return nil
}

func refusalFor(fault *storev1.Fault) error {
	return fmt.Errorf("%w: starting %s with these params killed node %s (%s), so they are refused for %v; the nodes' logs have the stack",
		ErrInvalid, fault.GetGame(), fault.GetNodeName(), fault.GetCause(), store.FaultLife)
}
