package results

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/rally/rally/internal/store"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// pageBytes keeps a page well under the 4 MB that gRPC clients accept, though JSON data grows
// several times as a protobuf Struct.
const pageBytes = 512 << 10

var (
	// ErrBadCursor means that this cluster never gave out the cursor.
	ErrBadCursor = errors.New("not a cursor of this cluster")
	// ErrCursorExpired means that results after the cursor have been deleted.
	ErrCursorExpired = errors.New("the cursor is older than the retention, so results after it have been deleted; " +
		"leave it out to go on from the oldest result kept")
	// ErrCursorRestored means that the cursor is of a history that etcd no longer has.
	ErrCursorRestored = errors.New("etcd has been restored or replaced since the cursor was given out, so results may have been lost; " +
		"leave it out to read again from the oldest result kept, and skip the ids that you have")
)

// Reader reads the results of a cluster.
type Reader struct {
	store *store.Store
	index index
	start func()
	plain func() bool
}

// NewReader returns a reader that works until ctx ends. It costs nothing until it is first used.
// plain reports whether some node reads cursors only in the first release's form.
func NewReader(ctx context.Context, s *store.Store, plain func() bool) *Reader {
	r := &Reader{store: s, plain: plain, index: index{changed: make(chan struct{})}}
	mirror := store.Mirror[store.ResultEntry]{Replace: r.index.replace, Apply: r.index.apply, Outdate: r.index.outdate}
	r.start = sync.OnceFunc(func() { go s.MirrorResults(ctx, mirror) })
	return r
}

// Page is some results in the order in which they were stored, and where to go on from.
type Page struct {
	Results []*storev1.Result
	Cursor  string
}

// Entries lists every result that was stored before the call. The caller must not change them.
func (r *Reader) Entries(ctx context.Context) ([]store.ResultEntry, error) {
	all, err := r.sync(ctx)
	return all.entries, err
}

// After returns up to limit results after a cursor. An empty cursor means the oldest kept.
func (r *Reader) After(ctx context.Context, text string, limit int) (Page, error) {
	from, err := parseCursor(cmp.Or(text, "c0"))
	if err != nil {
		return Page{}, err
	}
	all, err := r.sync(ctx)
	if err != nil {
		return Page{}, err
	}
	entries := after(all.entries, from.revision)
	entries = entries[:fitting(len(entries), limit, func(i int) store.ResultEntry { return entries[i] })]
	page, floor, err := r.page(ctx, all, entries, from.revision)
	if err == nil && text != "" {
		err = all.check(from, floor)
	}
	if err != nil {
		return Page{}, err
	}
	return page, nil
}

// Latest returns up to limit of the most recent results.
func (r *Reader) Latest(ctx context.Context, limit int) (Page, error) {
	all, err := r.sync(ctx)
	if err != nil {
		return Page{}, err
	}
	entries := all.entries
	count := fitting(len(entries), limit, func(i int) store.ResultEntry { return entries[len(entries)-1-i] })
	page, _, err := r.page(ctx, all, entries[len(entries)-count:], all.Newest)
	return page, err
}

// Await returns when there is a result after the cursor of a Page, or ctx ends. It returns too when
// etcd may have been restored, since that may have voided the cursor.
func (r *Reader) Await(ctx context.Context, text string) {
	from, _ := parseCursor(text)
	for {
		entries, revision, changed := r.index.current()
		if revision == 0 || len(after(entries, from.revision)) > 0 {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// listing is the results that are kept, up to the newest of a span at least.
type listing struct {
	store.ResultSpan
	entries []store.ResultEntry
}

func (r *Reader) sync(ctx context.Context) (all listing, err error) {
	r.start()
	if all.ResultSpan, err = r.store.ResultSpan(ctx); err != nil {
		return all, err
	}
	all.entries, err = r.index.await(ctx, max(all.Newest, 1))
	return all, err
}

// checksumAt is that of the result at a revision, or 0 if none is kept.
func (l listing) checksumAt(revision int64) uint32 {
	if rest := after(l.entries, revision-1); len(rest) > 0 && rest[0].Revision == revision {
		return checksum(rest[0].MatchID)
	}
	return 0
}

// check fails unless the results that follow a cursor are all that came after it. Every cursor that
// this history gave out stands at a result, or at the floor.
func (l listing) check(from cursor, floor int64) error {
	match := l.checksumAt(from.revision)
	switch {
	case from.era != l.Era:
		return ErrCursorRestored
	case from.revision < floor:
		return ErrCursorExpired
	case from.revision == floor, match != 0 && (from.plain || from.match == match):
		return nil
	case from.plain && from.revision > l.Newest:
		return ErrBadCursor
	}
	return ErrCursorRestored
}

// page also returns the floor: the revision up to which results may have been deleted.
func (r *Reader) page(ctx context.Context, all listing, entries []store.ResultEntry, position int64) (page Page, floor int64, err error) {
	ids := make([]string, len(entries))
	for i, entry := range entries {
		ids[i], position = entry.MatchID, max(position, entry.Revision)
	}
	if page.Results, floor, err = r.store.ReadResults(ctx, ids); err != nil {
		return Page{}, 0, err
	}
	if floor == 0 {
		floor = all.inferFloor(entries, page.Results)
	}
	position = max(position, floor)
	page.Cursor = cursor{position, all.Era, all.checksumAt(position), all.Era == 0 && r.plain()}.String()
	return page, floor, nil
}

// inferFloor errs on the high side, for results that were deleted while etcd could store no floor.
func (l listing) inferFloor(wanted []store.ResultEntry, found []*storev1.Result) int64 {
	// The index may not have heard of the latest deletions.
	for _, entry := range slices.Backward(wanted) {
		if len(found) == 0 || found[len(found)-1].GetMatch().GetId() != entry.MatchID {
			return entry.Revision
		}
		found = found[:len(found)-1]
	}
	switch {
	case len(l.entries) == 0:
		return l.Newest
	case l.First != 0 && l.entries[0].Revision != l.First:
		return l.entries[0].Revision - 1
	}
	return 0
}

// fitting counts how many of the available entries go on one page: at least one, if there is one.
func fitting(available, limit int, entry func(int) store.ResultEntry) (count int) {
	for bytes := 0; count < min(available, limit) && bytes < pageBytes; count++ {
		bytes += entry(count).Size
	}
	return count
}
