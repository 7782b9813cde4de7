package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/proto"

	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

const (
	// eraGap keeps a new era's revisions above any that other nodes saw in the last.
	eraGap = 1 << 32
	// maxWriteBackBytes stays well under etcd's default limit of 1.5 MiB for a request.
	maxWriteBackBytes = 512 << 10
)

var errSurveyOutdated = errors.New("another node wrote first")

// Memory is what a node knew of the matches when it found that etcd had been restored.
type Memory struct {
	// Records has every match that was live at Revision, and later news of some, which may be that they ended.
	Records  map[string]Match
	Revision int64
	// At is when the node reached Revision.
	At time.Time
}

// Survey is what a restored etcd holds, in its new era.
type Survey struct {
	Era     int64
	Records map[string]Match
	Horizon *storev1.Horizon
	// Complete means that the restore lost nothing that this node had seen. The node may have started
	// after it, and then its memory would pass for news of the history that was lost.
	Complete bool

	position position
	// horizonWritten serves as a lock: each transaction of a write-back rewrites the horizon.
	horizonWritten int64
}

// Survey reads the matches after ErrRestored. It begins a new era, unless another node has.
func (s *Store) Survey(ctx context.Context) (Survey, error) {
	known, _, contradicted := s.history.current()
	for {
		// Read first, so that a write-back during the listing shows.
		horizon, err := s.client.Get(ctx, s.key(kindHorizon))
		if err != nil {
			return Survey{}, fmt.Errorf("survey etcd: %w", err)
		}
		listing, found, err := s.listDirectory(ctx)
		if err != nil {
			return Survey{}, fmt.Errorf("survey etcd: %w", err)
		}
		if latest := known.eras.fromEtcd(known.revision); found.eras.present() <= latest {
			if err := s.beginEra(ctx, found, latest); err != nil {
				return Survey{}, fmt.Errorf("begin a new era: %w", err)
			}
			continue
		}
		survey := Survey{
			Era: found.eras.present(), Records: map[string]Match{}, Horizon: new(storev1.Horizon), position: found,
			Complete: !contradicted && found.eras.last(1).GetStart() == known.eras.present() && found.eras.last(0).GetFoundWrites() >= known.writes,
		}
		for _, c := range listing {
			if id, isMatch := s.matchID(c.kv.Key); isMatch {
				survey.Records[id], _ = decodeMatch(found.eras, c.kv) // One that cannot be read is left alone.
			}
		}
		for _, kv := range horizon.Kvs {
			survey.horizonWritten, err = kv.ModRevision, decode(kv.Value, survey.Horizon)
		}
		return survey, err
	}
}

// beginEra does nothing if etcd has moved on from a position.
func (s *Store) beginEra(ctx context.Context, found position, latest int64) error {
	// The time tells apart the eras that two restores of one snapshot begin.
	start := max(time.Now().UnixNano(), latest+eraGap, found.eras.fromEtcd(found.revision)+eraGap)
	value, err := encode(&storev1.Eras{Format: Format, Eras: append(found.eras.list, &storev1.Era{
		Start: start, EtcdRevision: found.revision + 1, FoundWrites: found.writes,
	})})
	if err != nil {
		return err
	}
	_, _, err = s.writeFrom(ctx, found, transaction{
		conditions: []clientv3.Cmp{clientv3.Compare(clientv3.Version(s.key(kindMatchesWrites)), "=", found.writes)},
		then:       []clientv3.Op{clientv3.OpPut(s.key(kindMatchesEras), string(value))},
	})
	return err
}

// WriteBack stores records with their origins, or for an empty one deletes the match, and then the
// horizon. A match that has a result stays ended. After an error, survey again.
func (s *Store) WriteBack(ctx context.Context, survey *Survey, records map[string]Match, horizon *storev1.Horizon) error {
	var batch []clientv3.Op
	bytes := 0
	for _, id := range slices.Sorted(maps.Keys(records)) {
		op, size, err := s.writeBackOp(survey, id, records[id])
		if err == nil && records[id].GetParking() != nil {
			op, err = s.writeBackParking(ctx, survey, records[id].Match, op)
			size += maxIndexBytes
		}
		if err != nil {
			return err
		}
		if batch, bytes = append(batch, op), bytes+size; len(batch) == MaxSwaps || bytes >= maxWriteBackBytes {
			if err := s.writeBackBatch(ctx, survey, batch, survey.Horizon); err != nil {
				return err
			}
			batch, bytes = nil, 0
		}
	}
	if len(batch) == 0 && proto.Equal(horizon, survey.Horizon) {
		return nil
	}
	return s.writeBackBatch(ctx, survey, batch, horizon)
}

// writeBackOp does nothing if the record has changed since the survey. With the lock held, that was
// the work of a node in the new era, which outranks any memory.
func (s *Store) writeBackOp(survey *Survey, id string, record Match) (op clientv3.Op, size int, err error) {
	key := s.key(kindMatches, id)
	unchanged := []clientv3.Cmp{changedAt(key, survey.position.eras.toEtcd(survey.Records[id].Revision)), changedAt(s.key(kindResults, id), 0)}
	if record.Match == nil {
		return clientv3.OpTxn(unchanged, []clientv3.Op{clientv3.OpDelete(key), clientv3.OpDelete(s.creationKey(id))}, nil), 0, nil
	}
	stored := proto.CloneOf(record.Match)
	stored.Origin = record.Origin
	value, err := encode(stored)
	return clientv3.OpTxn(unchanged, []clientv3.Op{clientv3.OpPut(key, string(value))}, nil), len(value), err
}

// writeBackParking mends the write-back of a match that may park. A parked record replaces the live one,
// and a live one replaces the parked one of an earlier epoch.
func (s *Store) writeBackParking(ctx context.Context, survey *Survey, record *storev1.Match, op clientv3.Op) (clientv3.Op, error) {
	unchanged, writes, _ := op.Txn()
	id := record.GetId()
	if record.GetParking().GetParkedUnixMs() != 0 {
		writes, err := s.parkOps(ctx, record)
		return clientv3.OpTxn(unchanged, writes, nil), err
	}
	reply, err := s.client.Get(ctx, s.key(kindParked, id))
	if err != nil {
		return op, fmt.Errorf("write matches back: %w", err)
	}
	parked, err := parkedIn((*etcdserverpb.RangeResponse)(reply), survey.position.eras)
	if err != nil || parked.Match != nil && parked.GetEpoch() >= record.GetEpoch() {
		return clientv3.OpTxn(nil, nil, nil), nil //nolint:nilerr // One that cannot be read is left alone.
	}
	if parked.Match != nil {
		writes = append(writes, deletions(s.parkedKeys(parked.Match))...)
	}
	return clientv3.OpTxn(append(unchanged, changedAt(s.key(kindParked, id), parked.written)), writes, nil), nil
}

func (s *Store) writeBackBatch(ctx context.Context, survey *Survey, batch []clientv3.Op, horizon *storev1.Horizon) error {
	value, err := encode(&storev1.Horizon{Format: Format, Revision: horizon.GetRevision(), Ended: horizon.GetEnded()})
	if err != nil {
		return err
	}
	key := s.key(kindHorizon)
	reply, found, err := s.writeFrom(ctx, survey.position, transaction{
		conditions: []clientv3.Cmp{changedAt(key, survey.horizonWritten)}, then: append(batch, clientv3.OpPut(key, string(value))),
	})
	if err == nil && !reply.Succeeded {
		err = errSurveyOutdated
	}
	if err != nil {
		return fmt.Errorf("write matches back: %w", err)
	}
	survey.position, survey.horizonWritten = found, found.revision
	return nil
}

// Resume ends ErrRestored, once etcd has all that this node knew.
func (s *Store) Resume(survey Survey) { s.history.resume(survey.position) }
