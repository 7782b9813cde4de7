package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// ErrAlreadyQueued means that a player is in an open ticket.
var ErrAlreadyQueued = errors.New("is in another ticket")

// Enqueue stores a new ticket for at least life, and makes it the latest of each of its players,
// all or nothing. It reports false if the id is taken.
//
// A player's entry is never cleared, which would cost a match one operation a player: it binds
// only while its ticket is open, and goes with that ticket's lease.
func (s *Store) Enqueue(ctx context.Context, ticket *storev1.Ticket, life time.Duration) (stored bool, err error) {
	ctx, cancel := s.WithTimeout(ctx)
	defer cancel()
	value, err := encode(ticket)
	if err != nil {
		return false, err
	}
	lease, err := s.leases.lasting(ctx, life)
	if err != nil {
		return false, err
	}
	key := s.key(kindTickets, ticket.GetId())
	conditions := []clientv3.Cmp{changedAt(key, 0)}
	writes := []clientv3.Op{clientv3.OpPut(key, string(value), clientv3.WithLease(lease))}
	reads := []clientv3.Op{clientv3.OpGet(key, clientv3.WithCountOnly())}
	for _, player := range ticket.GetPlayers() {
		latest := s.key(kindQueued, player.GetPlayerId())
		conditions = append(conditions, changedAt(latest, 0))
		writes = append(writes, clientv3.OpPut(latest, ticket.GetId(), clientv3.WithLease(lease)))
		reads = append(reads, clientv3.OpGet(latest))
	}
	for {
		reply, err := s.client.Txn(ctx).If(conditions...).Then(writes...).Else(reads...).Commit()
		if err != nil {
			s.leases.failed(err)
			return false, fmt.Errorf("store a ticket: %w", err)
		}
		if reply.Succeeded || reply.Responses[0].GetResponseRange().GetCount() > 0 {
			return reply.Succeeded, nil
		}
		for i, player := range ticket.GetPlayers() {
			revision, err := s.checkUnqueued(ctx, player.GetPlayerId(), reply.Responses[i+1].GetResponseRange().GetKvs())
			if err != nil {
				return false, err
			}
			conditions[i+1] = changedAt(s.key(kindQueued, player.GetPlayerId()), revision)
		}
	}
}

// LatestTicket reads the ticket that a player entered last, or fails with ErrNoTicket.
func (s *Store) LatestTicket(ctx context.Context, player string) (Ticket, error) {
	ctx, cancel := s.WithTimeout(ctx)
	defer cancel()
	reply, err := s.client.Get(ctx, s.key(kindQueued, player))
	if err != nil {
		return Ticket{}, fmt.Errorf("find a player's ticket: %w", err)
	}
	if len(reply.Kvs) == 0 {
		return Ticket{}, ErrNoTicket
	}
	return s.Ticket(ctx, string(reply.Kvs[0].Value))
}

// AdmitToTicket is SwapTicket for one that gains a player, and makes it that player's latest.
func (s *Store) AdmitToTicket(ctx context.Context, current Ticket, next *storev1.Ticket, player string) error {
	ctx, cancel := s.WithTimeout(ctx)
	defer cancel()
	value, err := encode(next)
	if err != nil {
		return err
	}
	key, latest := s.key(kindTickets, current.GetId()), s.key(kindQueued, player)
	entry, err := s.client.Get(ctx, latest)
	if err != nil {
		return fmt.Errorf("find a player's ticket: %w", err)
	}
	revision, err := s.checkUnqueued(ctx, player, entry.Kvs)
	if err != nil {
		return err
	}
	lease := clientv3.WithLease(current.lease)
	reply, err := s.client.Txn(ctx).If(changedAt(key, current.Revision), changedAt(latest, revision)).
		Then(clientv3.OpPut(key, string(value), lease), clientv3.OpPut(latest, current.GetId(), lease)).Commit()
	if err != nil {
		return fmt.Errorf("change a ticket: %w", err)
	}
	if !reply.Succeeded {
		return ErrTicketChanged
	}
	return nil
}

// checkUnqueued checks that a player's entry, if any, no longer binds, and returns its revision.
func (s *Store) checkUnqueued(ctx context.Context, player string, entry []*mvccpb.KeyValue) (revision int64, err error) {
	if len(entry) == 0 {
		return 0, nil
	}
	other, err := s.Ticket(ctx, string(entry[0].Value))
	if err != nil && !errors.Is(err, ErrNoTicket) {
		return 0, err
	}
	if !IsClosed(other.Ticket) && slices.ContainsFunc(other.GetPlayers(), func(p *storev1.TicketPlayer) bool { return p.GetPlayerId() == player }) {
		return 0, fmt.Errorf("player %q %w, %s; cancel that first", player, ErrAlreadyQueued, other.GetId())
	}
	return entry[0].ModRevision, nil
}

// QueueDepths reads the matchmaker's latest count of each queue.
func (s *Store) QueueDepths(ctx context.Context) (*storev1.QueueDepths, error) {
	ctx, cancel := s.WithTimeout(ctx)
	defer cancel()
	reply, err := s.client.Get(ctx, s.key(kindQueueDepths))
	if err != nil {
		return nil, fmt.Errorf("read the depths of the queues: %w", err)
	}
	depths := new(storev1.QueueDepths)
	if len(reply.Kvs) == 0 {
		return depths, nil
	}
	return depths, decode(reply.Kvs[0].Value, depths)
}

// PutQueueDepths replaces that count.
func (s *Store) PutQueueDepths(ctx context.Context, depths *storev1.QueueDepths) error {
	ctx, cancel := s.WithTimeout(ctx)
	defer cancel()
	value, err := encode(depths)
	if err != nil {
		return err
	}
	if _, err := s.client.Put(ctx, s.key(kindQueueDepths), string(value)); err != nil {
		return fmt.Errorf("store the depths of the queues: %w", err)
	}
	return nil
}
