// Package results reads the results of matches and the reports of rounds by cursor, and deletes old ones.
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

// entries lists each kind in order of revision. An element is never overwritten, so readers share the arrays.
type entries struct{ results, reports []store.ResultEntry }

func (e entries) with(changes []store.ResultEntry) entries {
	deleted := map[store.ResultID]bool{}
	for _, change := range changes {
		switch {
		case change.Deleted:
			deleted[change.ResultID] = true
		case change.Report != 0:
			e.reports = append(e.reports, change)
		default:
			e.results = append(e.results, change)
		}
	}
	kinds := []*[]store.ResultEntry{&e.results, &e.reports}
	for _, kept := range kinds {
		for ; len(*kept) > 0 && deleted[(*kept)[0].ResultID]; *kept = (*kept)[1:] {
			delete(deleted, (*kept)[0].ResultID)
		}
	}
	if len(deleted) > 0 { // Someone has deleted one by hand.
		for _, kept := range kinds {
			*kept = slices.DeleteFunc(slices.Clone(*kept), func(entry store.ResultEntry) bool { return deleted[entry.ResultID] })
		}
	}
	return e
}

// of leaves out what a feed does not carry.
func (e entries) of(feed Feed) entries {
	if feed == ResultsOnly {
		e.reports = nil
	}
	return e
}

// oldestAfter lists in order the first entries after a revision: limit of them at least, if there are so many.
func (e entries) oldestAfter(revision int64, limit int) []store.ResultEntry {
	results, reports := after(e.results, revision), after(e.reports, revision)
	return merge(results[:min(len(results), limit)], reports[:min(len(reports), limit)])
}

// newest is the same for the last entries.
func (e entries) newest(limit int) []store.ResultEntry {
	return merge(e.results[max(len(e.results)-limit, 0):], e.reports[max(len(e.reports)-limit, 0):])
}

func merge(a, b []store.ResultEntry) []store.ResultEntry {
	if len(b) == 0 {
		return a
	}
	merged := slices.Concat(a, b)
	slices.SortFunc(merged, byRevision)
	return merged
}

func byRevision(a, b store.ResultEntry) int { return cmp.Compare(a.Revision, b.Revision) }

func after(entries []store.ResultEntry, revision int64) []store.ResultEntry {
	return entries[sort.Search(len(entries), func(i int) bool { return entries[i].Revision > revision }):]
}

// index is a copy of the entries.
type index struct {
	mu       sync.Mutex
	entries  entries
	revision int64
	changed  chan struct{}
}

func (x *index) replace(listing []store.ResultEntry, revision int64) {
	slices.SortFunc(listing, byRevision)
	x.publish(entries{}.with(listing), revision)
}

func (x *index) apply(changes []store.ResultEntry, revision int64) {
	kept, _, _ := x.current()
	x.publish(kept.with(changes), revision)
}

// outdate makes readers wait for the next listing.
func (x *index) outdate() { x.publish(entries{}, 0) }

func (x *index) publish(kept entries, revision int64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.entries, x.revision = kept, revision
	close(x.changed)
	x.changed = make(chan struct{})
}

func (x *index) current() (entries, int64, <-chan struct{}) {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.entries, x.revision, x.changed
}

// await returns the entries once the index has heard of a revision.
func (x *index) await(ctx context.Context, revision int64) (entries, error) {
	for {
		kept, heard, changed := x.current()
		if heard >= revision {
			return kept, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return entries{}, ctx.Err()
		}
	}
}
