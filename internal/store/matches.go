package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/rally/rally/internal/store/etcdconn"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// Match is a match's record as it stood at some time. Its message is shared, and never changed.
type Match struct {
	// Match is nil if there is no record.
	*storev1.Match
	// Revision is when the record was last changed, or when it was seen to be absent.
	Revision int64
	// Origin is the revision that first had this record, if it was written back after a restore.
	Origin int64
}

// Swap replaces a match's record, if that is still at Revision.
type Swap struct {
	ID       string
	Revision int64
	Next     *storev1.Match
}

// Outcome is what became of a conditional write.
type Outcome struct {
	Won bool
	// Current is the record after the transaction, won or not.
	Current Match
}

// SideWrites are conditions and writes on other keys, which commit with a new match's record or
// not at all. They are a message because they travel to the node that writes the record.
type SideWrites = storev1.Rider

// ErrNoMatch means that a match has neither a record nor a result.
var ErrNoMatch = errors.New("no such match")

// MaxSwaps is how many swaps fit one transaction. etcd charges a nested transaction's operations
// against what its parent leaves of the limit.
const MaxSwaps = MaxOps / 2

// Found is what etcd has of a match: one of the three, or none. Live has a revision in any case.
type Found struct {
	Live   Match
	Parked Parked
	Result *storev1.Result
}

// Record is the latest record of the match, or nil.
func (f Found) Record() *storev1.Match {
	return cmp.Or(f.Result.GetMatch(), f.Live.Match, f.Parked.Match)
}

// Find reads a match.
func (s *Store) Find(ctx context.Context, id string) (found Found, err error) {
	replies, at, err := s.readChecked(ctx, clientv3.OpGet(s.key(kindMatches, id)), clientv3.OpGet(s.key(kindResults, id)), clientv3.OpGet(s.key(kindParked, id)))
	if err != nil {
		return Found{}, fmt.Errorf("read a match: %w", err)
	}
	if ended := replies[1].GetKvs(); len(ended) > 0 {
		found.Live.Revision, found.Result = at.eras.fromEtcd(ended[0].ModRevision), new(storev1.Result)
		err = decode(ended[0].Value, found.Result)
	} else if found.Live, err = matchIn(replies[0], at); err == nil && found.Live.Match == nil {
		found.Parked, err = parkedIn(replies[2], at.eras)
	}
	if err == nil && (found.Result != nil || found.Record() != nil) {
		err = s.history.advance(at, at, map[string]Match{id: found.Live})
	}
	if err != nil {
		return Found{}, err
	}
	return found, nil
}

// LookUp reads a match's live record or its result. Both are nil if it has neither.
func (s *Store) LookUp(ctx context.Context, id string) (Match, *storev1.Result, error) {
	found, err := s.Find(ctx, id)
	return found.Live, found.Result, err
}

// LastRecord reads the record of a live or parked match, or the last one of a match that has ended.
func (s *Store) LastRecord(ctx context.Context, id string) (match *storev1.Match, ended bool, err error) {
	ctx, cancel := s.WithTimeout(ctx)
	defer cancel()
	found, err := s.Find(ctx, id)
	if err == nil && found.Record() == nil {
		err = ErrNoMatch
	}
	return found.Record(), found.Result != nil, err
}

// CreateMatch writes a new record together with its side writes, if the match has never existed
// or they are its WakeWrites, and their conditions hold. After an error the outcome is unknown.
func (s *Store) CreateMatch(ctx context.Context, match *storev1.Match, side *SideWrites) (Outcome, error) {
	value, err := encode(match)
	if err != nil {
		return Outcome{}, err
	}
	key := s.key(kindMatches, match.GetId())
	conditions := []clientv3.Cmp{changedAt(key, 0), changedAt(s.key(kindResults, match.GetId()), 0)}
	if match.GetParking().GetWokenEpoch() == 0 {
		conditions = append(conditions, changedAt(s.key(kindParked, match.GetId()), 0))
	}
	for _, condition := range side.GetConditions() {
		conditions = append(conditions, changedAt(condition.GetKey(), condition.GetRevision()))
	}
	writes := []clientv3.Op{clientv3.OpPut(key, string(value))}
	for _, write := range side.GetWrites() {
		if write.GetDelete() {
			writes = append(writes, clientv3.OpDelete(write.GetKey()))
			continue
		}
		writes = append(writes, clientv3.OpPut(write.GetKey(), string(write.GetValue()), clientv3.WithLease(clientv3.LeaseID(write.GetLease()))))
	}
	known, err := s.known(ctx)
	if err != nil {
		return Outcome{}, err
	}
	return s.commit(ctx, known, match.GetId(), match, transaction{conditions: conditions, then: writes})
}

// EndMatch replaces a record that is still at a revision with its result.
func (s *Store) EndMatch(ctx context.Context, revision int64, result *storev1.Result) (Outcome, error) {
	value, err := encode(result)
	if err != nil {
		return Outcome{}, err
	}
	id := result.GetMatch().GetId()
	key := s.key(kindMatches, id)
	writes := []clientv3.Op{clientv3.OpDelete(key), clientv3.OpPut(s.key(kindResults, id), string(value)), clientv3.OpPut(s.key(kindResultsHead), "")}
	known, err := s.known(ctx)
	if err != nil {
		return Outcome{}, err
	}
	return s.commit(settled(ctx), known, id, nil, transaction{conditions: []clientv3.Cmp{changedAt(key, known.eras.toEtcd(revision))}, then: writes})
}

// settled holds a change back for a moment after etcd has been away. A node that missed what a
// restore has lost cannot tell that there was one, so the nodes that can get there first.
func settled(ctx context.Context) context.Context { return etcdconn.Settled(ctx) }

func (s *Store) commit(ctx context.Context, known position, id string, next *storev1.Match, t transaction) (outcome Outcome, err error) {
	t.otherwise = []clientv3.Op{clientv3.OpGet(s.key(kindMatches, id))}
	reply, at, err := s.writeChecked(ctx, known, t)
	if err != nil {
		return Outcome{}, fmt.Errorf("write a match: %w", err)
	}
	if outcome, err = outcomeOf((*etcdserverpb.TxnResponse)(reply), next, at); err == nil {
		err = s.history.advance(at, at, map[string]Match{id: outcome.Current})
	}
	if err != nil {
		return Outcome{}, err
	}
	return outcome, nil
}

// SwapMatches tries up to MaxSwaps swaps of different matches in one transaction. Each wins or
// loses by itself. After an error every outcome is unknown.
func (s *Store) SwapMatches(ctx context.Context, swaps []Swap) ([]Outcome, error) {
	known, err := s.known(ctx)
	if err != nil {
		return nil, err
	}
	ops := make([]clientv3.Op, len(swaps))
	for i, swap := range swaps {
		value, err := encode(swap.Next)
		if err != nil {
			return nil, err
		}
		key := s.key(kindMatches, swap.ID)
		ops[i] = clientv3.OpTxn([]clientv3.Cmp{changedAt(key, known.eras.toEtcd(swap.Revision))},
			[]clientv3.Op{clientv3.OpPut(key, string(value))}, []clientv3.Op{clientv3.OpGet(key)})
	}
	reply, at, err := s.writeChecked(settled(ctx), known, transaction{then: ops})
	if err != nil {
		return nil, fmt.Errorf("swap match records: %w", err)
	}
	outcomes, records := make([]Outcome, len(swaps)), make(map[string]Match, len(swaps))
	for i, swap := range swaps {
		// A record that this release cannot read has passed to a later one, so it counts as gone.
		outcomes[i], err = outcomeOf(reply.Responses[i].GetResponseTxn(), swap.Next, at)
		if err != nil && !errors.Is(err, ErrNewerFormat) {
			return nil, err
		}
		records[swap.ID] = outcomes[i].Current
	}
	if err := s.history.advance(at, at, records); err != nil {
		return nil, err
	}
	return outcomes, nil
}

// outcomeOf reads a transaction that writes next, and otherwise reads the record.
func outcomeOf(reply *etcdserverpb.TxnResponse, next *storev1.Match, at position) (Outcome, error) {
	if reply.GetSucceeded() {
		return Outcome{Won: true, Current: Match{Match: next, Revision: at.eras.fromEtcd(at.revision)}}, nil
	}
	current, err := matchIn(reply.GetResponses()[0].GetResponseRange(), at)
	return Outcome{Current: current}, err
}

func matchIn(reply *etcdserverpb.RangeResponse, at position) (Match, error) {
	if len(reply.GetKvs()) == 0 {
		return Match{Revision: at.eras.fromEtcd(at.revision)}, nil
	}
	return decodeMatch(at.eras, reply.GetKvs()[0])
}

// decodeMatch takes the origin out of the message, so that a change made from it has none. With an
// error, it gives the revision alone.
func decodeMatch(eras eras, kv *mvccpb.KeyValue) (Match, error) {
	match, stored := Match{Revision: eras.fromEtcd(kv.ModRevision)}, new(storev1.Match)
	if err := decode(kv.Value, stored); err != nil {
		return match, err
	}
	match.Match, match.Origin, stored.Origin = stored, stored.GetOrigin(), 0
	return match, nil
}
