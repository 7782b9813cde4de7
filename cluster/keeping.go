package cluster

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/rally/rally/actors"
	"github.com/rally/rally/cluster/internal/replica"
	"github.com/rally/rally/cluster/internal/shelf"
	"github.com/rally/rally/internal/store"
	"github.com/rally/rally/internal/telemetry"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

const (
	// firstCheckpointAfter lets a new match that goes straight to sleep park in its first checkpoint.
	firstCheckpointAfter = time.Second
	// storeAgainAfter, and up to as much again, follows a checkpoint that was not stored.
	storeAgainAfter = 2 * time.Second
	// parkAgainAfter follows a parking that was called off, in a drain.
	parkAgainAfter = 500 * time.Millisecond
	never          = time.Duration(1<<63 - 1)
)

var errStirred = errors.New("the match is no longer resting")

// keeping stores the checkpoints of one match, and parks it. It has a goroutine of its own, so that slow
// storage holds up neither the match nor its handover.
type keeping struct {
	*keeper
	*runner
	h      *hosted
	actor  *actors.Match
	record *storev1.Match
	// Nothing is stored before storeAt, unless to park. No parking begins before parkAt.
	storeAt, parkAt time.Time
	// hurried is set once the keeper has learnt that the match is stranded.
	hurried bool
}

// keep returns when the record is no longer this node's.
func (r *runner) keep(h *hosted, actor *actors.Match) {
	if !h.await(h.owned, func(s hostedState) bool { return s.phase != opening }) {
		return
	}
	k := &keeping{keeper: h.keeper, runner: r, h: h, actor: actor, record: h.get().wanted.Record.Match}
	// Matches that came together do not all save together.
	k.storeAt = time.Now().Add(r.parking.CheckpointEvery - rand.N(r.parking.CheckpointEvery/4+1))
	if k.record.GetEpoch() == 1 {
		k.storeAt = time.Now().Add(min(firstCheckpointAfter, r.parking.CheckpointEvery))
	}
	k.changed.Store(true)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-timer.C:
		case <-k.news:
		case <-h.owned.Done():
			return
		}
		timer.Reset(k.advance())
	}
}

// advance does one thing that is due, and tells how long it is until the next.
func (k *keeping) advance() time.Duration {
	untilStore, untilPark := never, never
	if k.changed.Load() {
		untilStore = time.Until(k.storeAt)
	}
	if since := k.restingSince.Load(); since != nil {
		untilPark = max(time.Until(since.Add(k.parking.After)), time.Until(k.parkAt))
	}
	if k.stranded() {
		if !k.hurried {
			k.hurried, k.parkAt = true, time.Time{}
		}
		untilPark = time.Until(k.parkAt)
	}
	switch {
	case k.h.owned.Err() != nil:
		return never
	case untilPark <= 0:
		k.park()
	case untilStore <= 0:
		_ = k.store()
	default:
		return min(untilStore, untilPark)
	}
	return 0
}

// store returns once storage has the match as it is now. That is never a state which has not committed.
func (k *keeping) store() error {
	k.changed.Store(false)
	k.storeAt = time.Now().Add(k.parking.CheckpointEvery)
	ctx, cancel := context.WithTimeout(k.h.owned, k.callTimeout)
	defer cancel()
	index, checkpoint, err := k.actor.Checkpoint(ctx)
	if err == nil && !k.h.await(ctx, func(hostedState) bool { return k.h.committed.Load() >= index }) {
		err = errNotOwner
	}
	if err == nil {
		err = k.put(&storev1.Position{Epoch: k.record.GetEpoch(), Index: index, InEtcd: !k.shelf.HasStorage()}, checkpoint)
	}
	if err != nil {
		k.changed.Store(true)
		k.storeAt = time.Now().Add(min(storeAgainAfter+rand.N(storeAgainAfter), k.parking.CheckpointEvery))
	}
	return err
}

func (k *keeping) put(position *storev1.Position, checkpoint []byte) (err error) {
	last := k.stored.Load()
	if last != nil && shelf.Compare(last, position) == 0 {
		return nil
	}
	stored := &storev1.StoredCheckpoint{
		Format: store.Format, MatchId: k.h.id, Position: position, Rewinds: k.record.GetParking().GetRewinds(),
		ExpiresUnixMs: time.Now().Add(replica.ParkFor(k.record)).UnixMilli(), Checkpoint: checkpoint,
	}
	switch {
	case position.GetInEtcd():
		err = k.shelf.Put(k.h.owned, stored)
	case k.hurried:
		err = k.putAnywhere(stored)
	default:
		err = k.shelf.Put(k.leisure, stored)
	}
	switch {
	case k.h.owned.Err() != nil, errors.Is(err, context.Canceled):
		return errNotOwner
	case err != nil:
		if k.failure.Swap(&err) == nil {
			k.log.Warn("a match's checkpoint was not stored; it stays on this node", "match", k.h.id, "error", err)
		}
		return err
	}
	k.failure.Store(nil)
	k.stored.Store(position)
	if last != nil || position.GetEpoch() > 1 {
		k.tasks.spawn(func() { k.shelf.Prune(k.tasks.ctx, k.h.id, position) })
	}
	return nil
}

// putAnywhere falls back on etcd, since the node cannot wait for its storage to return.
func (k *keeping) putAnywhere(stored *storev1.StoredCheckpoint) (err error) {
	// The place that has just worked for this match, or not just failed, comes first.
	etcdFirst := k.failure.Load() != nil || k.stored.Load().GetInEtcd()
	for _, inEtcd := range []bool{etcdFirst, !etcdFirst} {
		stored.Position.InEtcd = inEtcd
		ctx, cancel := context.WithTimeout(k.h.owned, strandedWait+shelf.TimeToSend(len(stored.GetCheckpoint())))
		failure := k.shelf.Put(ctx, stored)
		cancel()
		if failure == nil {
			return nil
		}
		err = errors.Join(err, failure)
	}
	return err
}

// park stores a checkpoint before it freezes the match, so that no player waits for storage that is down.
func (k *keeping) park() {
	k.parkAt = time.Now().Add(k.parking.After)
	if !k.hurried && !k.worthParking() {
		return
	}
	if k.store() != nil {
		k.parkAt = time.Now().Add(storeAgainAfter + rand.N(storeAgainAfter))
		return
	}
	if k.hurried {
		k.parkAt = time.Now().Add(parkAgainAfter)
	}
	var turn int
	var frozen bool
	k.replication.do(func(*replica.Node) { turn, frozen = k.h.owner.Park() })
	if !frozen {
		return
	}
	status, err := k.storeLast(turn)
	if err != nil {
		k.replication.do(func(*replica.Node) { k.h.owner.CancelParking(turn) })
		return
	}
	summary, cause := summaryAfter(k.h.get().summary, status), "idle"
	if k.hurried {
		cause = "shutdown"
	}
	if !status.Resting {
		status.WakeAt = time.Now()
	}
	k.replication.do(func(*replica.Node) { k.h.owner.Stored(turn, k.stored.Load(), summary, status.WakeAt) })
	k.h.await(k.tasks.ctx, func(s hostedState) bool { return s.wanted.Turn != turn })
	if state := k.h.get(); state.stopped() && state.wanted.Record.Match == nil && state.result == nil {
		k.metrics.Parkings.Inc(cause)
		k.tracer.Event(k.h.traceparent, "match.park", telemetry.Match(k.h.id), telemetry.String("cause", cause))
		level := slog.LevelInfo
		if status.Resting {
			level = slog.LevelDebug // It may happen after every move.
		}
		k.log.Log(telemetry.Under(k.tasks.ctx, k.h.traceparent), level, "match parked", "match", k.h.id, "cause", cause)
	}
}

// worthParking is false while a node would tell a parked match's players that it is over, and for a
// match that is about to wake.
func (k *keeping) worthParking() bool {
	ctx, cancel := context.WithTimeout(k.h.owned, k.callTimeout)
	defer cancel()
	status, err := k.actor.Status(ctx)
	return err == nil && status.Resting && k.addresses.allPark.Load() && (status.WakeAt.IsZero() || time.Until(status.WakeAt) > k.parking.After)
}

// storeLast waits for the match to freeze, and sees that storage has it as it is then.
func (k *keeping) storeLast(turn int) (actors.Status, error) {
	ctx, cancel := context.WithTimeout(k.h.owned, k.callTimeout)
	defer cancel()
	if !k.h.await(ctx, func(s hostedState) bool { return s.frozenTurn == turn }) {
		return actors.Status{}, errNotOwner
	}
	status, err := k.actor.Status(ctx)
	switch {
	case err != nil:
	case !k.hurried && (!status.Resting || k.changed.Load()):
		err = errStirred
	default:
		err = k.store()
	}
	return status, err
}
