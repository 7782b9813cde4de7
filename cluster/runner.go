package cluster

import (
	"cmp"
	"context"
	"time"

	"github.com/rally/rally/actors"
	"github.com/rally/rally/cluster/internal/replica"
	"github.com/rally/rally/cluster/internal/shelf"
	"github.com/rally/rally/internal/store"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// runner gives each hosted match a goroutine, which builds its actor, makes it do what its owner
// wants, and closes it. So the replica never waits for an actor, nor an actor for the replica.
type runner struct {
	node        string
	host        *actors.Host
	replication *replication
	matches     *matchTable
	addresses   *addressBook
	tasks       *tasks
	caller      *caller
	shelf       *shelf.Shelf
	parking     ParkingSettings
	callTimeout time.Duration
	instruments
}

// start runs a match for as long as it is on this node. If open returns nil, it must have told the
// owner why.
func (r *runner) start(h *hosted, open func() *actors.Match) {
	r.tasks.spawn(func() {
		defer r.matches.remove(h)
		actor := open()
		if actor == nil {
			<-h.owned.Done()
			return
		}
		h.actor.Store(actor)
		// The actor has missed whatever committed while it was being built.
		actor.Commit(h.committed.Load())
		if h.keeper != nil {
			r.tasks.spawn(func() { r.keep(h, actor) })
		}
		r.follow(h, actor)
		r.part(h, actor)
	})
}

// follow returns when the record is no longer this node's, or the cluster closes.
func (r *runner) follow(h *hosted, actor *actors.Match) {
	var last hostedState
	for h.owned.Err() == nil {
		state := h.get()
		if nextOwnerOf(state.wanted) != nextOwnerOf(last.wanted) && !state.stopped() {
			actor.SetStandby(r.routeTo(nextOwnerOf(state.wanted)))
		}
		// This comes before the match runs, so that one which went back uses no number again.
		if stored := state.wanted.Record.GetReportsStored(); stored > last.wanted.Record.GetReportsStored() {
			actor.ReportsStored(stored)
		}
		if len(state.reports) > 0 {
			r.passReports(h, state)
		}
		if state.wanted.Turn != last.wanted.Turn {
			r.enter(h, actor, state.wanted)
		}
		if state.result != last.result {
			summary := &storev1.Summary{Running: state.summary.GetRunning(), Tick: state.endedAt, Seats: state.summary.GetSeats(), Labels: state.summary.GetLabels(), Departed: state.summary.GetDeparted()}
			r.replication.do(func(*replica.Node) { h.owner.End(summary, state.result) })
		}
		if state.result == nil && state.summarized < state.seatChanges {
			r.summarize(h, actor, state)
		}
		last = state
		select {
		case <-h.updated:
		case <-h.owned.Done():
		}
	}
}

func (r *runner) passReports(h *hosted, state hostedState) {
	now, game := time.Now().UnixMilli(), state.wanted.Record.GetGame()
	r.replication.do(func(*replica.Node) {
		for _, made := range state.reports {
			h.owner.Report(&storev1.Report{Format: store.Format, MatchId: h.id, Game: game, Made: made, MadeUnixMs: now})
		}
	})
	h.leaveWord(func(s *hostedState) { s.reports = s.reports[len(state.reports):] })
}

// nextOwner is the node that would own a match next.
type nextOwner struct {
	node   uint64
	isHeir bool
}

func nextOwnerOf(state replica.State) nextOwner {
	return nextOwner{node: cmp.Or(state.Heir, state.Record.GetStandby()), isHeir: state.Heir != 0}
}

func (r *runner) routeTo(next nextOwner) *wirev1.Route {
	route := r.addresses.routeTo(next.node)
	if route != nil {
		route.Heir = next.isHeir
	}
	return route
}

func (r *runner) enter(h *hosted, actor *actors.Match, wanted replica.State) {
	switch wanted.Mode {
	case replica.Running:
		actor.Run()
		h.enter(running)
	case replica.Suspended:
		r.log.Warn("match paused: it can neither commit nor change its standby", "match", h.id)
		actor.Suspend()
		h.enter(suspended)
	case replica.Frozen:
		h.enter(frozen)
		ctx, cancel := context.WithTimeout(h.owned, r.callTimeout)
		defer cancel()
		// Without an offer, the owner calls the handover off.
		if tick, checkpoint, err := actor.Freeze(ctx); err == nil {
			r.replication.do(func(*replica.Node) { h.owner.Offer(wanted.Turn, tick, checkpoint, actor.Audience() != nil) })
			h.publish(func(s *hostedState) { s.frozenTurn = wanted.Turn })
		}
	case replica.Creating, replica.Restoring, replica.Stopped:
	}
}

func (h *hosted) enter(next phase) { h.publish(func(s *hostedState) { s.phase = next }) }

// part waits for the actor to see its clients off.
func (r *runner) part(h *hosted, actor *actors.Match) {
	state := h.get()
	successor := state.wanted.Record
	switch {
	case !state.stopped():
		return
	case state.endedHere():
		// The actor closes itself, once its clients have its last events.
		h.enter(lingering)
		actor.Conclude()
	default:
		if successor.Match != nil && (state.phase == running || state.phase == suspended) {
			r.log.Warn("match was taken over by its standby", "match", h.id, "owner", successor.GetOwnerName(), "epoch", successor.GetEpoch())
		}
		h.enter(leaving)
		actor.Close(r.addresses.routeTo(successor.GetOwner()))
		if audience := actor.Audience(); audience != nil && successor.Match != nil {
			if err := sendAudience(r.tasks.ctx, r.caller, successor.GetOwner(), h.id, audience); err != nil {
				r.log.Warn("a match's spectators will miss a stretch of it", "match", h.id, "error", err)
			}
		}
	}
	select {
	case <-actor.Done():
	case <-r.tasks.ctx.Done():
	}
}
