package cluster

import (
	"context"
	"time"

	"github.com/rally/rally/actors"
	"github.com/rally/rally/cluster/internal/replica"
	"github.com/rally/rally/internal/telemetry"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// restoreTimeout bounds the wait for a game to load. It is long, since the alternative is to end
// the match, and a node may have hundreds to restore at once.
const restoreTimeout = 30 * time.Second

// restore starts a match that this node has taken over. The caller holds the replication's lock.
func (r *runner) restore(owner *replica.Owner, log replica.Log, takeover replica.Takeover) *hosted {
	record := owner.Record().Match
	h := r.matches.add(r.tasks.ctx, record)
	h.owner = owner
	// The record's summary may be behind the log.
	h.seatsChanged()
	r.start(h, func() *actors.Match {
		var wanted replica.State
		if !h.await(r.tasks.ctx, func(s hostedState) bool {
			wanted = s.wanted
			return wanted.Turn > 0 && wanted.Mode != replica.Restoring
		}) || wanted.Mode == replica.Stopped {
			return nil
		}
		ctx, cancel := context.WithTimeout(labelled(telemetry.Under(r.tasks.ctx, record.GetTraceparent()), record, r.node), restoreTimeout)
		defer cancel()
		actor, err := r.host.Open(ctx, actors.Spec{Checkpoint: log.Checkpoint, Entries: log.Entries, Index: log.Base, Watched: takeover.Watched, Epoch: record.GetEpoch(), Journal: &journal{match: h, nodes: r.addresses, probation: wanted.Probation}})
		switch {
		case err == nil:
			r.reportTakeover(ctx, record, log.Head(), takeover)
		case r.tasks.ctx.Err() == nil:
			r.log.ErrorContext(ctx, "match could not be restored", "match", h.id, "error", err)
			result := newResult(storev1.EndReason_END_REASON_GAME_ERROR, "the match could not be restored from its checkpoint: "+err.Error())
			r.replication.do(func(*replica.Node) { owner.End(record.GetSummary(), result) })
		}
		return actor
	})
	return h
}

func (i instruments) reportTakeover(ctx context.Context, record *storev1.Match, tick uint64, takeover replica.Takeover) {
	took, span, message := time.Since(takeover.LastHeard), "match.failover", "match failed over to this node"
	if takeover.Planned {
		span, message = "match.migrate", "match moved to this node"
		i.metrics.Migrations.Inc()
	} else {
		i.metrics.FailoverTime.Observe(took)
	}
	i.metrics.Moves.Inc(takeover.Cause())
	i.tracer.Took(record.GetTraceparent(), span, took,
		telemetry.Match(record.GetId()), telemetry.Epoch(record.GetEpoch()), telemetry.String("from", takeover.From), telemetry.Int("tick", tick),
		telemetry.String("cause", takeover.Cause()))
	i.log.InfoContext(ctx, message, "match", record.GetId(), "from", takeover.From, "cause", takeover.Cause(), "epoch", record.GetEpoch(), "tick", tick, "took", took)
}

// tryLoad finds out whether a checkpoint loads here, and tells the replica.
func (r *runner) tryLoad(match *storev1.Match, checkpoint []byte, done func(loads bool)) {
	r.tasks.spawn(func() {
		ctx, cancel := context.WithTimeout(labelled(r.tasks.ctx, match, r.node), restoreTimeout)
		defer cancel()
		actor, err := r.host.Open(ctx, actors.Spec{Checkpoint: checkpoint, Journal: noJournal{}})
		if err == nil {
			actor.Close(nil)
		} else {
			r.log.Warn("declined a match whose save does not load here", "error", err)
		}
		r.replication.do(func(*replica.Node) { done(err == nil) })
	})
}
