package cluster

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/rally/rally/cluster/internal/replica"
	"github.com/rally/rally/internal/telemetry"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// matchTable lists the matches on this node. They are added and retired under the replication's
// lock, so a holder of that lock sees just the matches that the replica owns.
type matchTable struct {
	changes *signals
	metrics *telemetry.Metrics

	mu sync.Mutex
	// owned are those that the node owns or is creating.
	owned map[string]*hosted
	// parting are those that have ended or left, and are still telling their clients.
	parting map[string]*hosted
}

func newMatchTable(changes *signals, metrics *telemetry.Metrics) *matchTable {
	return &matchTable{changes: changes, metrics: metrics, owned: map[string]*hosted{}, parting: map[string]*hosted{}}
}

// add lists a match as this node's, until the replica stops it or ctx ends.
func (t *matchTable) add(ctx context.Context, record *storev1.Match) *hosted {
	h := &hosted{id: record.GetId(), game: record.GetGame(), traceparent: record.GetTraceparent(), table: t, updated: make(chan struct{}, 1), state: hostedState{summary: record.GetSummary()}}
	h.lag.into = &t.metrics.ReplicationLag
	h.owned, h.disown = context.WithCancel(ctx)
	if replica.Parks(record) {
		h.keeper = newKeeper(h.owned)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.uncount(h.id)
	t.owned[h.id] = h
	t.metrics.Game(h.game).Matches.Add(1)
	return h
}

func (t *matchTable) retire(h *hosted) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.uncount(h.id)
	delete(t.owned, h.id)
	t.parting[h.id] = h
}

func (t *matchTable) uncount(id string) {
	if h := t.owned[id]; h != nil {
		t.metrics.Game(h.game).Matches.Add(-1)
	}
}

// remove forgets a retired match whose actor has gone.
func (t *matchTable) remove(h *hosted) {
	t.mu.Lock()
	if t.parting[h.id] == h {
		delete(t.parting, h.id)
	}
	t.mu.Unlock()
	t.changes.notify(h.id)
}

// find returns nil for what it does not have.
func (t *matchTable) find(id string) (owned, parting *hosted) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.owned[id], t.parting[id]
}

func (t *matchTable) get(id string) *hosted {
	owned, _ := t.find(id)
	return owned
}

func (t *matchTable) all() []*hosted {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Values(t.owned))
}

func (t *matchTable) allParting() []*hosted {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Values(t.parting))
}

func (t *matchTable) count() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.owned)
}

// survey counts the matches that are asleep, and those whose last checkpoint was not stored.
func (t *matchTable) survey() (asleep, unstored int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, h := range t.owned {
		if actor := h.actor.Load(); actor != nil && actor.Asleep() {
			asleep++
		}
		if h.keeper != nil && h.keeper.failure.Load() != nil {
			unstored++
		}
	}
	return asleep, unstored
}

func (t *matchTable) countParting() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.parting)
}
