package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/rally/rally/internal/base/wait"
)

const (
	// listPage keeps one reply small even when every value is at its limit.
	listPage    = 500
	pageTimeout = 5 * time.Second
	retryPause  = 200 * time.Millisecond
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
	prefix := s.Prefix(kind)
	for ctx.Err() == nil {
		_ = s.mirrorRange(ctx, prefix, clientv3.GetPrefixRangeEnd(prefix), mirror)
		wait.Sleep(ctx, retryPause)
	}
}

// mirrorRange lists a range of keys, and watches from there until ctx ends or the watch fails, as it
// does when etcd compacts past it or loses its leader.
func (s *Store) mirrorRange(ctx context.Context, first, end string, mirror Mirror) error {
	ctx, cancel := context.WithCancel(clientv3.WithRequireLeader(ctx))
	defer cancel()
	revision, err := s.listRange(ctx, first, end, mirror)
	if err != nil {
		return fmt.Errorf("list from etcd: %w", err)
	}
	mirror.Listed(revision)
	for reply := range s.client.Watch(ctx, first, clientv3.WithRange(end), clientv3.WithRev(revision+1)) {
		if err := reply.Err(); err != nil {
			return fmt.Errorf("watch etcd: %w", err)
		}
		mirror.Change(reply.Events)
	}
	return errors.New("the watch on etcd ended")
}

func (s *Store) listRange(ctx context.Context, from, end string, mirror Mirror) (revision int64, err error) {
	mirror.Begin()
	for {
		pageCtx, cancel := context.WithTimeout(ctx, pageTimeout)
		page, err := s.client.Get(pageCtx, from, clientv3.WithRange(end), clientv3.WithLimit(listPage), clientv3.WithRev(revision))
		cancel()
		if err != nil {
			return 0, err
		}
		if revision == 0 {
			revision = page.Header.GetRevision()
		}
		mirror.List(page.Kvs)
		if !page.More {
			return revision, nil
		}
		from = string(page.Kvs[len(page.Kvs)-1].Key) + "\x00"
	}
}
