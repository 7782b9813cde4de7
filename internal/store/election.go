package store

import (
	"context"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"

	"github.com/rally/rally/internal/base/wait"
)

// Duty is a job that one node does for all.
type Duty string

// The duties.
const (
	Matchmaker Duty = "matchmaker"
	Sweeper    Duty = "sweeper"
)

// leaderTTL, in seconds, is how long a duty goes undone after its node dies.
const leaderTTL = 3

// Lead stands for a duty until ctx ends, and calls serve each time that this node is elected.
// serve must return when its context ends. A paused node may not know that it has been replaced,
// so what serve writes must be safe with two at work.
func (s *Store) Lead(ctx context.Context, duty Duty, node string, serve func(context.Context)) {
	key := s.key(kindLeaders, string(duty))
	for ctx.Err() == nil {
		if !s.awaitVacancy(ctx, key) || !s.serveTerm(ctx, key, node, serve) {
			wait.Sleep(ctx, retryPause)
		}
	}
}

func (s *Store) awaitVacancy(ctx context.Context, key string) bool {
	ctx, cancel := context.WithCancel(clientv3.WithRequireLeader(ctx))
	defer cancel()
	held, err := s.client.Get(ctx, key)
	if err != nil || len(held.Kvs) == 0 {
		return err == nil
	}
	reply := <-s.client.Watch(ctx, key, clientv3.WithRev(held.Header.GetRevision()+1), clientv3.WithFilterPut())
	return len(reply.Events) > 0
}

// serveTerm does not use concurrency.Election, whose Campaign neither notices a lost lease nor
// returns on cancellation while etcd is down.
func (s *Store) serveTerm(ctx context.Context, key, node string, serve func(context.Context)) (elected bool) {
	session, err := concurrency.NewSession(s.client, concurrency.WithTTL(leaderTTL), concurrency.WithContext(ctx))
	if err != nil {
		return false
	}
	defer func() {
		session.Orphan()
		parting, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_, _ = s.client.Revoke(parting, session.Lease()) // Failing that, it expires.
	}()
	reply, err := s.client.Txn(session.Ctx()).If(changedAt(key, 0)).
		Then(clientv3.OpPut(key, node, clientv3.WithLease(session.Lease()))).Commit()
	if err != nil || !reply.Succeeded {
		return false
	}
	serve(session.Ctx())
	return true
}
