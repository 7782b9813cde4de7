package cluster

import (
	"context"
	"strings"
	"time"

	"github.com/rally/rally/actors"
	"github.com/rally/rally/cluster/internal/replica"
	"github.com/rally/rally/internal/store"
	"github.com/rally/rally/internal/telemetry"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// restoreTimeout bounds the wait for a game to load. It is long, since the alternative is to end
// the match, and a node may have hundreds to restore at once.
const restoreTimeout = 30 * time.Second

// environment is the replica's way to the world. Its methods run with mu held.
type environment struct{ *Cluster }

func (e environment) Send(to uint64, m *peerv1.Message) { e.network.Send(to, m) }
func (e environment) Write(write replica.Write)         { e.writer.add(write) }
func (e environment) Lookup(id string) store.Match      { return e.directory.Match(id) }

func (e environment) Forget(id uint64) {
	e.network.Forget(id)
	delete(e.addresses, id)
	e.indexRelays()
}

func (e environment) Restore(owner *replica.Owner, log replica.Log, takeover replica.Takeover) replica.Match {
	record := owner.Record()
	h := e.newHosted(record)
	h.owner = owner
	h.Recorded(record)
	e.spawn(func() { h.restore(record, log, takeover) })
	return h
}

func (h *hosted) restore(record *storev1.Match, log replica.Log, takeover replica.Takeover) {
	c := h.cluster
	ctx, cancel := context.WithTimeout(telemetry.Under(c.ctx, record.GetTraceparent()), restoreTimeout)
	defer cancel()
	actor, err := c.host.Open(ctx, actors.Spec{Checkpoint: log.Checkpoint, Entries: log.Entries, Epoch: record.GetEpoch(), Journal: h})
	if err != nil {
		if c.ctx.Err() == nil {
			c.log.ErrorContext(ctx, "match could not be restored", "match", h.id, "error", err)
			c.locked(func() {
				h.owner.End(record.GetSummary(), &storev1.Result{
					Reason: storev1.EndReason_END_REASON_GAME_ERROR, EndedUnixMs: time.Now().UnixMilli(),
					Detail: strings.ToValidUTF8("the match could not be restored from its checkpoint: "+err.Error(), "?"),
				})
			})
		}
		return
	}
	c.locked(func() {
		h.attach(actor)
		h.summarize()
	})
	took, span, message := time.Since(takeover.LastHeard), "match.failover", "match failed over to this node"
	if takeover.Planned {
		span, message = "match.migrate", "match moved to this node"
		c.metrics.Migrations.Inc()
	} else {
		c.metrics.FailoverTime.Observe(took)
	}
	c.tracer.Took(record.GetTraceparent(), span, took,
		telemetry.Match(h.id), telemetry.Epoch(record.GetEpoch()), telemetry.String("from", takeover.From), telemetry.Int("tick", log.Head()))
	c.log.InfoContext(ctx, message, "match", h.id, "from", takeover.From, "epoch", record.GetEpoch(), "tick", log.Head(), "took", took)
}

func (e environment) TryLoad(checkpoint []byte, done func(loads bool)) {
	e.spawn(func() {
		ctx, cancel := context.WithTimeout(e.ctx, restoreTimeout)
		defer cancel()
		actor, err := e.host.Open(ctx, actors.Spec{Checkpoint: checkpoint, Journal: noJournal{}})
		if err == nil {
			actor.Close(nil)
		} else {
			e.log.Warn("declined a match whose save does not load here", "error", err)
		}
		e.locked(func() { done(err == nil) })
	})
}

// noJournal is for a match that is built only to see that it can be.
type noJournal struct{}

func (noJournal) Append(uint64, []byte, bool) {}
func (noJournal) Checkpoint(uint64, []byte)   {}
func (noJournal) SeatsChanged()               {}
func (noJournal) Ended(uint64, *logv1.Ending) {}
