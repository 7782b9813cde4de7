package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/rally/rally/internal/base/wait"
)

const (
	// etcd limits a reply by count alone. A match, result or fault can take 128 KiB, so a page of
	// those is fewer.
	listPage, largePage = 500, 32
	pageTimeout         = 5 * time.Second
	retryPause          = 200 * time.Millisecond
)

// Mirror is told how to keep a copy of some records, from one goroutine. It may keep the slices.
type Mirror[T any] struct {
	// Replace gives all the records that there were at a revision, in the order of their keys.
	Replace func(listing []T, revision int64)
	// Apply gives what happened next, in order, up to a revision.
	Apply func(changes []T, revision int64)
	// Outdate, if set, says that the copy may be of another etcd until the next Replace.
	Outdate func()
}

// change is a key's new value, or with none its deletion.
type change struct {
	kv      *mvccpb.KeyValue
	deleted bool
}

// keyRange is the keys from first up to, but not including, end.
type keyRange struct {
	first, end string
	// small means that listPage values make a modest reply.
	small bool
}

// mirrorKind keeps a copy up to date until ctx ends. After any error it lists again.
func mirrorKind[T any](ctx context.Context, s *Store, of kind, read func(change) T, mirror Mirror[T]) {
	keys := keyRange{first: s.prefixOf(of), end: clientv3.GetPrefixRangeEnd(s.prefixOf(of)), small: of == kindTickets}
	if of == kindResults {
		// One watch gives results and reports in the order in which they were stored.
		keys.first = s.prefixOf(kindReports)
	}
	for ctx.Err() == nil {
		_ = mirrorRange(ctx, s, keys, read, mirror)
		if mirror.Outdate != nil {
			mirror.Outdate()
		}
		wait.Sleep(ctx, retryPause)
	}
}

func mirrorRange[T any](ctx context.Context, s *Store, keys keyRange, read func(change) T, mirror Mirror[T]) error {
	ctx, cancel := s.whileSame(ctx)
	defer cancel()
	var listing []T // It holds on to only what read keeps of each value.
	header, err := s.list(ctx, keys, func(c change) { listing = append(listing, read(c)) })
	if err != nil {
		return err
	}
	mirror.Replace(listing, header.GetRevision())
	return s.watch(ctx, keys, header.GetRevision(), func(changes []change, revision int64) error {
		news := make([]T, len(changes))
		for i, c := range changes {
			news[i] = read(c)
		}
		mirror.Apply(news, revision)
		return nil
	})
}

// watch gives the changes after a revision until ctx ends or the watch fails, as it does when etcd
// compacts past it or loses its leader.
func (s *Store) watch(ctx context.Context, keys keyRange, after int64, apply func(changes []change, revision int64) error) error {
	session := s.client.Session()
	for reply := range s.client.Watch(ctx, keys.first, clientv3.WithRange(keys.end), clientv3.WithRev(after+1)) {
		if err := errors.Join(reply.Err(), session.Err(), ctx.Err()); err != nil {
			return fmt.Errorf("watch etcd: %w", err)
		}
		if len(reply.Events) == 0 {
			continue
		}
		changes := make([]change, len(reply.Events))
		for i, event := range reply.Events {
			changes[i] = change{event.Kv, event.Type == clientv3.EventTypeDelete}
		}
		if err := apply(changes, changes[len(changes)-1].kv.ModRevision); err != nil {
			return err
		}
	}
	return errors.New("the watch on etcd ended")
}

// list reads a range at one revision, which is in the header that it returns.
func (s *Store) list(ctx context.Context, keys keyRange, visit func(change)) (header *etcdserverpb.ResponseHeader, err error) {
	get := func(from, end string, options ...clientv3.OpOption) (*clientv3.GetResponse, error) {
		ctx, cancel := context.WithTimeout(ctx, pageTimeout)
		defer cancel()
		page, err := s.client.Get(ctx, from, append(options, clientv3.WithRange(end), clientv3.WithRev(header.GetRevision()))...)
		if err != nil {
			return nil, fmt.Errorf("list from etcd: %w", err)
		}
		if header == nil {
			header = page.Header
		}
		return page, nil
	}
	options := []clientv3.OpOption{clientv3.WithLimit(listPage)}
	if !keys.small {
		// Each page costs etcd a walk over the rest of the range, so a smaller limit would not do.
		options = append(options, clientv3.WithKeysOnly())
	}
	for from := keys.first; ; {
		page, err := get(from, keys.end, options...)
		if err != nil {
			return nil, err
		}
		for kvs := range slices.Chunk(page.Kvs, largePage) {
			from = string(kvs[len(kvs)-1].Key) + "\x00"
			if !keys.small {
				values, err := get(string(kvs[0].Key), from)
				if err != nil {
					return nil, err
				}
				kvs = values.Kvs
			}
			for _, kv := range kvs {
				visit(change{kv: kv})
			}
		}
		if !page.More {
			return header, nil
		}
	}
}
