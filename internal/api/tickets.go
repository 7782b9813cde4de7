package api

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/rally/rally/internal/matchmaker"
	"github.com/rally/rally/internal/store"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

// CreateTicket implements TicketService.
func (s *Server) CreateTicket(ctx context.Context, call *connect.Request[rallyv1.CreateTicketRequest]) (*connect.Response[rallyv1.CreateTicketResponse], error) {
	if err := checkTicket(call.Msg); err != nil {
		return nil, err
	}
	request := matchmaker.Request{
		Key: call.Msg.GetKey(), Digest: digestOf(call.Msg), Queue: call.Msg.GetQueue(), Latencies: call.Msg.GetLatencies(),
		Attributes: call.Msg.GetAttributes(),
	}
	for i, player := range call.Msg.GetPlayers() {
		data, err := parseSeatData(fmt.Sprintf("players[%d].data", i), player.GetData())
		if err != nil {
			return nil, err
		}
		request.Players = append(request.Players, &storev1.TicketPlayer{PlayerId: player.GetPlayerId(), Skill: player.GetSkill(), Data: data})
	}
	stored, err := s.options.Matchmaker.Create(ctx, request)
	if err != nil {
		return nil, err
	}
	ticket, err := s.describeTicket(ctx, stored)
	if err != nil {
		return nil, err
	}
	return connect.NewResponse(&rallyv1.CreateTicketResponse{Ticket: ticket}), nil
}

// GetTicket implements TicketService.
func (s *Server) GetTicket(ctx context.Context, call *connect.Request[rallyv1.GetTicketRequest]) (*connect.Response[rallyv1.GetTicketResponse], error) {
	ticket, err := s.onTicket(ctx, call.Msg.GetTicketId(), s.options.Matchmaker.Get)
	if err != nil {
		return nil, err
	}
	return connect.NewResponse(&rallyv1.GetTicketResponse{Ticket: ticket}), nil
}

// CancelTicket implements TicketService.
func (s *Server) CancelTicket(ctx context.Context, call *connect.Request[rallyv1.CancelTicketRequest]) (*connect.Response[rallyv1.CancelTicketResponse], error) {
	ticket, err := s.onTicket(ctx, call.Msg.GetTicketId(), s.options.Matchmaker.Cancel)
	if err != nil {
		return nil, err
	}
	return connect.NewResponse(&rallyv1.CancelTicketResponse{Ticket: ticket}), nil
}

// WatchTicket implements TicketService.
func (s *Server) WatchTicket(ctx context.Context, call *connect.Request[rallyv1.WatchTicketRequest], stream *connect.ServerStream[rallyv1.WatchTicketResponse]) error {
	if err := checkID("ticketId", call.Msg.GetTicketId()); err != nil {
		return err
	}
	repeating := repeater[rallyv1.WatchTicketResponse]{send: stream.Send}
	defer repeating.Stop()
	return s.options.Matchmaker.Watch(ctx, call.Msg.GetTicketId(), func(stored *storev1.Ticket) error {
		ticket, err := s.describeTicket(ctx, stored)
		if err != nil {
			return err
		}
		return repeating.Send(&rallyv1.WatchTicketResponse{Ticket: ticket})
	})
}

// ListQueues implements TicketService.
func (s *Server) ListQueues(ctx context.Context, _ *connect.Request[rallyv1.ListQueuesRequest]) (*connect.Response[rallyv1.ListQueuesResponse], error) {
	depths, err := s.options.Matchmaker.Depths(ctx)
	if err != nil {
		return nil, err
	}
	reply, queues := new(rallyv1.ListQueuesResponse), s.options.Matchmaker.Queues()
	for _, name := range slices.Sorted(maps.Keys(queues)) {
		queue, depth := queues[name], depths.GetQueues()[name]
		var waited time.Duration
		if depth.GetTickets() > 0 {
			waited = max(time.Since(time.UnixMilli(depth.GetOldestUnixMs())), 0).Round(time.Millisecond)
		}
		reply.Queues = append(reply.Queues, &rallyv1.Queue{
			Name: name, Game: queue.Game, Teams: int32(queue.Teams), TeamSize: int32(queue.TeamSize), Backfill: queue.Backfill,
			Tickets: int32(depth.GetTickets()), LongestWait: durationpb.New(waited),
		})
	}
	return connect.NewResponse(reply), nil
}

func (s *Server) onTicket(ctx context.Context, id string, do func(context.Context, string) (*storev1.Ticket, error)) (*rallyv1.Ticket, error) {
	if err := checkID("ticketId", id); err != nil {
		return nil, err
	}
	stored, err := do(ctx, id)
	if err != nil {
		return nil, err
	}
	return s.describeTicket(ctx, stored)
}

var ticketStates = map[storev1.TicketState]rallyv1.TicketState{
	storev1.TicketState_TICKET_STATE_WAITING:   rallyv1.TicketState_TICKET_STATE_WAITING,
	storev1.TicketState_TICKET_STATE_GATHERING: rallyv1.TicketState_TICKET_STATE_WAITING,
	storev1.TicketState_TICKET_STATE_JOINING:   rallyv1.TicketState_TICKET_STATE_WAITING,
	storev1.TicketState_TICKET_STATE_MATCHED:   rallyv1.TicketState_TICKET_STATE_MATCHED,
	storev1.TicketState_TICKET_STATE_CANCELLED: rallyv1.TicketState_TICKET_STATE_CANCELLED,
	storev1.TicketState_TICKET_STATE_EXPIRED:   rallyv1.TicketState_TICKET_STATE_EXPIRED,
}

func (s *Server) describeTicket(ctx context.Context, stored *storev1.Ticket) (*rallyv1.Ticket, error) {
	ticket := &rallyv1.Ticket{
		Id: stored.GetId(), State: ticketStates[stored.GetState()], Queue: stored.GetQueue(), CreateTime: timestamp(stored.GetCreatedUnixMs()),
		Attributes: stored.GetAttributes(),
	}
	for _, player := range stored.GetPlayers() {
		ticket.Players = append(ticket.Players, &rallyv1.TicketPlayer{PlayerId: player.GetPlayerId(), Skill: player.GetSkill()})
	}
	if ticket.State != rallyv1.TicketState_TICKET_STATE_MATCHED {
		return ticket, nil
	}
	ticket.MatchId = stored.GetMatchId()
	match, _, err := s.options.Store.LastRecord(ctx, ticket.MatchId)
	if errors.Is(err, store.ErrNoMatch) { // The ticket has outlived even the match's result.
		return ticket, nil
	} else if err != nil {
		return nil, err
	}
	ticket.Seats = s.seatTokens(ticket.MatchId, s.terms(match, time.UnixMilli(stored.GetClosedUnixMs())), stored.GetSeats()...)
	return ticket, nil
}
