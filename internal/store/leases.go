package store

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/rally/rally/internal/store/etcdconn"
)

// leaseReuse is how long one lease is handed out for.
const leaseReuse = time.Minute

// leases let etcd delete records that are wanted only for a time. Records share leases, since
// granting one costs a write.
type leases struct {
	client *etcdconn.Conn
	mu     sync.Mutex
	recent map[time.Duration]sharedLease
}

type sharedLease struct {
	id      clientv3.LeaseID
	granted time.Time
	// session is the connection's. Another may lead to an etcd that lacks the lease.
	session context.Context
}

func newLeases(client *etcdconn.Conn) *leases {
	return &leases{client: client, recent: map[time.Duration]sharedLease{}}
}

// lasting returns a lease with at least that long to run, and about a minute more at most.
func (l *leases) lasting(ctx context.Context, life time.Duration) (clientv3.LeaseID, error) {
	l.mu.Lock()
	lease := l.recent[life]
	l.mu.Unlock()
	if time.Since(lease.granted) < leaseReuse && lease.session.Err() == nil {
		return lease.id, nil
	}
	granted, session := time.Now(), l.client.Session()
	reply, err := l.client.Grant(ctx, int64((life+leaseReuse)/time.Second)+1)
	if err != nil {
		return 0, fmt.Errorf("grant a lease: %w", err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.recent[life] = sharedLease{reply.ID, granted, session}
	return reply.ID, nil
}

// failed takes the error of a write, and forgets the leases if etcd has, as after a restore.
func (l *leases) failed(err error) {
	if errors.Is(err, rpctypes.ErrLeaseNotFound) {
		l.mu.Lock()
		defer l.mu.Unlock()
		clear(l.recent)
	}
}
