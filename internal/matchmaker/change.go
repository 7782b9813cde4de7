package matchmaker

import (
	"context"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/rally/rally/internal/store"
	"github.com/rally/rally/internal/telemetry"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

func isWaiting(ticket store.Ticket) bool {
	return ticket.GetState() == storev1.TicketState_TICKET_STATE_WAITING
}

// inState returns a copy of a ticket in another state, with its seats in a match or with none.
func inState(ticket store.Ticket, state storev1.TicketState, matchID string, seats []*storev1.Seat) *storev1.Ticket {
	next := proto.CloneOf(ticket.Ticket)
	next.State, next.MatchId, next.Seats = state, matchID, nil
	for _, seat := range seats {
		next.Seats = append(next.Seats, &storev1.Seat{Index: seat.GetIndex(), Grant: seat.GetGrant(), PlayerId: seat.GetPlayerId(), Team: seat.GetTeam()})
	}
	if store.IsClosed(next) {
		next.ClosedUnixMs = time.Now().UnixMilli()
		for _, player := range next.GetPlayers() {
			player.Data = ""
		}
	}
	return next
}

func seatsOf(ticket store.Ticket, team int) []*storev1.Seat {
	seats := make([]*storev1.Seat, len(ticket.GetPlayers()))
	for i, player := range ticket.GetPlayers() {
		seats[i] = &storev1.Seat{PlayerId: player.GetPlayerId(), Team: int32(team), Data: player.GetData()}
	}
	return seats
}

// swap replaces a ticket that has not changed, and counts it if that closes it.
func (m *Matchmaker) swap(ctx context.Context, current store.Ticket, next *storev1.Ticket) (store.Ticket, error) {
	swapped, err := m.config.Store.SwapTicket(ctx, current, next)
	if err == nil && store.IsClosed(next) {
		m.report(next)
	}
	return swapped, err
}

// report counts a ticket that has closed.
func (m *Matchmaker) report(ticket *storev1.Ticket) {
	m.config.Metrics.Tickets.Inc(strings.ToLower(strings.TrimPrefix(ticket.GetState().String(), "TICKET_STATE_")))
	if ticket.GetState() == storev1.TicketState_TICKET_STATE_MATCHED {
		m.config.Metrics.TicketWait.Observe(time.Duration(max(ticket.GetClosedUnixMs()-ticket.GetCreatedUnixMs(), 0)) * time.Millisecond)
	}
}

// traceMatched ties a matched ticket's trace to its match's.
func (m *Matchmaker) traceMatched(ticket *storev1.Ticket, matchTrace string) {
	_, span := m.config.Tracer.Start(telemetry.Under(context.Background(), ticket.GetTraceparent()), "ticket.matched",
		telemetry.String("ticket", ticket.GetId()), telemetry.String("queue", ticket.GetQueue()), telemetry.Match(ticket.GetMatchId()))
	span.Link(matchTrace, telemetry.Match(ticket.GetMatchId()))
	span.End(nil)
}
