// Package results reads match results by cursor, and deletes old ones.
//
// A cursor is the etcd revision at which a result was stored. etcd cannot page by revision without
// reading every result, so a node that is asked for results keeps an index of them in memory.
package results

import (
	"cmp"
	"context"
	"slices"
	"sort"
	"sync"
	"unique"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/rally/rally/internal/store"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// Entry is what the index knows of a result: enough to filter, page and expire it.
type Entry struct {
	MatchID                   string
	CreatedUnixMs             int64
	Game, Node, Region, Queue string

	revision    int64
	endedUnixMs int64
	size        int
}

func entryOf(stored *mvccpb.KeyValue) Entry {
	var result storev1.Result
	_ = store.Decode(stored.Value, &result) // One that cannot be read still has its place in the order.
	match := result.GetMatch()
	shared := func(text string) string { return unique.Make(text).Value() }
	return Entry{
		MatchID: store.LastID(stored.Key), CreatedUnixMs: match.GetCreatedUnixMs(),
		Game: shared(match.GetGame()), Node: shared(match.GetOwnerName()),
		Region: shared(match.GetRegion()), Queue: shared(match.GetQueue()),
		revision: stored.ModRevision, endedUnixMs: result.GetEndedUnixMs(), size: len(stored.Value),
	}
}

// index is a store.Mirror of the results.
type index struct {
	listing []Entry

	mu sync.Mutex
	// entries is in order of revision. An element is never overwritten, so readers share the array.
	entries  []Entry
	revision int64
	changed  chan struct{}
}

func (x *index) Begin() { x.listing = nil }

func (x *index) List(page []*mvccpb.KeyValue) {
	for _, stored := range page {
		x.listing = append(x.listing, entryOf(stored))
	}
}

func (x *index) Listed(revision int64) {
	slices.SortFunc(x.listing, func(a, b Entry) int { return cmp.Compare(a.revision, b.revision) })
	x.publish(x.listing, revision)
	x.listing = nil
}

func (x *index) Change(events []*clientv3.Event) {
	entries, revision, _ := x.current()
	deleted := map[string]bool{}
	for _, event := range events {
		revision = event.Kv.ModRevision
		if event.Type == mvccpb.PUT {
			entries = append(entries, entryOf(event.Kv))
		} else {
			deleted[store.LastID(event.Kv.Key)] = true
		}
	}
	for ; len(entries) > 0 && deleted[entries[0].MatchID]; entries = entries[1:] {
		delete(deleted, entries[0].MatchID)
	}
	if len(deleted) > 0 { // Someone has deleted a result by hand.
		entries = slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return deleted[e.MatchID] })
	}
	x.publish(entries, revision)
}

func (x *index) publish(entries []Entry, revision int64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.entries, x.revision = entries, revision
	close(x.changed)
	x.changed = make(chan struct{})
}

func (x *index) current() ([]Entry, int64, <-chan struct{}) {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.entries, x.revision, x.changed
}

// await returns the entries once the index has heard of a revision.
func (x *index) await(ctx context.Context, revision int64) ([]Entry, error) {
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

func after(entries []Entry, revision int64) []Entry {
	return entries[sort.Search(len(entries), func(i int) bool { return entries[i].revision > revision }):]
}
