package store

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"unique"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// ResultEntry is enough of a result to filter, page and expire it, or of a report to page and expire it.
type ResultEntry struct {
	ResultID
	CreatedUnixMs, EndedUnixMs int64
	Game, Node, Region, Queue  string
	// Players has the PlayerHash of each who had a seat.
	Players []uint64
	// Revision is when the result was stored, and Size how many bytes it takes.
	Revision int64
	Size     int
	// Deleted marks the news that a result has gone. Only the id is then of use.
	Deleted bool
}

// MirrorResults keeps a copy of the entries of results and reports up to date until ctx ends.
func (s *Store) MirrorResults(ctx context.Context, mirror Mirror[ResultEntry]) {
	mirrorKind(ctx, s, kindResults, s.resultEntry, mirror)
}

func (s *Store) resultEntry(c change) ResultEntry {
	id := s.resultID(c.kv.Key)
	stored, _ := decodeResult(id, c.kv.Value) // One that cannot be read still has its place in the order.
	match := stored.Result.GetMatch()
	shared := func(text string) string { return unique.Make(text).Value() }
	return ResultEntry{
		ResultID: id, CreatedUnixMs: match.GetCreatedUnixMs(), EndedUnixMs: max(stored.Result.GetEndedUnixMs(), stored.Report.GetMadeUnixMs()),
		Game: shared(match.GetGame()), Node: shared(match.GetOwnerName()),
		Region: shared(match.GetRegion()), Queue: shared(match.GetQueue()), Players: playersOf(match.GetSummary()),
		Revision: c.kv.ModRevision, Size: len(c.kv.Value), Deleted: c.deleted,
	}
}

// Span has the revisions at which the first and the newest of a kind were stored, or 0 if there has been none.
type Span struct{ First, Newest int64 }

// ResultSpan tells which results and reports there have been.
type ResultSpan struct {
	Results, Reports Span
	// Era is the present one. A result's revision is etcd's own, so it may repeat in another.
	Era int64
}

// ResultSpan reads it.
func (s *Store) ResultSpan(ctx context.Context) (span ResultSpan, err error) {
	ctx, cancel := s.WithTimeout(ctx)
	defer cancel()
	replies, at, err := s.readChecked(ctx, clientv3.OpGet(s.key(kindResultsHead)), clientv3.OpGet(s.key(kindReportsHead)))
	if err != nil {
		return span, fmt.Errorf("read results: %w", err)
	}
	for i, into := range []*Span{&span.Results, &span.Reports} {
		for _, head := range replies[i].GetKvs() {
			*into = Span{head.CreateRevision, head.ModRevision}
		}
	}
	span.Era = at.eras.present()
	return span, nil
}

// Floors has the revisions of the newest result and the newest report that have been deleted. One that
// is 0 may be unknown: a full etcd cannot store it.
type Floors struct{ Results, Reports int64 }

// ReadResults reads some results and reports, and leaves out those that have been deleted. The floors
// are read last, so they account for all that are missing.
func (s *Store) ReadResults(ctx context.Context, ids []ResultID) (found []ResultOrReport, floors Floors, err error) {
	ctx, cancel := s.WithTimeout(ctx)
	defer cancel()
	for {
		batch := ids[:min(len(ids), MaxOps-2)]
		reads := make([]clientv3.Op, len(batch))
		for i, id := range batch {
			reads[i] = clientv3.OpGet(s.resultKey(id))
		}
		replies, _, err := s.read(ctx, append(reads, clientv3.OpGet(s.key(kindResultsFloor)), clientv3.OpGet(s.key(kindReportsFloor)))...)
		if err != nil {
			return nil, Floors{}, fmt.Errorf("read results: %w", err)
		}
		for i, id := range batch {
			for _, stored := range replies[i].GetKvs() {
				result, err := decodeResult(id, stored.Value)
				if err != nil {
					return nil, Floors{}, err
				}
				found = append(found, result)
			}
		}
		ids = ids[len(batch):]
		if len(ids) > 0 {
			continue
		}
		for i, floor := range []*int64{&floors.Results, &floors.Reports} {
			for _, stored := range replies[len(batch)+i].GetKvs() {
				*floor, _ = strconv.ParseInt(string(stored.Value), 10, 64)
			}
		}
		return found, floors, nil
	}
}

// DeleteResults deletes the oldest results with their idempotency keys, or the oldest reports, given in
// order, and raises their floor. It stops early if it finds that another node has been there first.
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

func (s *Store) floorKey(of ResultEntry) string {
	if of.Report != 0 {
		return s.key(kindReportsFloor)
	}
	return s.key(kindResultsFloor)
}

// deleteBatch does nothing if the first result has gone already: the key that made that match may
// have made another since, and the floor must not fall.
func (s *Store) deleteBatch(ctx context.Context, batch []ResultEntry) (deleted bool, err error) {
	first, last := batch[0], batch[len(batch)-1]
	writes := []clientv3.Op{clientv3.OpPut(s.floorKey(first), strconv.FormatInt(last.Revision, 10))}
	for _, entry := range batch {
		writes = append(writes, clientv3.OpDelete(s.resultKey(entry.ResultID)))
		if entry.Report == 0 {
			writes = append(writes, clientv3.OpDelete(s.creationKey(entry.MatchID)))
		}
	}
	ctx, cancel := s.WithTimeout(ctx)
	defer cancel()
	reply, err := s.client.Txn(ctx).If(changedAt(s.resultKey(first.ResultID), first.Revision)).Then(writes...).Commit()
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
	remove(s.floorKey(batch[0]))
	for _, entry := range batch {
		if err != nil || !remove(s.resultKey(entry.ResultID)) {
			return false, err
		}
		if entry.Report == 0 {
			remove(s.creationKey(entry.MatchID))
		}
	}
	return err == nil, err
}
