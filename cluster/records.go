package cluster

import (
	"context"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/rally/rally/internal/store"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// recordReader reads matches from etcd itself, where the directory's copy may be too old or the match is
// parked. It also writes the parked ones, which have no owner to do that.
type recordReader struct {
	store       *store.Store
	membership  *membership
	replication *replication
	// ended is told of each result that is stored here.
	ended func(*storev1.Result)
}

// lookUp finds a match. With ErrNotFound, the empty live record has the revision of the read.
func (r *recordReader) lookUp(ctx context.Context, id string) (store.Found, error) {
	if !r.membership.storeUp.Load() {
		return store.Found{}, errStoreDown
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	found, err := r.store.Find(ctx, id)
	if err != nil {
		return store.Found{}, unavailable(err)
	}
	r.replication.observe(id, found.Live)
	if found.Record() == nil && found.Result == nil {
		return found, fmt.Errorf("match %q: %w", id, ErrNotFound)
	}
	return found, nil
}

// amend changes a parked record. It fails with ErrConflict if that has changed meanwhile.
func (r *recordReader) amend(ctx context.Context, parked store.Parked, change func(next *storev1.Match)) (store.Parked, error) {
	next := proto.CloneOf(parked.Match)
	change(next)
	amended, err := r.store.AmendParked(ctx, parked, next)
	switch {
	case err != nil:
		return amended, unavailable(err)
	case amended.Match == nil:
		return amended, ErrConflict
	}
	return amended, nil
}

// endParked ends a match without waking it. It fails as amend does.
func (r *recordReader) endParked(ctx context.Context, parked store.Parked, result *storev1.Result) error {
	if result != nil {
		result.Format, result.Match = store.Format, parked.Match
	}
	won, err := r.store.EndParked(ctx, parked, result)
	switch {
	case err != nil:
		return unavailable(err)
	case !won:
		return ErrConflict
	case result != nil:
		r.ended(result)
	}
	return nil
}
