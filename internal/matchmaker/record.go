package matchmaker

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/proto"

	"github.com/rally/rally/internal/store"
	"github.com/rally/rally/internal/telemetry"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// tickets holds every Ticket, each on a lease that outlasts its time-out.
const tickets store.Kind = "tickets"

var errChanged = errors.New("the ticket has changed")

// record is a ticket as it stood at a revision. Its message is shared, and never changed.
type record struct {
	*storev1.Ticket
	revision int64
	// born is the revision that created it. It orders tickets by age whatever the nodes' clocks say.
	born  int64
	lease clientv3.LeaseID
}

// IsOpen reports whether a ticket may still change.
func IsOpen(ticket *storev1.Ticket) bool {
	state := ticket.GetState()
	return state == storev1.TicketState_TICKET_STATE_WAITING || state == storev1.TicketState_TICKET_STATE_JOINING
}

func (r record) waiting() bool { return r.GetState() == storev1.TicketState_TICKET_STATE_WAITING }

func decode(stored *mvccpb.KeyValue) (record, error) {
	ticket := new(storev1.Ticket)
	if err := store.Decode(stored.Value, ticket); err != nil {
		return record{}, err
	}
	return record{ticket, stored.ModRevision, stored.CreateRevision, clientv3.LeaseID(stored.Lease)}, nil
}

// with returns the ticket in another state, with its seats in a match or with none.
func (r record) with(state storev1.TicketState, matchID string, seats []*storev1.Seat) *storev1.Ticket {
	next := proto.CloneOf(r.Ticket)
	next.State, next.MatchId, next.Seats = state, matchID, seats
	if !IsOpen(next) {
		next.ClosedUnixMs = time.Now().UnixMilli()
	}
	return next
}

func (r record) closed(state storev1.TicketState) *storev1.Ticket { return r.with(state, "", nil) }

func (r record) seatsIn(team int) []*storev1.Seat {
	seats := make([]*storev1.Seat, len(r.GetPlayers()))
	for i, player := range r.GetPlayers() {
		seats[i] = &storev1.Seat{PlayerId: player.GetPlayerId(), Team: int32(team)}
	}
	return seats
}

func unchanged(key string, revision int64) clientv3.Cmp {
	return clientv3.Compare(clientv3.ModRevision(key), "=", revision)
}

func (m *Matchmaker) read(ctx context.Context, id string) (record, error) {
	ctx, cancel := m.config.Store.Promptly(ctx)
	defer cancel()
	reply, err := m.config.Store.Client().Get(ctx, m.config.Store.Key(tickets, id))
	if err != nil {
		return record{}, fmt.Errorf("read a ticket: %w", err)
	}
	if len(reply.Kvs) == 0 {
		return record{}, ErrNotFound
	}
	return decode(reply.Kvs[0])
}

// swap replaces a ticket, or fails with errChanged. After any other error the outcome is unknown.
func (m *Matchmaker) swap(ctx context.Context, current record, next *storev1.Ticket) (record, error) {
	ctx, cancel := m.config.Store.Promptly(ctx)
	defer cancel()
	value, err := store.Encode(next)
	if err != nil {
		return record{}, err
	}
	key := m.config.Store.Key(tickets, current.GetId())
	reply, err := m.config.Store.Client().Txn(ctx).If(unchanged(key, current.revision)).
		Then(clientv3.OpPut(key, string(value), clientv3.WithLease(current.lease))).Commit()
	if err != nil {
		return record{}, fmt.Errorf("change a ticket: %w", err)
	}
	if !reply.Succeeded {
		return record{}, errChanged
	}
	if !IsOpen(next) {
		m.report(next)
	}
	current.Ticket, current.revision = next, reply.Header.GetRevision()
	return current, nil
}

// report counts a ticket that has closed.
func (m *Matchmaker) report(ticket *storev1.Ticket) {
	m.config.Metrics.Tickets.Inc(strings.ToLower(strings.TrimPrefix(ticket.GetState().String(), "TICKET_STATE_")))
	if ticket.GetState() == storev1.TicketState_TICKET_STATE_MATCHED {
		m.config.Metrics.TicketWait.Observe(time.Duration(max(ticket.GetClosedUnixMs()-ticket.GetCreatedUnixMs(), 0)) * time.Millisecond)
	}
}

// link ties a matched ticket's trace to its match's.
func (m *Matchmaker) link(ticket *storev1.Ticket, matchTrace string) {
	_, span := m.config.Tracer.Start(telemetry.Under(context.Background(), ticket.GetTraceparent()), "ticket.matched",
		telemetry.String("ticket", ticket.GetId()), telemetry.String("queue", ticket.GetQueue()), telemetry.Match(ticket.GetMatchId()))
	span.Link(matchTrace, telemetry.Match(ticket.GetMatchId()))
	span.End(nil)
}
