package results

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/rally/rally/internal/store"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

const (
	// head is rewritten with each result, so its revision is the newest result's.
	head store.Kind = "results-head"
	// floor holds the revision of the newest result that has been deleted.
	floor store.Kind = "results-floor"
	// pageBytes keeps a page well under the 4 MB that gRPC clients accept, though JSON data
	// grows several times as a protobuf Struct.
	pageBytes = 512 << 10
)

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
	r.start = sync.OnceFunc(func() { go s.Mirror(ctx, store.Results, &r.index) })
	return r
}

// Page is some results in the order in which they were stored, and where to go on from.
type Page struct {
	Results []*storev1.Result
	Cursor  string
}

// Entries lists every result that was stored before the call. The caller must not change them.
func (r *Reader) Entries(ctx context.Context) ([]Entry, error) {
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
	entries = entries[:fitting(len(entries), limit, func(i int) Entry { return entries[i] })]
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
	count := fitting(len(entries), limit, func(i int) Entry { return entries[len(entries)-1-i] })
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

// Fetch reads the results of some matches, and leaves out those that have been deleted.
func (r *Reader) Fetch(ctx context.Context, matchIDs []string) ([]*storev1.Result, error) {
	found, _, err := r.fetch(ctx, matchIDs)
	return found, err
}

// sync waits until the index has the newest result, and returns that result's revision.
func (r *Reader) sync(ctx context.Context) ([]Entry, int64, error) {
	r.start()
	prompt, cancel := r.store.Promptly(ctx)
	defer cancel()
	reply, err := r.store.Client().Get(prompt, r.store.Key(head))
	if err != nil {
		return nil, 0, fmt.Errorf("read results: %w", err)
	}
	var newest int64
	if len(reply.Kvs) > 0 {
		newest = reply.Kvs[0].ModRevision
	}
	entries, err := r.index.await(ctx, max(newest, 1))
	return entries, newest, err
}

func (r *Reader) page(ctx context.Context, entries []Entry, position int64) (page Page, deleted int64, err error) {
	ids := make([]string, len(entries))
	for i, entry := range entries {
		ids[i], position = entry.MatchID, max(position, entry.revision)
	}
	page.Results, deleted, err = r.fetch(ctx, ids)
	page.Cursor = "c" + strconv.FormatInt(max(position, deleted), 10)
	return page, deleted, err
}

// fetch reads the floor last, so that the floor accounts for every result that was missing.
func (r *Reader) fetch(ctx context.Context, ids []string) (found []*storev1.Result, deleted int64, err error) {
	ctx, cancel := r.store.Promptly(ctx)
	defer cancel()
	for {
		var reads []clientv3.Op
		for ; len(ids) > 0 && len(reads) < store.MaxOps-1; ids = ids[1:] {
			reads = append(reads, clientv3.OpGet(r.store.Key(store.Results, ids[0])))
		}
		reply, err := r.store.Client().Txn(ctx).Then(append(reads, clientv3.OpGet(r.store.Key(floor)))...).Commit()
		if err != nil {
			return nil, 0, fmt.Errorf("read results: %w", err)
		}
		for _, response := range reply.Responses[:len(reads)] {
			for _, stored := range response.GetResponseRange().GetKvs() {
				result := new(storev1.Result)
				if err := store.Decode(stored.Value, result); err != nil {
					return nil, 0, err
				}
				found = append(found, result)
			}
		}
		if len(ids) == 0 {
			return found, floorIn(reply.Responses[len(reads)].GetResponseRange()), nil
		}
	}
}

func floorIn(response *etcdserverpb.RangeResponse) (revision int64) {
	for _, stored := range response.GetKvs() {
		revision, _ = strconv.ParseInt(string(stored.Value), 10, 64)
	}
	return revision
}

// fitting counts how many of the available entries go on one page: at least one, if there is one.
func fitting(available, limit int, entry func(int) Entry) (count int) {
	for bytes := 0; count < min(available, limit) && bytes < pageBytes; count++ {
		bytes += entry(count).size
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
