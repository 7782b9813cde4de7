package matchmaker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rally/rally/cluster"
	"github.com/rally/rally/internal/matchmaker/matching"
	"github.com/rally/rally/internal/store"
	"github.com/rally/rally/internal/telemetry"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

var errNoSeats = errors.New("the match gave no seats")

// create makes a match. Its tickets close in the transaction that writes its record, on condition
// that none has changed, so a crash or a cancellation leaves all of the match or none.
func (m *Matchmaker) create(ctx context.Context, name string, lineup matching.Lineup, tickets []store.Ticket) (err error) {
	id, queue := store.NewMatchID(""), m.config.Queues[name]
	ctx, span := m.config.Tracer.Start(ctx, "matchmaker.form", telemetry.Match(id), telemetry.String("queue", name))
	defer func() { span.End(err) }()
	create := queue.MatchRequest()
	create.Queue, create.Region, create.Skill = name, lineup.Region, lineup.Skill
	create.Attributes, create.SideWrites = tickets[0].GetAttributes(), new(store.SideWrites)
	matched := make([]*storev1.Ticket, len(tickets))
	for i, ticket := range tickets {
		seats := seatsOf(ticket, lineup.Parties[i].Team)
		create.Seat(seats...)
		matched[i] = inState(ticket, storev1.TicketState_TICKET_STATE_MATCHED, id, seats)
		if err := m.config.Store.AddTicketSwap(create.SideWrites, ticket, matched[i]); err != nil {
			return err
		}
		span.Link(ticket.GetTraceparent(), telemetry.String("ticket", ticket.GetId()))
	}
	if _, err := m.config.Allocator.CreateMatch(ctx, id, create); err != nil {
		return err
	}
	for _, ticket := range matched {
		m.report(ticket)
		m.traceMatched(ticket, telemetry.Traceparent(ctx))
	}
	if queue.Backfill {
		m.catchUp(ctx)
	}
	return nil
}

// backfill seats a party in a running match. Seats are granted outside etcd, so the ticket first
// records the intent, from which any later matchmaker can finish.
func (m *Matchmaker) backfill(ctx context.Context, ticket store.Ticket, match *storev1.Match, team int) error {
	joining, err := m.swap(ctx, ticket, inState(ticket, storev1.TicketState_TICKET_STATE_JOINING, match.GetId(), seatsOf(ticket, team)))
	if err != nil {
		return err
	}
	return m.join(ctx, joining, match.GetTraceparent())
}

// rejoin finishes a backfill whose outcome is unknown. The actor's copy may be behind, and asking
// again for a ticket that has gone back to waiting could leave a seat that nobody is told of.
func (m *Matchmaker) rejoin(ctx context.Context, ticket store.Ticket) error {
	current, err := m.config.Store.Ticket(ctx, ticket.GetId())
	if err != nil {
		return err
	}
	if current.Revision != ticket.Revision {
		return store.ErrTicketChanged
	}
	return m.join(ctx, ticket, "")
}

// join asks for a joining ticket's seats. It may run any number of times: its key is the same.
func (m *Matchmaker) join(ctx context.Context, ticket store.Ticket, matchTrace string) error {
	key := fmt.Sprintf("\x00ticket %s %d", ticket.GetId(), ticket.Revision)
	seats, err := m.config.Allocator.AddSeats(ctx, ticket.GetMatchId(), key, seatsOf(ticket, int(ticket.GetSeats()[0].GetTeam())))
	defer m.catchUp(ctx)
	switch {
	case err == nil:
		matched, err := m.swap(ctx, ticket, inState(ticket, storev1.TicketState_TICKET_STATE_MATCHED, ticket.GetMatchId(), seats))
		if err == nil {
			m.traceMatched(matched.Ticket, matchTrace)
		}
		return err
	case errors.Is(err, cluster.ErrMatchFull), errors.Is(err, cluster.ErrAlreadySeated), errors.Is(err, cluster.ErrInvalid),
		errors.Is(err, cluster.ErrEnded), errors.Is(err, cluster.ErrNotFound), errors.Is(err, cluster.ErrLocked), errors.Is(err, cluster.ErrNeedsUpgrade):
		if _, err := m.swap(ctx, ticket, inState(ticket, storev1.TicketState_TICKET_STATE_WAITING, "", nil)); err != nil {
			return err
		}
		return errNoSeats
	}
	return err
}

// catchUp lets the next pass see the seats that a job has taken. If it fails, that pass may ask a
// full match for seats, and be refused.
func (m *Matchmaker) catchUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_ = m.config.Allocator.Sync(ctx)
}
