package store

import (
	"context"
	"errors"
	"fmt"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// Revision reads etcd's own revision, for Compact.
func (s *Store) Revision(ctx context.Context) (int64, error) {
	ctx, cancel := s.WithTimeout(ctx)
	defer cancel()
	reply, err := s.client.Get(ctx, s.prefix, clientv3.WithCountOnly())
	if err != nil {
		return 0, fmt.Errorf("read etcd's revision: %w", err)
	}
	return reply.Header.GetRevision(), nil
}

// Compact drops the history of all of etcd before a revision. It may be Denied.
func (s *Store) Compact(ctx context.Context, before int64) error {
	ctx, cancel := s.WithTimeout(ctx)
	defer cancel()
	// Someone else may have compacted further, or restored etcd from a backup.
	if _, err := s.client.Compact(ctx, before); err != nil && !errors.Is(err, rpctypes.ErrCompacted) && !errors.Is(err, rpctypes.ErrFutureRev) {
		return fmt.Errorf("compact etcd: %w", err)
	}
	return nil
}

// Shared reports whether etcd has keys outside the prefix, or does not let this node look.
func (s *Store) Shared(ctx context.Context) (bool, error) {
	ctx, cancel := s.WithTimeout(ctx)
	defer cancel()
	replies, _, err := s.read(ctx,
		clientv3.OpGet("\x00", clientv3.WithRange(s.prefix), clientv3.WithCountOnly()),
		clientv3.OpGet(clientv3.GetPrefixRangeEnd(s.prefix), clientv3.WithFromKey(), clientv3.WithCountOnly()))
	switch {
	case Denied(err):
		return true, nil
	case err != nil:
		return false, fmt.Errorf("look for other users of etcd: %w", err)
	}
	return replies[0].GetCount()+replies[1].GetCount() > 0, nil
}

// Full reports whether etcd refuses writes for want of space. It writes nothing, and needs no rights
// beyond the prefix: etcd charges for a write in a branch that is never taken.
func (s *Store) Full(ctx context.Context) (bool, error) {
	ctx, cancel := s.WithTimeout(ctx)
	defer cancel()
	key := s.key(kindMatchesSeen)
	_, err := s.client.Txn(ctx).If(changedAt(key, noRevision)).Then(clientv3.OpPut(key, "")).Commit()
	if err != nil && !NoSpace(err) {
		return false, fmt.Errorf("ask etcd for space: %w", err)
	}
	return err != nil, nil
}
