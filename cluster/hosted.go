package cluster

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/rally/rally/actors"
	"github.com/rally/rally/cluster/internal/replica"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// phase is how far a hosted match has come.
type phase uint8

const (
	// opening lasts until the game's state has been built and the record exists.
	opening phase = iota
	running
	suspended
	frozen
	// lingering follows a result. The match stays to hand its clients their last events.
	lingering
	// leaving follows any other loss of the record.
	leaving
)

// hosted is one epoch of one match on this node: where its replica.Owner and its actor meet. Neither
// calls the other, but to commit. Each leaves word here, and the match's runner acts on it.
type hosted struct {
	id, game, traceparent string
	// owner is set before the runner starts. Its methods need the replication's lock.
	owner *replica.Owner
	table *matchTable
	// keeper is nil unless the match may park.
	keeper *keeper
	// actor is nil until the game's state has been built.
	actor     atomic.Pointer[actors.Match]
	committed atomic.Uint64
	lag       lagSampler
	audience  audienceInbox
	// owned ends when the record is no longer this node's.
	owned   context.Context
	disown  context.CancelFunc
	updated chan struct{}

	mu    sync.Mutex
	state hostedState
}

type hostedState struct {
	// phase is what the runner has made of wanted, which it trails.
	phase  phase
	wanted replica.State
	// frozenTurn is the last turn of wanted in which the actor has frozen.
	frozenTurn int
	// created is the first record that named this node.
	created replica.Record
	// refusal is why the record was not created, other than a conflict.
	refusal error
	// result is set when the match has ended here, at endedAt.
	result  *storev1.Result
	endedAt uint64
	// reports have committed, and have yet to be passed to the owner.
	reports []*logv1.Report
	// summary is the last that the owner was given. It reflects the first summarized of seatChanges.
	summary                 *storev1.Summary
	seatChanges, summarized int
}

func (h *hosted) get() hostedState {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.state
}

// leaveWord changes the state for the runner to act on. It takes no lock but the match's own.
func (h *hosted) leaveWord(change func(*hostedState)) {
	h.mu.Lock()
	change(&h.state)
	h.mu.Unlock()
	poke(h.updated)
}

// publish changes the state for those who wait on it.
func (h *hosted) publish(change func(*hostedState)) {
	h.mu.Lock()
	change(&h.state)
	h.mu.Unlock()
	h.table.changes.notify(h.id)
}

// await waits for a condition of the state. It reports false if ctx ended first.
func (h *hosted) await(ctx context.Context, condition func(hostedState) bool) bool {
	return h.table.changes.until(ctx, h.id, func() bool { return condition(h.get()) })
}

func (s hostedState) stopped() bool { return s.wanted.Mode == replica.Stopped }

// endedHere tells a match whose result is stored from one that another node has taken.
func (s hostedState) endedHere() bool {
	return s.stopped() && s.result != nil && s.wanted.Record.Match == nil
}

func (s hostedState) takesClients() bool {
	return s.phase == running && s.wanted.Mode == replica.Running
}

func (s hostedState) takesCalls() bool {
	return (s.phase == running || s.phase == frozen) && s.wanted.Mode != replica.Suspended && !s.stopped()
}

// abandon gives up a match that has no record yet, and says why to whoever is creating it. The
// caller holds the replication's lock.
func (h *hosted) abandon(why error) {
	h.leaveWord(func(s *hostedState) { s.refusal = why })
	h.owner.Abandon()
}

// Commit is part of replica.Match.
func (h *hosted) Commit(tick uint64) {
	h.committed.Store(tick)
	h.lag.committed(tick)
	if actor := h.actor.Load(); actor != nil {
		actor.Commit(tick)
	}
}

// Changed is part of replica.Match.
func (h *hosted) Changed(wanted replica.State) {
	h.leaveWord(func(s *hostedState) {
		s.wanted = wanted
		if s.created.Match == nil && wanted.Mode == replica.Running {
			s.created = wanted.Record
		}
	})
	if wanted.Mode == replica.Stopped {
		h.table.retire(h)
		h.disown()
	}
	h.table.changes.notify(h.id)
}
