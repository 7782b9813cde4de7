package cluster

import (
	"context"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/rally/rally/actors"
	"github.com/rally/rally/cluster/internal/replica"
	"github.com/rally/rally/internal/store"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// summaryWait bounds how long a change of seats waits to show in the record. The change itself
// is in the log, and holds either way.
const summaryWait = time.Second

// summarize passes the owner a summary, if that says something new. Backfill and FindPlayer depend
// on who holds the seats and on the lock, so those are urgent. Labels and who is connected can wait.
func (r *runner) summarize(h *hosted, actor *actors.Match, state hostedState) {
	ctx, cancel := context.WithTimeout(h.owned, r.callTimeout)
	defer cancel()
	summary := state.summary
	// Before its first tick a match has not begun, even if it waits for nobody.
	if status, err := actor.Status(ctx); err == nil && status.Tick > 0 && status.Ending == nil {
		summary = summaryAfter(state.summary, status)
	}
	if !sameSummary(summary, state.summary) {
		urgent := !sameHolders(summary, state.summary) || summary.GetLocked() != state.summary.GetLocked()
		r.replication.do(func(*replica.Node) { h.owner.Summarize(summary, urgent) })
	}
	h.publish(func(s *hostedState) { s.summary, s.summarized = summary, state.seatChanges })
}

func (h *hosted) seatsChanged() { h.leaveWord(func(s *hostedState) { s.seatChanges++ }) }

// awaitSummary waits for the record to show who holds the seats now.
func awaitSummary(ctx context.Context, h *hosted) {
	ctx, cancel := context.WithTimeout(ctx, summaryWait)
	defer cancel()
	h.seatsChanged()
	wanted := h.get().seatChanges
	h.await(ctx, func(s hostedState) bool {
		return s.stopped() || s.summarized >= wanted && sameHolders(s.wanted.Record.GetSummary(), s.summary)
	})
}

func sameSummary(a, b *storev1.Summary) bool {
	return a.GetRunning() == b.GetRunning() && a.GetLocked() == b.GetLocked() && maps.Equal(a.GetLabels(), b.GetLabels()) &&
		slices.Equal(a.GetRemoved(), b.GetRemoved()) && slices.EqualFunc(a.GetSeats(), b.GetSeats(), func(x, y *storev1.Seat) bool { return proto.Equal(x, y) })
}

func sameHolders(a, b *storev1.Summary) bool {
	return slices.EqualFunc(a.GetSeats(), b.GetSeats(), func(x, y *storev1.Seat) bool { return x.GetGrant() == y.GetGrant() })
}

// summaryAfter carries on what only the summaries remember.
func summaryAfter(former *storev1.Summary, status actors.Status) *storev1.Summary {
	next := summaryOf(status)
	next.Removed, next.Departed = store.WithRemoved(former.GetRemoved(), status.Removed), store.WithDeparted(former, next)
	return next
}

func summaryOf(status actors.Status) *storev1.Summary {
	summary := &storev1.Summary{Running: status.Begun, Tick: status.Tick, Locked: status.Locked, Labels: status.Labels, Seats: make([]*storev1.Seat, len(status.Seats))}
	for i, seat := range status.Seats {
		summary.Seats[i] = seatOf(seat.Grant)
		summary.Seats[i].Connected = seat.Connected
	}
	return summary
}

func seatOf(grant *logv1.Grant) *storev1.Seat {
	return &storev1.Seat{Index: grant.GetSeat(), Grant: uint64(grant.GetGrant()), PlayerId: grant.GetPlayerId(), Team: int32(grant.GetTeam())}
}

func milliseconds(d time.Duration) float32 { return float32(d) / float32(time.Millisecond) }
