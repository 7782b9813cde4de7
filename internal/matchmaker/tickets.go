package matchmaker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rally/rally/cluster"
	"github.com/rally/rally/internal/store"
	"github.com/rally/rally/internal/telemetry"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// ErrQueueFull means that a queue has its limit of tickets.
var ErrQueueFull = errors.New("the queue is full")

// Request asks for a ticket. Its players are distinct, and there is at least one.
type Request struct {
	Key string
	// Digest tells a repeat of the request from another with the same key.
	Digest    []byte
	Queue     string
	Players   []*storev1.TicketPlayer
	Latencies map[string]float64
	// Attributes must be the same in all the tickets of a match.
	Attributes map[string]string
}

func (r Request) format() uint32 {
	if len(r.Attributes) > 0 || slices.ContainsFunc(r.Players, func(player *storev1.TicketPlayer) bool { return player.GetData() != "" }) {
		return store.StrictTicketFormat
	}
	return store.Format
}

// Create puts a party in a queue, or returns the ticket that the same request made before.
func (m *Matchmaker) Create(ctx context.Context, request Request) (*storev1.Ticket, error) {
	ctx, cancel := m.config.Store.WithTimeout(ctx)
	defer cancel()
	id := "t" + store.Stem(request.Key)
	ticket, err := m.draft(ctx, id, request)
	if err == nil {
		err = m.enqueue(ctx, ticket)
	}
	if err == nil {
		return ticket, nil
	}
	// Whatever stands in the way now, a repeat gets its ticket.
	earlier, readErr := m.config.Store.Ticket(ctx, id)
	switch {
	case errors.Is(readErr, store.ErrNoTicket):
		return nil, err
	case readErr != nil:
		return nil, readErr
	case !bytes.Equal(earlier.GetDigest(), request.Digest):
		return nil, cluster.ErrKeyReused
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
	if request.format() == store.StrictTicketFormat || queue.Lifetime.Message() != nil {
		upgraded := slices.DeleteFunc(slices.Clone(m.config.Allocator.Members()), func(member *storev1.Member) bool {
			return !slices.Contains(member.GetFeatures(), storev1.Feature_FEATURE_MATCH_OPTIONS)
		})
		if len(queue.regions(upgraded)) == 0 {
			return nil, cluster.ErrNoMatchOptions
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
		Format: request.format(), Attributes: request.Attributes, Id: id, Digest: request.Digest, Queue: request.Queue, Players: request.Players,
		Regions: regions, State: storev1.TicketState_TICKET_STATE_WAITING, Traceparent: telemetry.Traceparent(ctx),
		CreatedUnixMs: now.UnixMilli(), DeadlineUnixMs: now.Add(queue.Timeout).UnixMilli(), ClockNode: m.config.Node,
	}, nil
}

func (m *Matchmaker) enqueue(ctx context.Context, ticket *storev1.Ticket) error {
	life := m.config.Queues[ticket.GetQueue()].Timeout + m.config.Settings.KeepClosed
	if store.IsGathering(ticket) {
		life += GatherFor
	}
	stored, err := m.config.Store.Enqueue(ctx, ticket, life)
	if err == nil && !stored {
		return cluster.ErrKeyReused
	}
	return err
}

// Get returns a ticket as it stands.
func (m *Matchmaker) Get(ctx context.Context, id string) (*storev1.Ticket, error) {
	found, err := m.config.Store.Ticket(ctx, id)
	return found.Ticket, err
}

// Cancel withdraws a waiting ticket, and returns any other as it stands. While seats are being
// asked for the ticket, it waits for the answer.
func (m *Matchmaker) Cancel(ctx context.Context, id string) (*storev1.Ticket, error) {
	var final *storev1.Ticket
	err := m.config.Store.FollowTicket(ctx, id, func(current store.Ticket) (bool, error) {
		final = current.Ticket
		if !isWaiting(current) && !store.IsGathering(final) {
			return store.IsClosed(final), nil
		}
		final = inState(current, storev1.TicketState_TICKET_STATE_CANCELLED, "", nil)
		_, err := m.swap(ctx, current, final)
		if errors.Is(err, store.ErrTicketChanged) {
			return false, nil
		}
		return true, err
	})
	return final, err
}

// Watch calls send with a ticket now, and again when it closes.
func (m *Matchmaker) Watch(ctx context.Context, id string, send func(*storev1.Ticket) error) error {
	sent := false
	return m.config.Store.FollowTicket(ctx, id, func(current store.Ticket) (bool, error) {
		if sent && !store.IsClosed(current.Ticket) {
			return false, nil
		}
		sent = true
		return store.IsClosed(current.Ticket), send(current.Ticket)
	})
}
