package matchmaker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/rally/rally/internal/store"
	"github.com/rally/rally/internal/telemetry"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// queued holds the id of each player's latest ticket. It is never cleared, which would cost a
// match one operation a player: it binds only while that ticket is open, and goes with its lease.
const queued store.Kind = "queued"

// The ways in which a call on a ticket can fail, besides a *Refusal and the errors of etcd.
var (
	ErrNotFound      = errors.New("no such ticket")
	ErrKeyReused     = errors.New("the key was used for another request")
	ErrAlreadyQueued = errors.New("is in another ticket")
	ErrQueueFull     = errors.New("the queue is full")
)

// Request asks for a ticket. Its players are distinct, and there is at least one.
type Request struct {
	Key string
	// Digest tells a repeat of the request from another with the same key.
	Digest    []byte
	Queue     string
	Players   []*storev1.TicketPlayer
	Latencies map[string]float64
}

// Create puts a party in a queue, or returns the ticket that the same request made before.
func (m *Matchmaker) Create(ctx context.Context, request Request) (*storev1.Ticket, error) {
	ctx, cancel := m.config.Store.Promptly(ctx)
	defer cancel()
	id := "t" + store.Stem(request.Key)
	ticket, err := m.draft(ctx, id, request)
	if err == nil {
		err = m.insert(ctx, ticket)
	}
	if err == nil {
		return ticket, nil
	}
	// Whatever stands in the way now, a repeat gets its ticket.
	earlier, readErr := m.read(ctx, id)
	switch {
	case errors.Is(readErr, ErrNotFound):
		return nil, err
	case readErr != nil:
		return nil, readErr
	case !bytes.Equal(earlier.GetDigest(), request.Digest):
		return nil, ErrKeyReused
	}
	return earlier.Ticket, nil
}

func (m *Matchmaker) draft(ctx context.Context, id string, request Request) (*storev1.Ticket, error) {
	queue, known := m.config.Queues[request.Queue]
	if !known {
		return nil, &Refusal{"queue", fmt.Sprintf("%q is not among the queues of this node's --config, which are %q",
			request.Queue, slices.Sorted(maps.Keys(m.config.Queues)))}
	}
	regions, err := queue.admit(len(request.Players), request.Latencies, m.config.Allocator.Members())
	if err != nil {
		// This node may not have heard of the others yet.
		if err := m.config.Allocator.Sync(ctx); err != nil {
			return nil, err
		}
		if regions, err = queue.admit(len(request.Players), request.Latencies, m.config.Allocator.Members()); err != nil {
			return nil, err
		}
	}
	depths, err := m.recentDepths(ctx)
	if err != nil {
		return nil, err
	}
	if limit := m.config.Settings.MaxTickets; int(depths.GetQueues()[request.Queue].GetTickets()) >= limit {
		return nil, fmt.Errorf("%w: its limit is %d tickets", ErrQueueFull, limit)
	}
	now := time.Now()
	return &storev1.Ticket{
		Format: store.Format, Id: id, Digest: request.Digest, Queue: request.Queue, Players: request.Players,
		Regions: regions, State: storev1.TicketState_TICKET_STATE_WAITING, Traceparent: telemetry.Traceparent(ctx),
		CreatedUnixMs: now.UnixMilli(), DeadlineUnixMs: now.Add(queue.Timeout).UnixMilli(),
	}, nil
}

// insert stores a new ticket and makes it the latest of each of its players, all or nothing.
func (m *Matchmaker) insert(ctx context.Context, ticket *storev1.Ticket) error {
	records := m.config.Store
	value, err := store.Encode(ticket)
	if err != nil {
		return err
	}
	lease, err := m.leases.Lasting(ctx, m.config.Queues[ticket.GetQueue()].Timeout+m.config.Settings.KeepClosed)
	if err != nil {
		return err
	}
	key := records.Key(tickets, ticket.GetId())
	conditions := []clientv3.Cmp{unchanged(key, 0)}
	writes := []clientv3.Op{clientv3.OpPut(key, string(value), clientv3.WithLease(lease))}
	reads := []clientv3.Op{clientv3.OpGet(key, clientv3.WithCountOnly())}
	for _, player := range ticket.GetPlayers() {
		latest := records.Key(queued, player.GetPlayerId())
		conditions = append(conditions, unchanged(latest, 0))
		writes = append(writes, clientv3.OpPut(latest, ticket.GetId(), clientv3.WithLease(lease)))
		reads = append(reads, clientv3.OpGet(latest))
	}
	for {
		reply, err := records.Client().Txn(ctx).If(conditions...).Then(writes...).Else(reads...).Commit()
		if err != nil {
			m.leases.Failed(err)
			return fmt.Errorf("store a ticket: %w", err)
		}
		if reply.Succeeded {
			return nil
		}
		if reply.Responses[0].GetResponseRange().GetCount() > 0 {
			return ErrKeyReused
		}
		for i, player := range ticket.GetPlayers() {
			revision, err := m.free(ctx, player.GetPlayerId(), reply.Responses[i+1].GetResponseRange())
			if err != nil {
				return err
			}
			conditions[i+1] = unchanged(records.Key(queued, player.GetPlayerId()), revision)
		}
	}
}

// free checks that a player's latest ticket no longer binds, and returns the revision of its entry.
func (m *Matchmaker) free(ctx context.Context, player string, latest *etcdserverpb.RangeResponse) (int64, error) {
	if len(latest.GetKvs()) == 0 {
		return 0, nil
	}
	entry := latest.GetKvs()[0]
	other, err := m.read(ctx, string(entry.Value))
	if err != nil && !errors.Is(err, ErrNotFound) {
		return 0, err
	}
	if err == nil && IsOpen(other.Ticket) &&
		slices.ContainsFunc(other.GetPlayers(), func(p *storev1.TicketPlayer) bool { return p.GetPlayerId() == player }) {
		return 0, fmt.Errorf("player %q %w, %s; cancel that first", player, ErrAlreadyQueued, other.GetId())
	}
	return entry.ModRevision, nil
}

// Get returns a ticket as it stands.
func (m *Matchmaker) Get(ctx context.Context, id string) (*storev1.Ticket, error) {
	found, err := m.read(ctx, id)
	return found.Ticket, err
}

// Cancel withdraws a waiting ticket, and returns any other as it stands. While seats are being
// asked for the ticket, it waits for the answer.
func (m *Matchmaker) Cancel(ctx context.Context, id string) (*storev1.Ticket, error) {
	var final *storev1.Ticket
	err := m.follow(ctx, id, func(current record) (bool, error) {
		if final = current.Ticket; !current.waiting() {
			return !IsOpen(final), nil
		}
		final = current.closed(storev1.TicketState_TICKET_STATE_CANCELLED)
		_, err := m.swap(ctx, current, final)
		if errors.Is(err, errChanged) {
			return false, nil
		}
		return true, err
	})
	return final, err
}

// Watch calls send with a ticket now, and again when it closes.
func (m *Matchmaker) Watch(ctx context.Context, id string, send func(*storev1.Ticket) error) error {
	sent := false
	return m.follow(ctx, id, func(current record) (bool, error) {
		if sent && IsOpen(current.Ticket) {
			return false, nil
		}
		sent = true
		return !IsOpen(current.Ticket), send(current.Ticket)
	})
}

// follow reads a ticket now and after each change, until visit is done with it.
func (m *Matchmaker) follow(ctx context.Context, id string, visit func(record) (done bool, err error)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// Reading first makes an outage an error. Watch would wait it out.
	current, err := m.read(ctx, id)
	if err != nil {
		return err
	}
	if done, err := visit(current); done || err != nil {
		return err
	}
	// etcd serves a watch from a past revision up to 100 ms late, so watch from now and read again.
	changes := m.config.Store.Client().Watch(clientv3.WithRequireLeader(ctx), m.config.Store.Key(tickets, id), clientv3.WithCreatedNotify())
	for change := range changes {
		if err := change.Err(); err != nil {
			return fmt.Errorf("watch a ticket: %w", err)
		}
		if current, err = m.read(ctx, id); err != nil {
			return err
		}
		if done, err := visit(current); done || err != nil {
			return err
		}
	}
	return fmt.Errorf("watch a ticket: %w", errors.Join(ctx.Err(), errors.New("the watch ended")))
}
