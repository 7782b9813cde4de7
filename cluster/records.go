package cluster

import (
	"context"
	"fmt"

	"github.com/rally/rally/internal/store"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// recordReader reads matches from etcd itself, where the directory's copy may be too old.
type recordReader struct {
	store       *store.Store
	membership  *membership
	replication *replication
}

// lookUp gives a match's record or its result. With neither, the record has the revision of the read.
func (r *recordReader) lookUp(ctx context.Context, id string) (store.Match, *storev1.Result, error) {
	if !r.membership.storeUp.Load() {
		return store.Match{}, nil, errStoreDown
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	record, result, err := r.store.LookUp(ctx, id)
	if err != nil {
		return store.Match{}, nil, unavailable(err)
	}
	r.replication.observe(id, record)
	if record.Match == nil && result == nil {
		return record, nil, fmt.Errorf("match %q: %w", id, ErrNotFound)
	}
	return record, result, nil
}
