package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/proto"

	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// Registration keeps one node's Member in etcd, on a lease. It is not safe for concurrent use.
type Registration struct {
	store   *Store
	ttl     time.Duration
	lease   clientv3.LeaseID
	written *storev1.Member
	// session is the one in which it was written. Another may lead to an etcd that lacks the write.
	session context.Context
}

// Register returns a registration that writes nothing until it is renewed.
func (s *Store) Register(ttl time.Duration) *Registration { return &Registration{store: s, ttl: ttl} }

// Renew extends the lease and brings the record up to date, its era included. If the lease has run out,
// it takes a new one and writes the record again.
func (r *Registration) Renew(ctx context.Context, member *storev1.Member) error {
	client := r.store.client
	ctx = clientv3.WithRequireLeader(ctx)
	if r.lease != clientv3.NoLease {
		_, err := client.KeepAliveOnce(ctx, r.lease)
		if errors.Is(err, rpctypes.ErrLeaseNotFound) {
			r.lease = clientv3.NoLease
		} else if err != nil {
			return fmt.Errorf("renew the lease: %w", err)
		}
	}
	session := client.Session()
	era, err := r.store.Check(ctx)
	if err != nil {
		return err
	}
	member = proto.CloneOf(member)
	member.Era = era
	if r.lease == clientv3.NoLease {
		granted, err := client.Grant(ctx, int64(max(r.ttl/time.Second, 1)))
		if err != nil {
			return fmt.Errorf("take a lease: %w", err)
		}
		r.lease, r.written = granted.ID, nil
	}
	if r.written != nil && r.session == session && proto.Equal(r.written, member) {
		return nil
	}
	value, err := encode(member)
	if err != nil {
		return err
	}
	r.written = nil
	if _, err := client.Put(ctx, r.store.key(kindMembers, memberKey(member.GetId())), string(value), clientv3.WithLease(r.lease)); err != nil {
		return fmt.Errorf("register the node: %w", err)
	}
	r.written, r.session = member, session
	return nil
}

// Release gives up the lease, which deletes the record.
func (r *Registration) Release(ctx context.Context) error {
	if r.lease == clientv3.NoLease {
		return nil
	}
	if _, err := r.store.client.Revoke(ctx, r.lease); err != nil {
		return fmt.Errorf("release the lease: %w", err)
	}
	return nil
}
