package results

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/rally/rally/internal/store"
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

// Feed says what a reader is given. Both feeds have one order, so a cursor of one is good for the other.
type Feed bool

// The feeds.
const (
	ResultsOnly Feed = false
	WithReports Feed = true
)

// Page is some results in the order in which they were stored, and where to go on from.
type Page struct {
	Results []store.ResultOrReport
	Cursor  string
}

// Entries lists every match's result that was stored before the call. The caller must not change them.
func (r *Reader) Entries(ctx context.Context) ([]store.ResultEntry, error) {
	all, err := r.sync(ctx)
	return all.results, err
}

// After returns up to limit results after a cursor. An empty cursor means the oldest kept.
func (r *Reader) After(ctx context.Context, feed Feed, text string, limit int) (Page, error) {
	from, err := parseCursor(cmp.Or(text, "c0"))
	if err != nil {
		return Page{}, err
	}
	all, err := r.sync(ctx)
	if err != nil {
		return Page{}, err
	}
	next := all.of(feed).oldestAfter(from.revision, limit)
	next = next[:fitting(len(next), limit, func(i int) store.ResultEntry { return next[i] })]
	page, floors, err := r.page(ctx, feed, all, next, from.revision)
	if err == nil && text != "" {
		err = all.check(feed, from, floors)
	}
	if err != nil {
		return Page{}, err
	}
	return page, nil
}

// Latest returns up to limit of the most recent results.
func (r *Reader) Latest(ctx context.Context, feed Feed, limit int) (Page, error) {
	all, err := r.sync(ctx)
	if err != nil {
		return Page{}, err
	}
	last := all.of(feed).newest(limit)
	count := fitting(len(last), limit, func(i int) store.ResultEntry { return last[len(last)-1-i] })
	page, _, err := r.page(ctx, feed, all, last[len(last)-count:], all.Results.Newest)
	return page, err
}

// Await returns when there is a result after the cursor of a Page, or ctx ends. It returns too when
// etcd may have been restored, since that may have voided the cursor.
func (r *Reader) Await(ctx context.Context, feed Feed, text string) {
	from, _ := parseCursor(text)
	for {
		kept, revision, changed := r.index.current()
		if revision == 0 || len(kept.of(feed).oldestAfter(from.revision, 1)) > 0 {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// listing is the entries that are kept, up to the newest of a span at least.
type listing struct {
	store.ResultSpan
	entries
}

func (r *Reader) sync(ctx context.Context) (all listing, err error) {
	r.start()
	if all.ResultSpan, err = r.store.ResultSpan(ctx); err != nil {
		return all, err
	}
	all.entries, err = r.index.await(ctx, max(all.Results.Newest, all.Reports.Newest, 1))
	return all, err
}

// checksumAt is that of the entry at a revision, or 0 if none is kept.
func (l listing) checksumAt(revision int64) uint32 {
	if rest := l.oldestAfter(revision-1, 1); len(rest) > 0 && rest[0].Revision == revision {
		return checksum(rest[0].String())
	}
	return 0
}

// floor is the revision up to which a feed's entries may have been deleted.
func (feed Feed) floor(floors store.Floors) int64 {
	if feed == ResultsOnly {
		return floors.Results
	}
	return max(floors.Results, floors.Reports)
}

// check fails unless the results that follow a cursor are all that came after it. Every cursor that
// this history gave out stands at an entry, or at a floor.
func (l listing) check(feed Feed, from cursor, floors store.Floors) error {
	match := l.checksumAt(from.revision)
	switch {
	case from.era != l.Era:
		return ErrCursorRestored
	case from.revision < feed.floor(floors):
		return ErrCursorExpired
	case from.revision == floors.Results, match != 0 && (from.plain || from.match == match):
		return nil
	case match == 0 && from.revision <= floors.Reports:
		return nil // It stood at a report that has been deleted.
	case from.plain && from.revision > l.Results.Newest:
		return ErrBadCursor
	}
	return ErrCursorRestored
}

func (r *Reader) page(ctx context.Context, feed Feed, all listing, wanted []store.ResultEntry, position int64) (page Page, floors store.Floors, err error) {
	ids := make([]store.ResultID, len(wanted))
	for i, entry := range wanted {
		ids[i], position = entry.ResultID, max(position, entry.Revision)
	}
	if page.Results, floors, err = r.store.ReadResults(ctx, ids); err != nil {
		return Page{}, floors, err
	}
	// The index may not have heard of the latest deletions.
	missing := entries{}.with(missingOf(wanted, page.Results))
	floors.Results = cmp.Or(floors.Results, inferFloor(all.Results, all.results, missing.results))
	floors.Reports = cmp.Or(floors.Reports, inferFloor(all.Reports, all.reports, missing.reports))
	position = max(position, feed.floor(floors))
	// A node that has no reports would skip them, so it is not given a cursor that it can read.
	plain := feed == ResultsOnly && all.Era == 0 && r.plain()
	page.Cursor = cursor{position, all.Era, all.checksumAt(position), plain}.String()
	return page, floors, nil
}

func missingOf(wanted []store.ResultEntry, found []store.ResultOrReport) (missing []store.ResultEntry) {
	for _, entry := range wanted {
		if len(found) > 0 && found[0].ID() == entry.ResultID {
			found = found[1:]
		} else {
			missing = append(missing, entry)
		}
	}
	return missing
}

// inferFloor errs on the high side, for entries of one kind that were deleted while etcd could store no floor.
func inferFloor(span store.Span, kept, missing []store.ResultEntry) int64 {
	switch {
	case len(missing) > 0:
		return missing[len(missing)-1].Revision
	case len(kept) == 0:
		return span.Newest
	case span.First != 0 && kept[0].Revision != span.First:
		return kept[0].Revision - 1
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
