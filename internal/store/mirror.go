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

// Mirror is told how to keep a copy of some records, from one goroutine. It may keep the slices.
type Mirror[T any] struct {
	// Replace gives all the records that there were at a revision, in the order of their keys.
	Replace func(listing []T, revision int64)
	// Apply gives what happened next, in order, up to a revision.
	Apply func(changes []T, revision int64)
}

// change is a key's new value, or with none its deletion.
type change struct {
	kv      *mvccpb.KeyValue
	deleted bool
}

// mirrorKind keeps a copy up to date until ctx ends. After any error it lists again.
func mirrorKind[T any](ctx context.Context, s *Store, of kind, read func(change) T, mirror Mirror[T]) {
	prefix := s.prefixOf(of)
	for ctx.Err() == nil {
		_ = mirrorRange(ctx, s.client, prefix, clientv3.GetPrefixRangeEnd(prefix), read, mirror)
		wait.Sleep(ctx, retryPause)
	}
}

// mirrorRange lists a range of keys, and watches from there until ctx ends or the watch fails, as it
// does when etcd compacts past it or loses its leader.
func mirrorRange[T any](ctx context.Context, client *clientv3.Client, first, end string, read func(change) T, mirror Mirror[T]) error {
	ctx, cancel := context.WithCancel(clientv3.WithRequireLeader(ctx))
	defer cancel()
	listing, revision, err := listRange(ctx, client, first, end, read)
	if err != nil {
		return fmt.Errorf("list from etcd: %w", err)
	}
	mirror.Replace(listing, revision)
	for reply := range client.Watch(ctx, first, clientv3.WithRange(end), clientv3.WithRev(revision+1)) {
		if err := reply.Err(); err != nil {
			return fmt.Errorf("watch etcd: %w", err)
		}
		var changes []T
		for _, event := range reply.Events {
			changes = append(changes, read(change{event.Kv, event.Type == clientv3.EventTypeDelete}))
			revision = event.Kv.ModRevision
		}
		if len(changes) > 0 {
			mirror.Apply(changes, revision)
		}
	}
	return errors.New("the watch on etcd ended")
}

// listRange reads every page at one revision. It holds on to only what read keeps of each value.
func listRange[T any](ctx context.Context, client *clientv3.Client, from, end string, read func(change) T) (listing []T, revision int64, err error) {
	for {
		pageCtx, cancel := context.WithTimeout(ctx, pageTimeout)
		page, err := client.Get(pageCtx, from, clientv3.WithRange(end), clientv3.WithLimit(listPage), clientv3.WithRev(revision))
		cancel()
		if err != nil {
			return nil, 0, err
		}
		if revision == 0 {
			revision = page.Header.GetRevision()
		}
		for _, kv := range page.Kvs {
			listing = append(listing, read(change{kv: kv}))
		}
		if !page.More {
			return listing, revision, nil
		}
		from = string(page.Kvs[len(page.Kvs)-1].Key) + "\x00"
	}
}
