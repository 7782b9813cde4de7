package store

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"unique"

	clientv3 "go.etcd.io/etcd/client/v3"

	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// ResultEntry is enough of a result to filter, page and expire it.
type ResultEntry struct {
	MatchID                    string
	CreatedUnixMs, EndedUnixMs int64
	Game, Node, Region, Queue  string
	// Revision is when the result was stored, and Size how many bytes it takes.
	Revision int64
	Size     int
	// Deleted marks the news that a result has gone. Only MatchID is then of use.
	Deleted bool
}

// MirrorResults keeps a copy of the results' entries up to date until ctx ends.
func (s *Store) MirrorResults(ctx context.Context, mirror Mirror[ResultEntry]) {
	mirrorKind(ctx, s, kindResults, resultEntry, mirror)
}

func resultEntry(c change) ResultEntry {
	var result storev1.Result
	_ = decode(c.kv.Value, &result) // One that cannot be read still has its place in the order.
	match := result.GetMatch()
	shared := func(text string) string { return unique.Make(text).Value() }
	return ResultEntry{
		MatchID: lastID(c.kv.Key), CreatedUnixMs: match.GetCreatedUnixMs(), EndedUnixMs: result.GetEndedUnixMs(),
		Game: shared(match.GetGame()), Node: shared(match.GetOwnerName()),
		Region: shared(match.GetRegion()), Queue: shared(match.GetQueue()),
		Revision: c.kv.ModRevision, Size: len(c.kv.Value), Deleted: c.deleted,
	}
}

// ResultSpan tells which results there have been.
type ResultSpan struct {
	// First and Newest are the revisions at which those were stored, or 0 if there has been none.
	First, Newest int64
	// Era is the present one. A result's revision is etcd's own, so it may repeat in another.
	Era int64
}

// ResultSpan reads it.
func (s *Store) ResultSpan(ctx context.Context) (span ResultSpan, err error) {
	ctx, cancel := s.WithTimeout(ctx)
	defer cancel()
	replies, at, err := s.readChecked(ctx, clientv3.OpGet(s.key(kindResultsHead)))
	if err != nil {
		return span, fmt.Errorf("read results: %w", err)
	}
	for _, head := range replies[0].GetKvs() {
		span.First, span.Newest = head.CreateRevision, head.ModRevision
	}
	span.Era = at.eras.present()
	return span, nil
}

// ReadResults reads the results of some matches, and leaves out those that have been deleted. floor
// is the revision of the newest deleted result. It is read last, so it accounts for all that are
// missing, unless it is 0: a full etcd cannot store it.
func (s *Store) ReadResults(ctx context.Context, matchIDs []string) (found []*storev1.Result, floor int64, err error) {
	ctx, cancel := s.WithTimeout(ctx)
	defer cancel()
	for {
		var reads []clientv3.Op
		for ; len(matchIDs) > 0 && len(reads) < MaxOps-1; matchIDs = matchIDs[1:] {
			reads = append(reads, clientv3.OpGet(s.key(kindResults, matchIDs[0])))
		}
		replies, _, err := s.read(ctx, append(reads, clientv3.OpGet(s.key(kindResultsFloor)))...)
		if err != nil {
			return nil, 0, fmt.Errorf("read results: %w", err)
		}
		for _, reply := range replies[:len(reads)] {
			for _, stored := range reply.GetKvs() {
				result := new(storev1.Result)
				if err := decode(stored.Value, result); err != nil {
					return nil, 0, err
				}
				found = append(found, result)
			}
		}
		floor = 0
		for _, stored := range replies[len(reads)].GetKvs() {
			floor, _ = strconv.ParseInt(string(stored.Value), 10, 64)
		}
		if len(matchIDs) == 0 {
			return found, floor, nil
		}
	}
}

// DeleteResults deletes the oldest results, given in order, with their idempotency keys, and raises
// the floor. It stops early if it finds that another node has been there first.
func (s *Store) DeleteResults(ctx context.Context, oldest []ResultEntry) error {
	// A transaction has two deletions for each result, and the floor.
	for batch := range slices.Chunk(oldest, (MaxOps-1)/2) {
		deleted, err := s.deleteBatch(ctx, batch)
		if NoSpace(err) {
			deleted, err = s.deleteOneByOne(ctx, batch)
		}
		if !deleted {
			return err
		}
	}
	return nil
}

// deleteBatch does nothing if the first result has gone already: the key that made that match may
// have made another since, and the floor must not fall.
func (s *Store) deleteBatch(ctx context.Context, batch []ResultEntry) (deleted bool, err error) {
	first, last := batch[0], batch[len(batch)-1]
	writes := []clientv3.Op{clientv3.OpPut(s.key(kindResultsFloor), strconv.FormatInt(last.Revision, 10))}
	for _, entry := range batch {
		writes = append(writes, clientv3.OpDelete(s.key(kindResults, entry.MatchID)), clientv3.OpDelete(s.creationKey(entry.MatchID)))
	}
	ctx, cancel := s.WithTimeout(ctx)
	defer cancel()
	reply, err := s.client.Txn(ctx).If(changedAt(s.key(kindResults, first.MatchID), first.Revision)).Then(writes...).Commit()
	if err != nil {
		return false, fmt.Errorf("delete old results: %w", err)
	}
	return reply.Succeeded, nil
}

// deleteOneByOne is for a full etcd, which takes nothing but plain deletions. The floor would be too
// low, so it goes first.
func (s *Store) deleteOneByOne(ctx context.Context, batch []ResultEntry) (deleted bool, err error) {
	remove := func(key string) bool {
		ctx, cancel := s.WithTimeout(ctx)
		defer cancel()
		reply, failure := s.client.Delete(ctx, key)
		if failure != nil {
			err = fmt.Errorf("delete old results: %w", failure)
		}
		return failure == nil && reply.Deleted > 0
	}
	remove(s.key(kindResultsFloor))
	for _, entry := range batch {
		if err != nil || !remove(s.key(kindResults, entry.MatchID)) {
			return false, err
		}
		remove(s.creationKey(entry.MatchID))
	}
	return err == nil, err
}
