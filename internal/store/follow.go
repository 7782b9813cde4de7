package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	directoryPage = 500
	pageTimeout   = 5 * time.Second
)

// Follow lists the members and matches, and watches from there until ctx ends or the watch fails,
// as it does when etcd compacts past it or loses its leader. The caller then calls it again.
func (d *Directory) Follow(ctx context.Context) error {
	ctx, cancel := context.WithCancel(clientv3.WithRequireLeader(ctx))
	defer cancel()
	first, end := d.store.Key(Matches), clientv3.GetPrefixRangeEnd(d.store.Prefix(Members))
	revision, err := d.list(ctx, first, end)
	if err != nil {
		return err
	}
	for batch := range d.store.client.Watch(ctx, first, clientv3.WithRange(end), clientv3.WithRev(revision+1)) {
		if err := batch.Err(); err != nil {
			return fmt.Errorf("watch etcd: %w", err)
		}
		changes := make([]change, len(batch.Events))
		for i, event := range batch.Events {
			changes[i] = change{event.Kv, event.Type == clientv3.EventTypeDelete}
			revision = event.Kv.ModRevision
		}
		d.apply(changes, revision)
	}
	return errors.New("the watch on etcd ended")
}

func (d *Directory) list(ctx context.Context, first, end string) (revision int64, err error) {
	var changes []change
	gone := d.keys()
	for more := true; more; {
		pageCtx, cancel := context.WithTimeout(ctx, pageTimeout)
		page, err := d.store.client.Get(pageCtx, first, clientv3.WithRange(end), clientv3.WithLimit(directoryPage), clientv3.WithRev(revision))
		cancel()
		if err != nil {
			return 0, fmt.Errorf("list members and matches: %w", err)
		}
		if revision == 0 {
			revision = page.Header.GetRevision()
		}
		for _, kv := range page.Kvs {
			changes = append(changes, change{kv: kv})
			delete(gone, string(kv.Key))
			first = string(kv.Key) + "\x00"
		}
		more = page.More
	}
	for key := range gone {
		changes = append(changes, change{&mvccpb.KeyValue{Key: []byte(key), ModRevision: revision}, true})
	}
	d.apply(changes, revision)
	return revision, nil
}

func (d *Directory) keys() map[string]bool {
	d.mu.RLock()
	defer d.mu.RUnlock()
	keys := make(map[string]bool, len(d.members)+len(d.matches))
	for id := range d.members {
		keys[d.store.Key(Members, id)] = true
	}
	for id := range d.matches {
		keys[d.store.Key(Matches, id)] = true
	}
	return keys
}
