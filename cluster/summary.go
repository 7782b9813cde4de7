package cluster

import (
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/rally/rally/actors"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// summarize brings the record's summary up to date, off the tick path. The caller holds mu.
func (h *hosted) summarize() {
	h.summaryStale = true
	if h.summarizing || h.actor == nil {
		return
	}
	h.summarizing = true
	c := h.cluster
	c.spawn(func() {
		for again := true; again; {
			c.locked(func() { h.summaryStale = false })
			ctx, cancel := context.WithTimeout(c.ctx, c.settings.CallTimeout)
			status, err := h.actor.Status(ctx)
			cancel()
			c.locked(func() {
				// Before its first tick a match has not begun, even if it waits for nobody.
				if err == nil && status.Tick > 0 {
					h.report(summaryOf(status))
				}
				again = h.summaryStale
				h.summarizing = again
			})
		}
	})
}

// report passes a summary on if it says something new. Backfill and FindPlayer depend on who holds
// the seats, so that is urgent. Who is connected can wait.
func (h *hosted) report(summary *storev1.Summary) {
	last := h.summary
	if last.GetRunning() == summary.GetRunning() && slices.EqualFunc(last.GetSeats(), summary.GetSeats(), func(a, b *storev1.Seat) bool { return proto.Equal(a, b) }) {
		return
	}
	h.summary = summary
	h.owner.Summarize(summary, !sameHolders(last, summary))
}

func (h *hosted) awaitSummary(ctx context.Context) {
	c := h.cluster
	ctx, cancel := context.WithTimeout(ctx, summaryWait)
	defer cancel()
	c.locked(h.summarize)
	c.until(ctx, func() bool {
		return h.gone || !c.storeUp.Load() || !h.summarizing && sameHolders(h.owner.Record().GetSummary(), h.summary)
	})
}

func sameHolders(a, b *storev1.Summary) bool {
	return slices.EqualFunc(a.GetSeats(), b.GetSeats(), func(x, y *storev1.Seat) bool { return x.GetGrant() == y.GetGrant() })
}

func summaryOf(status actors.Status) *storev1.Summary {
	summary := &storev1.Summary{Running: status.Begun, Tick: status.Tick, Seats: make([]*storev1.Seat, len(status.Seats))}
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
