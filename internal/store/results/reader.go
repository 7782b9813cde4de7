package results

import (
	"context"
	"errors"
	"strconv"
	"strings"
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
)

// Reader reads the results of a cluster.
type Reader struct {
	store *store.Store
	index index
	start func()
}

// NewReader returns a reader that works until ctx ends. It costs nothing until it is first used.
func NewReader(ctx context.Context, s *store.Store) *Reader {
	r := &Reader{store: s, index: index{changed: make(chan struct{})}}
	mirror := store.Mirror[store.ResultEntry]{Replace: r.index.replace, Apply: r.index.apply}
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
	entries, _, err := r.sync(ctx)
	return entries, err
}

// After returns up to limit results after a cursor. An empty cursor means the oldest kept.
func (r *Reader) After(ctx context.Context, cursor string, limit int) (Page, error) {
	position, err := parseCursor(cursor)
	if err != nil {
		return Page{}, err
	}
	entries, newest, err := r.sync(ctx)
	if err != nil {
		return Page{}, err
	}
	if position > newest {
		return Page{}, ErrBadCursor
	}
	entries = after(entries, position)
	entries = entries[:fitting(len(entries), limit, func(i int) store.ResultEntry { return entries[i] })]
	page, deleted, err := r.page(ctx, entries, position)
	if err == nil && cursor != "" && position < deleted {
		return Page{}, ErrCursorExpired
	}
	return page, err
}

// Latest returns up to limit of the most recent results.
func (r *Reader) Latest(ctx context.Context, limit int) (Page, error) {
	entries, newest, err := r.sync(ctx)
	if err != nil {
		return Page{}, err
	}
	count := fitting(len(entries), limit, func(i int) store.ResultEntry { return entries[len(entries)-1-i] })
	page, _, err := r.page(ctx, entries[len(entries)-count:], newest)
	return page, err
}

// Await returns when there is a result after the cursor of a Page, or ctx ends.
func (r *Reader) Await(ctx context.Context, cursor string) {
	position, _ := parseCursor(cursor)
	for {
		entries, _, changed := r.index.current()
		if len(after(entries, position)) > 0 {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// sync waits until the index has the newest result, and returns that result's revision.
func (r *Reader) sync(ctx context.Context) ([]store.ResultEntry, int64, error) {
	r.start()
	newest, err := r.store.NewestResult(ctx)
	if err != nil {
		return nil, 0, err
	}
	entries, err := r.index.await(ctx, max(newest, 1))
	return entries, newest, err
}

func (r *Reader) page(ctx context.Context, entries []store.ResultEntry, position int64) (page Page, deleted int64, err error) {
	ids := make([]string, len(entries))
	for i, entry := range entries {
		ids[i], position = entry.MatchID, max(position, entry.Revision)
	}
	page.Results, deleted, err = r.store.ReadResults(ctx, ids)
	page.Cursor = "c" + strconv.FormatInt(max(position, deleted), 10)
	return page, deleted, err
}

// fitting counts how many of the available entries go on one page: at least one, if there is one.
func fitting(available, limit int, entry func(int) store.ResultEntry) (count int) {
	for bytes := 0; count < min(available, limit) && bytes < pageBytes; count++ {
		bytes += entry(count).Size
	}
	return count
}

func parseCursor(cursor string) (int64, error) {
	if cursor == "" {
		return 0, nil
	}
	digits, ok := strings.CutPrefix(cursor, "c")
	revision, err := strconv.ParseUint(digits, 10, 63)
	if !ok || err != nil {
		return 0, ErrBadCursor
	}
	return int64(revision), nil
}
