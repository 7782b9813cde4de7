package store

import (
	"context"
	"fmt"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

const (
	// atomicPlayers of a match's players are indexed in the transaction that parks it, which then also
	// fits into a write-back. The rest are indexed before it parks, and taken out after it wakes.
	atomicPlayers = 48
	// maxIndexBytes is about the most that those keys take.
	maxIndexBytes = 32 << 10
)

// Parked is the record of a parked match. Its message is shared, and never changed.
type Parked struct {
	// Match is nil if the match is not parked.
	*storev1.Match
	Revision int64
	// written is etcd's own revision.
	written int64
}

// parkedIn marks a record that is older than the last restore.
func parkedIn(reply *etcdserverpb.RangeResponse, eras eras) (Parked, error) {
	if len(reply.GetKvs()) == 0 {
		return Parked{}, nil
	}
	kv, record := reply.GetKvs()[0], &storev1.Match{Parking: new(storev1.Parking)}
	if err := decode(kv.Value, record); err != nil {
		return Parked{}, err
	}
	parked := Parked{Match: record, Revision: eras.fromEtcd(kv.ModRevision), written: kv.ModRevision}
	if parked.Revision < eras.present() && record.Parking != nil {
		record.Parking.Restored = true
	}
	return parked, nil
}

func sortable(unixMs int64) string { return fmt.Sprintf("%015d", max(unixMs, 0)) }

func (s *Store) timerKey(parked *storev1.Match) string {
	return s.key(kindParkedTimers, sortable(parked.GetParking().GetWakeUnixMs()), parked.GetId())
}

func (s *Store) playerKeys(parked *storev1.Match) (atomic, rest []string) {
	var keys []string
	seen := map[string]bool{}
	for _, seat := range parked.GetSummary().GetSeats() {
		if player := seat.GetPlayerId(); !seen[player] {
			seen[player], keys = true, append(keys, s.key(kindParkedPlayers, player, sortable(parked.GetCreatedUnixMs()), parked.GetId()))
		}
	}
	split := min(len(keys), atomicPlayers)
	return keys[:split], keys[split:]
}

// parkedKeys come and go together. The first is the record's.
func (s *Store) parkedKeys(parked *storev1.Match) []string {
	players, _ := s.playerKeys(parked)
	id := parked.GetId()
	return append([]string{s.key(kindParked, id), s.key(kindParkedOrder, sortable(parked.GetCreatedUnixMs()), id), s.timerKey(parked)}, players...)
}

func deletions(keys []string) (ops []clientv3.Op) {
	for _, key := range keys {
		ops = append(ops, clientv3.OpDelete(key))
	}
	return ops
}

func emptyPuts(keys []string) (ops []clientv3.Op) {
	for _, key := range keys {
		ops = append(ops, clientv3.OpPut(key, ""))
	}
	return ops
}

// parkOps indexes the players that do not fit, and returns the writes that park a match.
func (s *Store) parkOps(ctx context.Context, parked *storev1.Match) ([]clientv3.Op, error) {
	value, err := encode(parked)
	if err != nil {
		return nil, err
	}
	if _, rest := s.playerKeys(parked); len(rest) > 0 {
		if _, err := s.client.Txn(ctx).Then(emptyPuts(rest)...).Commit(); err != nil {
			return nil, fmt.Errorf("index the players of a match: %w", err)
		}
	}
	keys := s.parkedKeys(parked)
	return append(emptyPuts(keys[1:]), clientv3.OpPut(keys[0], string(value)), clientv3.OpDelete(s.key(kindMatches, parked.GetId()))), nil
}

// ParkMatch replaces a live record that is still at a revision with a parked one.
func (s *Store) ParkMatch(ctx context.Context, revision int64, parked *storev1.Match) (Outcome, error) {
	known, err := s.known(ctx)
	if err != nil {
		return Outcome{}, err
	}
	writes, err := s.parkOps(ctx, parked)
	if err != nil {
		return Outcome{}, err
	}
	unchanged := changedAt(s.key(kindMatches, parked.GetId()), known.eras.toEtcd(revision))
	return s.commit(settled(ctx), known, parked.GetId(), nil, transaction{conditions: []clientv3.Cmp{unchanged}, then: writes})
}

// WakeWrites take a parked record away, if it has not changed, when the live one is created. Unindex follows.
func (s *Store) WakeWrites(from Parked) *SideWrites {
	side := &SideWrites{Conditions: []*storev1.Condition{{Key: s.key(kindParked, from.GetId()), Revision: from.written}}}
	for _, key := range s.parkedKeys(from.Match) {
		side.Writes = append(side.Writes, &storev1.Write{Key: key, Delete: true})
	}
	return side
}

// Unindex deletes what is left of a match that is no longer parked. Failing that, readers skip it.
func (s *Store) Unindex(ctx context.Context, former Parked) {
	if _, rest := s.playerKeys(former.Match); len(rest) > 0 {
		_, _ = s.client.Txn(ctx).If(changedAt(s.key(kindParked, former.GetId()), 0)).Then(deletions(rest)...).Commit()
	}
}

// AmendParked gives a parked match that has not changed another Parking. If it has changed, the
// returned record is empty.
func (s *Store) AmendParked(ctx context.Context, from Parked, next *storev1.Match) (Parked, error) {
	value, err := encode(next)
	if err != nil {
		return Parked{}, err
	}
	writes := []clientv3.Op{clientv3.OpPut(s.key(kindParked, from.GetId()), string(value))}
	if former, timer := s.timerKey(from.Match), s.timerKey(next); timer != former {
		writes = append(writes, clientv3.OpDelete(former), clientv3.OpPut(timer, ""))
	}
	won, at, err := s.changeParked(ctx, from, writes)
	if !won {
		return Parked{}, err
	}
	return Parked{Match: next, Revision: at.eras.fromEtcd(at.revision), written: at.revision}, nil
}

// EndParked replaces a parked record that has not changed with a result. With nil, it leaves none.
func (s *Store) EndParked(ctx context.Context, from Parked, result *storev1.Result) (won bool, err error) {
	writes := deletions(s.parkedKeys(from.Match))
	if result == nil {
		writes = append(writes, clientv3.OpDelete(s.creationKey(from.GetId())))
	} else {
		value, err := encode(result)
		if err != nil {
			return false, err
		}
		writes = append(writes, clientv3.OpPut(s.key(kindResults, from.GetId()), string(value)), clientv3.OpPut(s.key(kindResultsHead), ""))
	}
	if won, _, err = s.changeParked(ctx, from, writes); won {
		s.Unindex(ctx, from)
	}
	return won, err
}

func (s *Store) changeParked(ctx context.Context, from Parked, writes []clientv3.Op) (won bool, at position, err error) {
	ctx, cancel := s.WithTimeout(ctx)
	defer cancel()
	known, err := s.known(ctx)
	if err != nil {
		return false, at, err
	}
	unchanged := changedAt(s.key(kindParked, from.GetId()), known.eras.toEtcd(from.Revision))
	reply, at, err := s.writeChecked(settled(ctx), known, transaction{conditions: []clientv3.Cmp{unchanged}, then: writes})
	if err != nil {
		return false, at, fmt.Errorf("write a parked match: %w", err)
	}
	return reply.Succeeded, at, nil
}
