// Package results reads match results by cursor, and deletes old ones.
//
// A cursor has the etcd revision at which a result was stored. etcd cannot page by revision without
// reading every result, so a node that is asked for results keeps an index of them in memory.
package results

import (
	"cmp"
	"context"
	"slices"
	"sort"
	"sync"

	"github.com/rally/rally/internal/store"
)

// index is a copy of the results' entries.
type index struct {
	mu sync.Mutex
	// entries is in order of revision. An element is never overwritten, so readers share the array.
	entries  []store.ResultEntry
	revision int64
	changed  chan struct{}
}

func (x *index) replace(listing []store.ResultEntry, revision int64) {
	slices.SortFunc(listing, func(a, b store.ResultEntry) int { return cmp.Compare(a.Revision, b.Revision) })
	x.publish(listing, revision)
}

func (x *index) apply(changes []store.ResultEntry, revision int64) {
	entries, _, _ := x.current()
	deleted := map[string]bool{}
	for _, change := range changes {
		if change.Deleted {
			deleted[change.MatchID] = true
		} else {
			entries = append(entries, change)
		}
	}
	for ; len(entries) > 0 && deleted[entries[0].MatchID]; entries = entries[1:] {
		delete(deleted, entries[0].MatchID)
	}
	if len(deleted) > 0 { // Someone has deleted a result by hand.
		entries = slices.DeleteFunc(slices.Clone(entries), func(e store.ResultEntry) bool { return deleted[e.MatchID] })
	}
	x.publish(entries, revision)
}

// outdate makes readers wait for the next listing.
func (x *index) outdate() { x.publish(nil, 0) }

func (x *index) publish(entries []store.ResultEntry, revision int64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.entries, x.revision = entries, revision
	close(x.changed)
	x.changed = make(chan struct{})
}

func (x *index) current() ([]store.ResultEntry, int64, <-chan struct{}) {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.entries, x.revision, x.changed
}

// await returns the entries once the index has heard of a revision.
func (x *index) await(ctx context.Context, revision int64) ([]store.ResultEntry, error) {
	for {
		entries, heard, changed := x.current()
		if heard >= revision {
			return entries, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func after(entries []store.ResultEntry, revision int64) []store.ResultEntry {
	return entries[sort.Search(len(entries), func(i int) bool { return entries[i].Revision > revision }):]
}
