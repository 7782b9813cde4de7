package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// Match is a match's record as it stood at some time. Its message is shared, and never changed.
type Match struct {
	// Match is nil if there is no record.
	*storev1.Match
	// Revision is when the record was last changed, or when it was seen to be absent.
	Revision int64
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

// LookUp reads a match's record or its result, whichever exists. Both are nil if neither does.
func (s *Store) LookUp(ctx context.Context, id string) (Match, *storev1.Result, error) {
	reply, err := s.client.Txn(ctx).Then(clientv3.OpGet(s.key(kindMatches, id)), clientv3.OpGet(s.key(kindResults, id))).Commit()
	if err != nil {
		return Match{}, nil, fmt.Errorf("read a match: %w", err)
	}
	if ended := reply.Responses[1].GetResponseRange().GetKvs(); len(ended) > 0 {
		result := new(storev1.Result)
		if err := decode(ended[0].Value, result); err != nil {
			return Match{}, nil, err
		}
		return Match{Revision: ended[0].ModRevision}, result, nil
	}
	match, err := decodeMatch(reply.Responses[0].GetResponseRange().GetKvs(), reply.Header.GetRevision())
	return match, nil, err
}

// LastRecord reads the record of a live match, or the last one of a match that has ended.
func (s *Store) LastRecord(ctx context.Context, id string) (match *storev1.Match, ended bool, err error) {
	ctx, cancel := s.WithTimeout(ctx)
	defer cancel()
	live, result, err := s.LookUp(ctx, id)
	if result != nil {
		return result.GetMatch(), true, nil
	}
	if err == nil && live.Match == nil {
		err = ErrNoMatch
	}
	return live.Match, false, err
}

// CreateMatch writes a new record together with its side writes, if the match has never existed
// and their conditions hold. After an error the outcome is unknown.
func (s *Store) CreateMatch(ctx context.Context, match *storev1.Match, side *SideWrites) (Outcome, error) {
	value, err := encode(match)
	if err != nil {
		return Outcome{}, err
	}
	key := s.key(kindMatches, match.GetId())
	conditions := []clientv3.Cmp{changedAt(key, 0), changedAt(s.key(kindResults, match.GetId()), 0)}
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
	return s.commit(ctx, key, match, conditions, writes)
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
	return s.commit(ctx, key, nil, []clientv3.Cmp{changedAt(key, revision)}, writes)
}

func (s *Store) commit(ctx context.Context, key string, next *storev1.Match, conditions []clientv3.Cmp, writes []clientv3.Op) (Outcome, error) {
	reply, err := s.client.Txn(ctx).If(conditions...).Then(writes...).Else(clientv3.OpGet(key)).Commit()
	if err != nil {
		return Outcome{}, fmt.Errorf("write a match: %w", err)
	}
	if reply.Succeeded {
		return Outcome{Won: true, Current: Match{next, reply.Header.GetRevision()}}, nil
	}
	current, err := decodeMatch(reply.Responses[0].GetResponseRange().GetKvs(), reply.Header.GetRevision())
	return Outcome{Current: current}, err
}

// SwapMatches tries up to MaxSwaps swaps of different matches in one transaction. Each wins or
// loses by itself. After an error every outcome is unknown.
func (s *Store) SwapMatches(ctx context.Context, swaps []Swap) ([]Outcome, error) {
	ops := make([]clientv3.Op, len(swaps))
	for i, swap := range swaps {
		value, err := encode(swap.Next)
		if err != nil {
			return nil, err
		}
		key := s.key(kindMatches, swap.ID)
		ops[i] = clientv3.OpTxn([]clientv3.Cmp{changedAt(key, swap.Revision)},
			[]clientv3.Op{clientv3.OpPut(key, string(value))}, []clientv3.Op{clientv3.OpGet(key)})
	}
	reply, err := s.client.Txn(ctx).Then(ops...).Commit()
	if err != nil {
		return nil, fmt.Errorf("swap match records: %w", err)
	}
	outcomes := make([]Outcome, len(swaps))
	for i, response := range reply.Responses {
		nested := response.GetResponseTxn()
		if nested.GetSucceeded() {
			outcomes[i] = Outcome{Won: true, Current: Match{swaps[i].Next, reply.Header.GetRevision()}}
			continue
		}
		// A record that this release cannot read has passed to a later one, so it counts as gone.
		outcomes[i].Current, err = decodeMatch(nested.GetResponses()[0].GetResponseRange().GetKvs(), reply.Header.GetRevision())
		if err != nil && !errors.Is(err, ErrNewerFormat) {
			return nil, err
		}
	}
	return outcomes, nil
}

// Refused reports whether a write failed for a cause that a retry would meet again, and so did not
// happen.
func Refused(err error) bool {
	return slices.ContainsFunc([]error{
		rpctypes.ErrLeaseNotFound, rpctypes.ErrTooManyOps, rpctypes.ErrDuplicateKey, rpctypes.ErrRequestTooLarge,
		rpctypes.ErrNoSpace, rpctypes.ErrPermissionDenied,
	}, func(refusal error) bool { return errors.Is(err, refusal) })
}

func decodeMatch(found []*mvccpb.KeyValue, readAt int64) (Match, error) {
	if len(found) == 0 {
		return Match{Revision: readAt}, nil
	}
	match := new(storev1.Match)
	if err := decode(found[0].Value, match); err != nil {
		return Match{Revision: readAt}, err
	}
	return Match{match, found[0].ModRevision}, nil
}
