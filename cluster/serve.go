package cluster

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/rally/rally/actors"
	"github.com/rally/rally/cluster/internal/replica"
	"github.com/rally/rally/internal/telemetry"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// callServer carries out the calls that reach this node, from a peer or from itself.
type callServer struct {
	creator      *creator
	unparker     *unparker
	matches      *matchTable
	membership   *membership
	replication  *replication
	load         *loadGauge
	quotas       *quotaCounts
	metrics      *telemetry.Metrics
	drainTimeout time.Duration
}

func (s *callServer) serve(ctx context.Context, call *peerv1.Call) *peerv1.Reply {
	reply := new(peerv1.Reply)
	var err error
	switch kind := call.GetKind().(type) {
	case *peerv1.Call_Create:
		var record replica.Record
		record, err = s.creator.create(ctx, call.GetMatchId(), kind.Create)
		reply.Match, reply.Revision = record.Match, record.Revision
	case *peerv1.Call_Wake:
		var record replica.Record
		record, err = s.unparker.unpark(ctx, call.GetMatchId(), kind.Wake)
		reply.Match, reply.Revision = record.Match, record.Revision
	case *peerv1.Call_Spend:
		reply.RetryAfterMs = uint32(s.quotas.spend(kind.Spend, time.Now()).Milliseconds())
	case *peerv1.Call_ReportLoad:
		reply.Load = s.load.report()
	case *peerv1.Call_Drain:
		s.membership.beginDrain(s.matches.count(), s.drainTimeout)
		s.membership.requestDrain()
	case nil:
		s.metrics.Drops.Inc(dropUnknownKind)
		err = errUnknownCall
	default:
		err = s.serveMatch(ctx, call, reply)
	}
	if err != nil {
		return failed(err)
	}
	return reply
}

func (s *callServer) serveMatch(ctx context.Context, call *peerv1.Call, reply *peerv1.Reply) (err error) {
	h := s.matches.get(call.GetMatchId())
	if h == nil || !h.get().takesCalls() {
		return errNotOwner
	}
	switch kind := call.GetKind().(type) {
	case *peerv1.Call_Inspect:
		return s.inspect(ctx, h, reply)
	case *peerv1.Call_AudiencePiece:
		return h.takeAudience(kind.AudiencePiece)
	case *peerv1.Call_Show:
		reply.State, err = show(ctx, h, kind.Show)
		return err
	case *peerv1.Call_End:
		return endMatch(ctx, h, logv1.Reason_REASON_ENDED_BY_API, "")
	case *peerv1.Call_AddSeats:
		reply.Seats, err = addSeats(ctx, h.actor.Load(), kind.AddSeats)
	case *peerv1.Call_AddSeatsWithData:
		if err = s.require(ctx, h, storev1.Feature_FEATURE_MATCH_OPTIONS); err == nil {
			reply.Seats, err = addSeats(ctx, h.actor.Load(), kind.AddSeatsWithData)
		}
	case *peerv1.Call_RemoveSeat:
		err = h.actor.Load().RemoveSeat(ctx, kind.RemoveSeat.GetPlayerId())
	}
	if err == nil && s.membership.storeUp.Load() {
		awaitSummary(ctx, h)
	}
	return err
}

// require returns once no node that lacks a feature can come to own the match.
func (s *callServer) require(ctx context.Context, h *hosted, feature storev1.Feature) error {
	s.replication.do(func(*replica.Node) { h.owner.Require(feature) })
	settled := h.await(ctx, func(state hostedState) bool {
		record := state.wanted.Record
		return state.stopped() || slices.Contains(record.GetNeeds(), feature) &&
			(record.GetStandby() == 0 || replica.Supports(s.creator.runner.addresses.member(record.GetStandby()), feature))
	})
	switch {
	case !settled:
		return errStoreDown
	case h.get().stopped():
		return errNotOwner
	}
	return nil
}

func (s *callServer) inspect(ctx context.Context, h *hosted, reply *peerv1.Reply) error {
	status, err := h.actor.Load().Status(ctx)
	if err != nil {
		return err
	}
	state := h.get()
	if state.stopped() {
		return errNotOwner
	}
	reply.Match = proto.CloneOf(state.wanted.Record.Match)
	reply.Match.Summary = summaryOf(status)
	if problem := h.keeper.problem(); problem != "" {
		reply.Match.Parking.Problem = problem
	}
	if s.replication.suspects(reply.Match.GetStandby()) {
		reply.Match.Standby, reply.Match.StandbyName = 0, ""
	}
	for _, seat := range status.Seats {
		if seat.Connected {
			link := seat.Link
			reply.Links = append(reply.Links, &peerv1.PlayerLink{
				Seat: seat.Grant.GetSeat(), Transport: link.Transport, Loss: float32(link.Loss), Level: uint32(link.Level),
				RttMs: milliseconds(link.RTT), JitterMs: milliseconds(link.Jitter),
			})
		}
	}
	return nil
}

func addSeats(ctx context.Context, actor *actors.Match, request *peerv1.AddSeats) ([]*storev1.Seat, error) {
	digest := sha256.New()
	party := make([]*logv1.Grant, len(request.GetSeats()))
	for i, seat := range request.GetSeats() {
		party[i] = &logv1.Grant{PlayerId: seat.GetPlayerId(), Team: uint32(seat.GetTeam()), Data: seat.GetData()}
		fmt.Fprintf(digest, "%d %d %s", seat.GetTeam(), len(seat.GetPlayerId()), seat.GetPlayerId())
		// Without data, the digest is the one that the first release put in its receipts.
		if data := seat.GetData(); data != "" {
			fmt.Fprintf(digest, "data %d %s", len(data), data)
		}
	}
	granted, err := actor.AddSeats(ctx, request.GetKey(), digest.Sum(nil), party)
	seats := make([]*storev1.Seat, len(granted))
	for i, grant := range granted {
		seats[i] = seatOf(grant)
	}
	return seats, err
}
