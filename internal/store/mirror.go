package store

import (
	"context"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	// listPage keeps one reply small even when every value is at its limit.
	listPage   = 500
	retryPause = 200 * time.Millisecond
)

// Mirror is a copy of the records of one kind. Its methods are called from one goroutine.
type Mirror interface {
	// Begin starts a listing, which replaces the copy if it gets as far as Listed.
	Begin()
	// List gives a page of the listing, in the order of the keys.
	List([]*mvccpb.KeyValue)
	Listed(revision int64)
	// Change gives what happened after the listing, in order.
	Change([]*clientv3.Event)
}

// Mirror keeps a copy up to date until ctx ends. After any error it lists again.
func (s *Store) Mirror(ctx context.Context, kind Kind, mirror Mirror) {
	for ctx.Err() == nil {
		if revision, err := s.listInto(ctx, s.Prefix(kind), mirror); err == nil {
			s.watchInto(ctx, s.Prefix(kind), revision, mirror)
		}
		rest(ctx)
	}
}

func (s *Store) listInto(ctx context.Context, prefix string, mirror Mirror) (revision int64, err error) {
	mirror.Begin()
	for from, end := prefix, clientv3.GetPrefixRangeEnd(prefix); ; {
		page, err := s.client.Get(ctx, from, clientv3.WithRange(end), clientv3.WithLimit(listPage), clientv3.WithRev(revision))
		if err != nil {
			return 0, err
		}
		if revision == 0 {
			revision = page.Header.GetRevision()
		}
		mirror.List(page.Kvs)
		if !page.More {
			mirror.Listed(revision)
			return revision, nil
		}
		from = string(page.Kvs[len(page.Kvs)-1].Key) + "\x00"
	}
}

func (s *Store) watchInto(ctx context.Context, prefix string, after int64, mirror Mirror) {
	ctx, cancel := context.WithCancel(clientv3.WithRequireLeader(ctx))
	defer cancel()
	for reply := range s.client.Watch(ctx, prefix, clientv3.WithPrefix(), clientv3.WithRev(after+1)) {
		if reply.Err() != nil {
			return
		}
		mirror.Change(reply.Events)
	}
}

func rest(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(retryPause):
	}
}
