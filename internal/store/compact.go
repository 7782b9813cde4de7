package store

import (
	"context"
	"errors"
	"fmt"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// Compact drops the history of all of etcd before a revision, or none for 0. It returns the present
// revision, for a later call.
func (s *Store) Compact(ctx context.Context, before int64) (present int64, err error) {
	ctx, cancel := s.WithTimeout(ctx)
	defer cancel()
	reply, err := s.client.Get(ctx, s.prefix, clientv3.WithCountOnly())
	if err != nil {
		return 0, fmt.Errorf("compact etcd: %w", err)
	}
	if before > 0 {
		// Someone else may have compacted further, or restored etcd from a backup.
		_, err := s.client.Compact(ctx, before)
		if err != nil && !errors.Is(err, rpctypes.ErrCompacted) && !errors.Is(err, rpctypes.ErrFutureRev) {
			return 0, fmt.Errorf("compact etcd: %w", err)
		}
	}
	return reply.Header.GetRevision(), nil
}
