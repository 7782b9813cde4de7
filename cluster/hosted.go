package cluster

import (
	"bytes"
	"context"
	"strings"
	"time"

	"github.com/rally/rally/actors"
	"github.com/rally/rally/cluster/internal/replica"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// lagSampleEvery, in ticks, keeps the clock off most of the tick path.
const lagSampleEvery = 32

// hosted joins a match's actor to its replica.Owner, for one epoch. It is the Journal of the one
// and the Match of the other. The cluster's mu guards its fields; actor is set once, before running.
type hosted struct {
	cluster *Cluster
	id      string
	owner   *replica.Owner
	// actor is nil until the game's state has been built.
	actor *actors.Match
	// recorded is closed once the record exists, and stopped when it is no longer this node's.
	recorded, stopped chan struct{}

	running, paused, frozen, ended, gone bool
	// freezes tells the answer to one Freeze from that to an earlier one.
	freezes   int
	committed uint64
	standby   uint64
	// refusal is why the record was not created, other than a conflict.
	refusal error

	summary                   *storev1.Summary
	summaryStale, summarizing bool

	sampledTick uint64
	sampledAt   time.Time
}

// newHosted lists a match as this node's. The caller holds mu.
func (c *Cluster) newHosted(record *storev1.Match) *hosted {
	h := &hosted{cluster: c, id: record.GetId(), summary: record.GetSummary(), recorded: make(chan struct{}), stopped: make(chan struct{})}
	c.matches[h.id] = h
	c.metrics.Matches.Set(len(c.matches))
	return h
}

// attach hands over the actor, which has missed whatever happened while it was being built.
func (h *hosted) attach(actor *actors.Match) {
	if h.gone {
		actor.Close(nil)
		return
	}
	h.actor = actor
	actor.Commit(h.committed)
	actor.SetStandby(h.cluster.routeTo(h.standby))
	h.run()
}

// run starts or resumes the ticks, if nothing holds them back.
func (h *hosted) run() {
	if h.actor != nil && isClosed(h.recorded) && !h.paused && !h.frozen && !h.gone {
		h.running = true
		h.actor.Run()
	}
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

// Append is part of actors.Journal.
func (h *hosted) Append(tick uint64, entry []byte, urgent bool) {
	kept := bytes.Clone(entry)
	h.cluster.mu.Lock()
	defer h.cluster.mu.Unlock()
	if h.standby != 0 && h.sampledTick == 0 && tick%lagSampleEvery == 0 {
		h.sampledTick, h.sampledAt = tick, time.Now()
	}
	h.owner.Append(tick, kept, urgent)
}

// Checkpoint is part of actors.Journal.
func (h *hosted) Checkpoint(tick uint64, checkpoint []byte) {
	h.cluster.locked(func() { h.owner.Checkpoint(tick, checkpoint) })
}

// SeatsChanged is part of actors.Journal.
func (h *hosted) SeatsChanged() { h.cluster.locked(h.summarize) }

// Ended is part of actors.Journal.
func (h *hosted) Ended(tick uint64, ending *logv1.Ending) {
	h.cluster.locked(func() {
		h.ended = true
		h.owner.End(&storev1.Summary{Running: h.summary.GetRunning(), Tick: tick, Seats: h.summary.GetSeats()}, &storev1.Result{
			// The two enums have the same numbers.
			Reason: storev1.EndReason(ending.GetReason()),
			Detail: strings.ToValidUTF8(ending.GetDetail(), "?"), Data: ending.GetData(), EndedUnixMs: time.Now().UnixMilli(),
		})
	})
}

// Commit is part of replica.Match, as are the methods that follow.
func (h *hosted) Commit(tick uint64) {
	h.committed = tick
	if h.sampledTick != 0 && tick >= h.sampledTick {
		h.cluster.metrics.ReplicationLag.Observe(time.Since(h.sampledAt))
		h.sampledTick = 0
	}
	if h.actor != nil {
		h.actor.Commit(tick)
	}
}

func (h *hosted) Recorded(record *storev1.Match) {
	if h.standby != record.GetStandby() {
		h.standby = record.GetStandby()
		if h.actor != nil {
			h.actor.SetStandby(h.cluster.routeTo(h.standby))
		}
	}
	if !isClosed(h.recorded) {
		close(h.recorded)
		h.run()
	}
}

func (h *hosted) Pause() {
	h.paused = true
	h.cluster.log.Warn("match paused: it can neither commit nor change its standby", "match", h.id)
	if h.actor != nil {
		h.actor.Suspend()
	}
}

func (h *hosted) Freeze() {
	c := h.cluster
	h.frozen = true
	h.freezes++
	freeze := h.freezes
	c.spawn(func() {
		ctx, cancel := context.WithTimeout(c.ctx, c.settings.CallTimeout)
		defer cancel()
		if !c.until(ctx, func() bool { return h.actor != nil }) {
			return
		}
		tick, checkpoint, err := h.actor.Freeze(ctx)
		c.locked(func() {
			if err == nil && h.frozen && h.freezes == freeze {
				h.owner.Frozen(tick, checkpoint)
			}
			// A Resume may have reached the actor ahead of the pause.
			h.run()
		})
	})
}

func (h *hosted) Resume() {
	h.paused, h.frozen = false, false
	h.run()
}

func (h *hosted) Stop(successor *storev1.Match) {
	c := h.cluster
	h.gone = true
	delete(c.matches, h.id)
	c.metrics.Matches.Set(len(c.matches))
	close(h.stopped)
	if successor != nil && h.running && !h.frozen {
		c.log.Warn("match was taken over by its standby", "match", h.id, "owner", successor.GetOwnerName(), "epoch", successor.GetEpoch())
	}
	if h.actor == nil {
		return
	}
	// A match that ended here closes itself, once its clients have its last events.
	if h.ended = h.ended && successor == nil; !h.ended {
		h.actor.Close(c.routeTo(successor.GetOwner()))
	}
	c.parting[h.id] = h
	c.spawn(func() {
		select {
		case <-h.actor.Done():
		case <-c.ctx.Done():
		}
		c.locked(func() {
			if c.parting[h.id] == h {
				delete(c.parting, h.id)
			}
		})
	})
}
