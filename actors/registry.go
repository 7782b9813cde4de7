package actors

import (
	"maps"
	"slices"
	"sync"
)

// registry lists a node's matches. Its lock is taken when a match opens, runs or closes, and when
// a link arrives. A tick never takes it, and it guards nothing but the maps.
type registry struct {
	mu sync.Mutex
	// open has every match that is not closed. Two may share an id, in different epochs.
	open map[*Match]struct{}
	// published has those of open that clients may reach.
	published map[string]*Match
}

func newRegistry() *registry {
	return &registry{open: map[*Match]struct{}{}, published: map[string]*Match{}}
}

func (r *registry) add(m *Match) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open[m] = struct{}{}
}

func (r *registry) publish(m *Match) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, open := r.open[m]; open {
		r.published[m.id] = m
	}
}

func (r *registry) remove(m *Match) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.open, m)
	if r.published[m.id] == m {
		delete(r.published, m.id)
	}
}

// find returns the match that clients reach by an id, or nil.
func (r *registry) find(id string) *Match {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.published[id]
}

func (r *registry) all() []*Match {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.open))
}
