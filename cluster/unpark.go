package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/rally/rally/actors"
	"github.com/rally/rally/cluster/internal/replica"
	"github.com/rally/rally/cluster/internal/shelf"
	"github.com/rally/rally/internal/store"
	"github.com/rally/rally/internal/telemetry"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

var errRollCall = fmt.Errorf("%w: etcd was restored, and a node that may have woken the match has yet to report", ErrUnavailable)

// unparker starts parked matches on this node.
type unparker struct {
	*runner
	records    *recordReader
	membership *membership
	underWay   singleflight.Group
}

// once runs a task for a match unless it is running already, and waits for it. The task outlasts ctx,
// since it may take longer than any caller waits.
func once[T any](ctx context.Context, group *singleflight.Group, tasks *tasks, id string, task func(context.Context) (T, error)) (none T, _ error) {
	outcome := group.DoChan(id, func() (any, error) {
		own, cancel := context.WithTimeout(telemetry.Under(tasks.ctx, telemetry.Traceparent(ctx)), restoreTimeout)
		defer cancel()
		return task(own)
	})
	select {
	case done := <-outcome:
		return done.Val.(T), done.Err
	case <-ctx.Done():
		return none, errStillWaking
	}
}

// unpark returns once the match can be joined.
func (u *unparker) unpark(ctx context.Context, id string, request *peerv1.Wake) (replica.Record, error) {
	return once(ctx, &u.underWay, u.tasks, id, func(ctx context.Context) (replica.Record, error) {
		found, err := u.records.lookUp(ctx, id)
		if err != nil {
			return replica.Record{}, err
		}
		if found.Parked.Revision != request.GetRevision() {
			return replica.Record{}, ErrConflict
		}
		return u.wake(ctx, found.Parked, request.GetCause())
	})
}

func (u *unparker) wake(ctx context.Context, parked store.Parked, cause string) (none replica.Record, err error) {
	began := time.Now()
	if u.replication.do(func(n *replica.Node) { err = u.admits(n, parked.Match) }); err != nil {
		return none, err
	}
	stored, err := u.fetch(ctx, parked)
	if err != nil {
		return none, err
	}
	var live *storev1.Match
	var now bool
	if u.replication.do(func(n *replica.Node) { live, now = n.Woken(parked.Match, stored) }); !now {
		return none, errRollCall
	}
	// The record names this node before any of the game's code runs, in case that kills it.
	parked, err = u.records.amend(ctx, parked, func(next *storev1.Match) {
		next.Parking.Waker, next.Parking.WakerVersion = u.membership.id, live.GetGameVersion()
	})
	if err != nil {
		return none, err
	}
	h, err := u.load(ctx, parked, live, stored)
	if err != nil {
		_, _ = u.records.amend(ctx, parked, func(next *storev1.Match) {
			if next.Parking.Waker = 0; errors.Is(err, actors.ErrAborted) {
				next.Parking.FatalVersion = live.GetGameVersion()
			}
		})
		return none, err
	}
	u.records.store.Unindex(ctx, parked)
	u.report(ctx, parked.Match, live, cause, time.Since(began))
	if overstayed(parked.Match, cause) {
		// A failure leaves the match to park again.
		_ = endMatch(ctx, h, logv1.Reason_REASON_ABANDONED, fmt.Sprintf("it was parked for all of its parkFor, %v", replica.ParkFor(live)))
	}
	return h.get().created, nil
}

// overstayed reports whether a match has been parked for all of its ParkFor. A timer that has rung
// counts even if this node's clock is behind, or the match would park for as long again.
func overstayed(parked *storev1.Match, cause string) bool {
	parking, now := parked.GetParking(), time.Now().UnixMilli()
	if cause == forTimer {
		now = max(now, parking.GetWakeUnixMs())
	}
	return now-parking.GetParkedUnixMs() >= replica.ParkFor(parked).Milliseconds() && !parking.GetAdrift()
}

func (u *unparker) admits(n *replica.Node, parked *storev1.Match) error {
	self := u.membership.self()
	switch {
	case u.matches.get(parked.GetId()) != nil:
		return errStillWaking
	case !loads(self, parked) || !reaches(self, parked) || !hasRoom(self, n.Taken().Matches):
		return ErrNoRoom
	}
	return nil
}

// fetch reads the checkpoint that a record names, or the newest if the record may be behind.
func (u *unparker) fetch(ctx context.Context, parked store.Parked) (stored *storev1.StoredCheckpoint, err error) {
	id, parking, named := parked.GetId(), parked.GetParking(), parked.GetParking().GetCheckpoint()
	exact := !parking.GetAdrift() && !parking.GetRestored()
	if exact {
		stored, err = u.shelf.Get(ctx, id, named)
	}
	if !exact || errors.Is(err, shelf.ErrMissing) {
		var newest *storev1.Position
		switch newest, err = u.shelf.Newest(ctx, id); {
		case err != nil:
		case newest == nil && (named == nil || parking.GetAdrift() && parking.GetRestored()):
			return nil, u.endAsLost(ctx, parked)
		case newest == nil || !parking.GetAdrift() && shelf.Compare(newest, named) <= 0:
			stored, err = u.shelf.Get(ctx, id, named)
		default:
			stored, err = u.shelf.Get(ctx, id, newest)
		}
	}
	switch {
	case errors.Is(err, shelf.ErrMissing), errors.Is(err, shelf.ErrDamaged):
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	case errors.Is(err, store.ErrNewerFormat):
		return nil, fmt.Errorf("%w: %w", ErrUnloadable, err)
	case err != nil:
		return nil, unavailable(err)
	}
	return stored, nil
}

// endAsLost is for a match that has nothing to go back to. After a restore, that is one which had ended,
// and it gets no second result.
func (u *unparker) endAsLost(ctx context.Context, parked store.Parked) error {
	var result *storev1.Result
	if !parked.GetParking().GetRestored() {
		result = newResult(storev1.EndReason_END_REASON_LOST, "its owner and standby are gone, and no checkpoint had been stored")
	}
	if err := u.records.endParked(ctx, parked, result); err != nil {
		return err
	}
	return ErrConflict
}

// load returns once the live record is written.
func (u *unparker) load(ctx context.Context, parked store.Parked, live *storev1.Match, stored *storev1.StoredCheckpoint) (h *hosted, err error) {
	u.replication.do(func(n *replica.Node) {
		if err = u.admits(n, parked.Match); err == nil {
			h = u.matches.add(u.tasks.ctx, live)
			h.owner = n.Create(live, u.records.store.WakeWrites(parked), h)
		}
	})
	if err != nil {
		return nil, err
	}
	h.seatsChanged()
	u.start(h, func() *actors.Match {
		index := stored.GetPosition().GetIndex()
		actor, err := u.host.Open(labelled(ctx, live, u.node), actors.Spec{
			Checkpoint: stored.GetCheckpoint(), Index: index, Rewinds: live.GetParking().GetRewinds(), Epoch: live.GetEpoch(),
			Journal: &journal{match: h, nodes: u.addresses, probation: replica.Probation(min(live.GetParking().GetSetbacks(), uint32(replica.FirstTicks)))},
		})
		if ledger := h.owner.Ledger(); err == nil && ledger.CheckpointSize() == 0 {
			ledger.Checkpoint(index, stored.GetCheckpoint())
		}
		u.replication.do(func(*replica.Node) {
			switch {
			case errors.Is(err, actors.ErrRefused):
				h.abandon(fmt.Errorf("%w: in version %d, %w", ErrUnloadable, live.GetGameVersion(), err))
			case err != nil:
				h.abandon(unavailable(err))
			default:
				h.owner.Opened()
			}
		})
		return actor
	})
	_, err = awaitRecord(ctx, h)
	return h, err
}

func (u *unparker) report(ctx context.Context, parked, live *storev1.Match, cause string, took time.Duration) {
	u.metrics.Wakings.Inc(cause)
	u.metrics.WakeTime.Observe(took)
	u.tracer.Took(live.GetTraceparent(), "match.wake", took, telemetry.Match(live.GetId()), telemetry.Epoch(live.GetEpoch()), telemetry.String("cause", cause))
	if live.GetParking().GetRewinds() == parked.GetParking().GetRewinds() {
		u.log.DebugContext(ctx, "match woke", "match", live.GetId(), "cause", cause, "took", took)
		return
	}
	u.metrics.Rewinds.Inc()
	u.log.WarnContext(ctx, "match went back to a stored checkpoint", "match", live.GetId(), "epoch", live.GetEpoch(), "rewinds", live.GetParking().GetRewinds())
}
