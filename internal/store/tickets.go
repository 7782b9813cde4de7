package store

import (
	"context"
	"errors"
	"fmt"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/rally/rally/internal/base/wait"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// The ways in which a request about a ticket can fail, besides the errors of etcd.
var (
	ErrNoTicket      = errors.New("no such ticket")
	ErrTicketChanged = errors.New("the ticket has changed")
)

// Ticket is a ticket as it stood at a revision. Its message is shared, and never changed.
type Ticket struct {
	*storev1.Ticket
	Revision int64
	// Born is the revision that created it. It orders tickets by age whatever the nodes' clocks say.
	Born  int64
	lease clientv3.LeaseID
}

// IsOpen reports whether a ticket is in its queue.
func IsOpen(ticket *storev1.Ticket) bool {
	state := ticket.GetState()
	return state == storev1.TicketState_TICKET_STATE_WAITING || state == storev1.TicketState_TICKET_STATE_JOINING
}

// IsGathering reports whether a ticket is a party that waits for its players. The matchmaker does not see it.
func IsGathering(ticket *storev1.Ticket) bool {
	return ticket.GetState() == storev1.TicketState_TICKET_STATE_GATHERING
}

// IsClosed reports whether a ticket is final.
func IsClosed(ticket *storev1.Ticket) bool { return !IsOpen(ticket) && !IsGathering(ticket) }

// Ticket reads a ticket, or fails with ErrNoTicket.
func (s *Store) Ticket(ctx context.Context, id string) (Ticket, error) {
	ctx, cancel := s.WithTimeout(ctx)
	defer cancel()
	reply, err := s.client.Get(ctx, s.key(kindTickets, id))
	if err != nil {
		return Ticket{}, fmt.Errorf("read a ticket: %w", err)
	}
	if len(reply.Kvs) == 0 {
		return Ticket{}, ErrNoTicket
	}
	return decodeTicket(reply.Kvs[0])
}

// SwapTicket replaces a ticket, or fails with ErrTicketChanged. After any other error the outcome
// is unknown.
func (s *Store) SwapTicket(ctx context.Context, current Ticket, next *storev1.Ticket) (Ticket, error) {
	ctx, cancel := s.WithTimeout(ctx)
	defer cancel()
	value, err := encode(next)
	if err != nil {
		return Ticket{}, err
	}
	key := s.key(kindTickets, current.GetId())
	reply, err := s.client.Txn(ctx).If(changedAt(key, current.Revision)).
		Then(clientv3.OpPut(key, string(value), clientv3.WithLease(current.lease))).Commit()
	if err != nil {
		return Ticket{}, fmt.Errorf("change a ticket: %w", err)
	}
	if !reply.Succeeded {
		return Ticket{}, ErrTicketChanged
	}
	current.Ticket, current.Revision = next, reply.Header.GetRevision()
	return current, nil
}

// AddTicketSwap adds the same swap to a new match's side writes.
func (s *Store) AddTicketSwap(side *SideWrites, current Ticket, next *storev1.Ticket) error {
	value, err := encode(next)
	if err != nil {
		return err
	}
	key := s.key(kindTickets, current.GetId())
	side.Conditions = append(side.Conditions, &storev1.Condition{Key: key, Revision: current.Revision})
	side.Writes = append(side.Writes, &storev1.Write{Key: key, Value: value, Lease: int64(current.lease)})
	return nil
}

// FollowTicket reads a ticket now and after each change, until visit is done with it.
func (s *Store) FollowTicket(ctx context.Context, id string, visit func(Ticket) (done bool, err error)) error {
	readAndVisit := func() (done bool, err error) {
		current, err := s.Ticket(ctx, id)
		if err != nil {
			return false, err
		}
		return visit(current)
	}
	watch := func() (done bool, err error) {
		ctx, cancel := s.whileSame(ctx)
		defer cancel()
		// etcd serves a watch from a past revision up to 100 ms late, so watch from now and read again.
		for reply := range s.client.Watch(ctx, s.key(kindTickets, id), clientv3.WithCreatedNotify()) {
			if reply.Err() != nil {
				break
			}
			if done, err := readAndVisit(); done || err != nil {
				return done, err
			}
		}
		return false, nil
	}
	for {
		// Reading first makes an outage an error. Watch would wait it out.
		if done, err := readAndVisit(); done || err != nil {
			return err
		}
		if done, err := watch(); done || err != nil {
			return err
		}
		if !wait.Sleep(ctx, retryPause) {
			return fmt.Errorf("watch a ticket: %w", ctx.Err())
		}
	}
}

// TicketUpdate is news of one ticket.
type TicketUpdate struct {
	ID string
	// Open is nil if the ticket is closed, gone or unreadable.
	Open *Ticket
}

// MirrorOpenTickets keeps a copy of the open tickets up to date until ctx ends.
func (s *Store) MirrorOpenTickets(ctx context.Context, mirror Mirror[TicketUpdate]) {
	mirrorKind(ctx, s, kindTickets, ticketUpdate, mirror)
}

func ticketUpdate(c change) TicketUpdate {
	update := TicketUpdate{ID: lastID(c.kv.Key)}
	if ticket, err := decodeTicket(c.kv); err == nil && IsOpen(ticket.Ticket) && len(ticket.GetPlayers()) > 0 {
		update.Open = &ticket
	}
	return update
}

func decodeTicket(stored *mvccpb.KeyValue) (Ticket, error) {
	ticket := new(storev1.Ticket)
	if err := decode(stored.Value, ticket); err != nil {
		return Ticket{}, err
	}
	return Ticket{ticket, stored.ModRevision, stored.CreateRevision, clientv3.LeaseID(stored.Lease)}, nil
}
