package store

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// indexPage is large, since each page costs etcd a walk over the rest of its range.
const indexPage = 2000

// ParkedView reads the parked matches as they were at one revision.
type ParkedView struct {
	store    *Store
	revision int64
}

// After gives the matches that follow one in the order of creation, then of ids. With a player it
// gives only those in which that one holds a seat. An error ends it.
func (v ParkedView) After(ctx context.Context, player string, createdUnixMs int64, id string) iter.Seq2[*storev1.Match, error] {
	s, of, scope := v.store, kindParkedOrder, []string(nil)
	if player != "" {
		of, scope = kindParkedPlayers, []string{player}
	}
	return v.scan(ctx, s.key(of, append(scope, sortable(createdUnixMs), id)...)+"\x00", clientv3.GetPrefixRangeEnd(s.key(of, scope...)+"/"), player)
}

// Newest returns the last created of the matches in which a player holds a seat, or nil.
func (v ParkedView) Newest(ctx context.Context, player string) (*storev1.Match, error) {
	prefix := v.store.key(kindParkedPlayers, player) + "/"
	var ids []string
	for key, err := range v.store.keys(ctx, prefix, clientv3.GetPrefixRangeEnd(prefix), v.revision) {
		if err != nil {
			return nil, err
		}
		ids = append(ids, lastID(key))
	}
	for _, id := range slices.Backward(ids) {
		if found, err := v.read(ctx, []string{id}, player); err != nil {
			return nil, err
		} else if len(found) > 0 {
			return found[0], nil
		}
	}
	return nil, nil
}

func (v ParkedView) scan(ctx context.Context, first, end, player string) iter.Seq2[*storev1.Match, error] {
	return func(yield func(*storev1.Match, error) bool) {
		var ids []string
		flush := func() bool {
			found, err := v.read(ctx, ids, player)
			ids = ids[:0]
			if err != nil {
				yield(nil, err)
				return false
			}
			return !slices.ContainsFunc(found, func(match *storev1.Match) bool { return !yield(match, nil) })
		}
		for key, err := range v.store.keys(ctx, first, end, v.revision) {
			if err != nil {
				yield(nil, err)
				return
			}
			if ids = append(ids, lastID(key)); len(ids) == largePage && !flush() {
				return
			}
		}
		flush()
	}
}

// keys lists a range at a revision, or with 0 each page as it is by then. An error ends it.
func (s *Store) keys(ctx context.Context, first, end string, revision int64) iter.Seq2[[]byte, error] {
	get := func() (*clientv3.GetResponse, error) {
		ctx, cancel := s.WithTimeout(ctx)
		defer cancel()
		return s.client.Get(ctx, first, clientv3.WithRange(end), clientv3.WithKeysOnly(), clientv3.WithLimit(indexPage), clientv3.WithRev(revision))
	}
	return func(yield func([]byte, error) bool) {
		for more := true; more; {
			page, err := get()
			if errors.Is(err, rpctypes.ErrCompacted) {
				// The directory stands still while etcd is full.
				revision = 0
				page, err = get()
			}
			if err != nil {
				yield(nil, fmt.Errorf("list from etcd: %w", err))
				return
			}
			for _, kv := range page.Kvs {
				if first = string(kv.Key) + "\x00"; !yield(kv.Key, nil) {
					return
				}
			}
			more = page.More
		}
	}
}

// read leaves out what an index lists wrongly, and what this release cannot read.
func (v ParkedView) read(ctx context.Context, ids []string, player string) (found []*storev1.Match, _ error) {
	limited, cancel := v.store.WithTimeout(ctx)
	defer cancel()
	reads := make([]clientv3.Op, len(ids))
	for i, id := range ids {
		reads[i] = clientv3.OpGet(v.store.key(kindParked, id), clientv3.WithRev(v.revision))
	}
	replies, _, err := v.store.read(limited, reads...)
	if errors.Is(err, rpctypes.ErrCompacted) {
		return ParkedView{store: v.store}.read(ctx, ids, player)
	}
	if err != nil {
		return nil, fmt.Errorf("read parked matches: %w", err)
	}
	seated := func(seat *storev1.Seat) bool { return seat.GetPlayerId() == player }
	for _, reply := range replies {
		if parked, _ := parkedIn(reply, eras{}); parked.Match != nil && (player == "" || slices.ContainsFunc(parked.GetSummary().GetSeats(), seated)) {
			found = append(found, parked.Match)
		}
	}
	return found, nil
}

// DueParked gives the ids of the matches whose time to wake has come, the longest overdue first.
func (s *Store) DueParked(ctx context.Context, now time.Time) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for key, err := range s.keys(ctx, s.prefixOf(kindParkedTimers), s.key(kindParkedTimers, sortable(now.UnixMilli()+1)), 0) {
			if !yield(lastID(key), err) {
				return
			}
		}
	}
}

// CountParked costs etcd a walk over their keys.
func (s *Store) CountParked(ctx context.Context) (int, error) {
	ctx, cancel := s.WithTimeout(ctx)
	defer cancel()
	reply, err := s.client.Get(ctx, s.prefixOf(kindParked), clientv3.WithPrefix(), clientv3.WithCountOnly())
	if err != nil {
		return 0, fmt.Errorf("count parked matches: %w", err)
	}
	return int(reply.Count), nil
}
