package store

import (
	"context"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// FaultLife is how long a fault is kept, at least.
const FaultLife = 10 * time.Minute

// FaultChange is a match's fault, or with a nil Fault its expiry.
type FaultChange struct {
	MatchID string
	Fault   *storev1.Fault
}

// PutFault stores a dying node's report.
func (s *Store) PutFault(ctx context.Context, fault *storev1.Fault) error {
	value, err := encode(fault)
	if err != nil {
		return err
	}
	lease, err := s.leases.lasting(ctx, FaultLife)
	if err != nil {
		return err
	}
	if _, err := s.client.Put(ctx, s.key(kindFaults, fault.GetMatchId()), string(value), clientv3.WithLease(lease)); err != nil {
		s.leases.failed(err)
		return fmt.Errorf("store a fault: %w", err)
	}
	return nil
}

// Fault returns the report against a match, or nil.
func (s *Store) Fault(ctx context.Context, matchID string) (*storev1.Fault, error) {
	ctx, cancel := s.WithTimeout(ctx)
	defer cancel()
	reply, err := s.client.Get(ctx, s.key(kindFaults, matchID))
	if err != nil {
		return nil, fmt.Errorf("read a fault: %w", err)
	}
	if len(reply.Kvs) == 0 {
		return nil, nil
	}
	return readFault(change{kv: reply.Kvs[0]}).Fault, nil
}

// MirrorFaults keeps a copy of the faults until ctx ends.
func (s *Store) MirrorFaults(ctx context.Context, mirror Mirror[FaultChange]) {
	mirrorKind(ctx, s, kindFaults, readFault, mirror)
}

func readFault(c change) FaultChange {
	fault := new(storev1.Fault)
	if c.deleted || decode(c.kv.Value, fault) != nil {
		fault = nil
	}
	return FaultChange{lastID(c.kv.Key), fault}
}
