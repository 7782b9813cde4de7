package cluster

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/rally/rally/actors"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// summaryWait bounds how long a change of seats waits to show in the record. The change itself
// is in the log, and holds either way.
const summaryWait = time.Second

// serve carries out a call on this node.
func (c *Cluster) serve(ctx context.Context, call *peerv1.Call) *peerv1.Reply {
	reply := new(peerv1.Reply)
	var err error
	switch kind := call.GetKind().(type) {
	case *peerv1.Call_Create:
		reply.Match, reply.Revision, err = c.create(ctx, call.GetMatchId(), kind.Create)
	case *peerv1.Call_ReportLoad:
		reply.Load = proto.CloneOf(c.load.Load())
		reply.Load.Players = uint32(max(c.metrics.Players.Value(), 0))
	case *peerv1.Call_Drain:
		c.locked(c.beginDrain)
		c.requestDrain()
	case nil:
		c.metrics.Drops.Inc(dropUnknownKind)
		err = errUnknownCall
	default:
		err = c.serveMatch(ctx, call, reply)
	}
	if err != nil {
		return failed(err)
	}
	return reply
}

func (c *Cluster) serveMatch(ctx context.Context, call *peerv1.Call, reply *peerv1.Reply) (err error) {
	var h *hosted
	c.locked(func() {
		if found := c.matches[call.GetMatchId()]; found != nil && found.running && !found.paused {
			h = found
		}
	})
	if h == nil {
		return errNotOwner
	}
	switch kind := call.GetKind().(type) {
	case *peerv1.Call_Inspect:
		return h.inspect(ctx, reply)
	case *peerv1.Call_End:
		return h.end(ctx, logv1.Reason_REASON_ENDED_BY_API, "")
	case *peerv1.Call_AddSeats:
		reply.Seats, err = h.addSeats(ctx, kind.AddSeats)
	case *peerv1.Call_RemoveSeat:
		err = h.actor.RemoveSeat(ctx, kind.RemoveSeat.GetPlayerId())
	}
	if err == nil {
		h.awaitSummary(ctx)
	}
	return err
}

func (h *hosted) inspect(ctx context.Context, reply *peerv1.Reply) error {
	status, err := h.actor.Status(ctx)
	if err != nil {
		return err
	}
	h.cluster.locked(func() { reply.Match = proto.CloneOf(h.owner.Record()) })
	reply.Match.Summary = summaryOf(status)
	for _, seat := range status.Seats {
		if link := seat.Link; seat.Connected {
			reply.Links = append(reply.Links, &peerv1.PlayerLink{
				Seat: seat.Grant.GetSeat(), Transport: link.Transport, Loss: float32(link.Loss), Level: uint32(link.Level),
				RttMs: milliseconds(link.RTT), JitterMs: milliseconds(link.Jitter),
			})
		}
	}
	return nil
}

// end returns once the record is no longer this node's: as a rule, because the result is stored.
func (h *hosted) end(ctx context.Context, reason logv1.Reason, detail string) error {
	if _, err := h.actor.End(ctx, reason, detail); err != nil && !errors.Is(err, actors.ErrEnded) {
		return err
	}
	select {
	case <-h.stopped:
		return nil
	case <-ctx.Done():
		return errStoreDown
	}
}

func (h *hosted) addSeats(ctx context.Context, request *peerv1.AddSeats) ([]*storev1.Seat, error) {
	digest := sha256.New()
	party := make([]*logv1.Grant, len(request.GetSeats()))
	for i, seat := range request.GetSeats() {
		party[i] = &logv1.Grant{PlayerId: seat.GetPlayerId(), Team: uint32(seat.GetTeam())}
		fmt.Fprintf(digest, "%d %d %s", seat.GetTeam(), len(seat.GetPlayerId()), seat.GetPlayerId())
	}
	granted, err := h.actor.AddSeats(ctx, request.GetKey(), digest.Sum(nil), party)
	seats := make([]*storev1.Seat, len(granted))
	for i, grant := range granted {
		seats[i] = seatOf(grant)
	}
	return seats, err
}
