package store

import (
	"context"
	"errors"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/rally/rally/internal/base/wait"
)

// Duty is a job that one node does for all.
type Duty string

// The duties.
const (
	Matchmaker    Duty = "matchmaker"
	Sweeper       Duty = "sweeper"
	ReplaySweeper Duty = "replay-sweeper"
	Waker         Duty = "waker"
)

const (
	// leaderTTL, in seconds, is how long a duty goes undone after its node dies.
	leaderTTL      = 3
	termCheckEvery = time.Second
	// rankSuffix makes the key that a leader writes beside its own, unless it is of the first release.
	rankSuffix = "/current"
)

// incumbent is a leader's hold on its key. The zero value is a vacancy.
type incumbent struct {
	revision int64
	lease    clientv3.LeaseID
}

var errNotElected = errors.New("another node was elected")

// Lead stands for a duty until ctx ends, and calls serve each time that this node is elected.
// serve must return when its context ends. A paused node may not know that it has been replaced,
// so what serve writes must be safe with two at work.
func (s *Store) Lead(ctx context.Context, duty Duty, node string, serve func(context.Context)) {
	key := s.key(kindLeaders, string(duty))
	for ctx.Err() == nil {
		outdated, vacant := s.awaitVacancy(ctx, key)
		if !vacant {
			wait.Sleep(ctx, retryPause)
			continue
		}
		err := s.serveTerm(ctx, key, node, outdated, serve)
		if NoSpace(err) && duty == Sweeper {
			// A full etcd can elect nobody, and needs the sweeper most.
			s.serveWhileFull(ctx, serve)
		}
		if err != nil {
			wait.Sleep(ctx, retryPause)
		}
	}
}

// awaitVacancy also returns when the leader is a node of the first release. That one
// is to be replaced, since it sees neither strict tickets nor reports.
func (s *Store) awaitVacancy(ctx context.Context, key string) (outdated incumbent, vacant bool) {
	ctx, cancel := s.whileSame(ctx)
	defer cancel()
	held, err := s.client.Get(ctx, key, clientv3.WithRange(key+rankSuffix+"\x00"))
	switch {
	case err != nil || len(held.Kvs) == 0 || string(held.Kvs[0].Key) != key:
		return incumbent{}, err == nil
	case len(held.Kvs) == 1:
		return incumbent{held.Kvs[0].ModRevision, clientv3.LeaseID(held.Kvs[0].Lease)}, true
	}
	reply := <-s.client.Watch(ctx, key, clientv3.WithRev(held.Header.GetRevision()+1), clientv3.WithFilterPut())
	return incumbent{}, len(reply.Events) > 0
}

// serveTerm does not use concurrency.Election, whose Campaign neither notices a lost lease nor
// returns on cancellation while etcd is down.
func (s *Store) serveTerm(ctx context.Context, key, node string, outdated incumbent, serve func(context.Context)) error {
	lease, err := s.client.Grant(ctx, leaderTTL)
	if err != nil {
		return err
	}
	defer func() {
		parting, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_, _ = s.client.Revoke(parting, lease.ID) // Failing that, it expires.
	}()
	reply, err := s.client.Txn(ctx).If(changedAt(key, outdated.revision)).
		Then(clientv3.OpPut(key, node, clientv3.WithLease(lease.ID)), clientv3.OpPut(key+rankSuffix, "", clientv3.WithLease(lease.ID))).Commit()
	if err != nil {
		return err
	}
	if !reply.Succeeded {
		return errNotElected
	}
	if outdated.lease != 0 {
		_, _ = s.client.Revoke(ctx, outdated.lease) // Failing that, two are at work, which is safe.
	}
	serveWhile(ctx, serve, func(ctx context.Context) bool {
		ctx, cancel := context.WithTimeout(ctx, leaderTTL*time.Second-termCheckEvery)
		defer cancel()
		_, err := s.client.KeepAliveOnce(ctx, lease.ID)
		return err == nil
	})
	return nil
}

func (s *Store) serveWhileFull(ctx context.Context, serve func(context.Context)) {
	serveWhile(ctx, serve, func(ctx context.Context) bool {
		full, _ := s.Full(ctx)
		return full
	})
}

// serveWhile ends serve's context when a check fails.
func serveWhile(ctx context.Context, serve func(context.Context), holds func(context.Context) bool) {
	term, end := context.WithCancel(ctx)
	defer end()
	go func() {
		defer end()
		for wait.Sleep(term, termCheckEvery) {
			if !holds(term) {
				return
			}
		}
	}()
	serve(term)
}
