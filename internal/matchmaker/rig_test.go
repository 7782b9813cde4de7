package matchmaker

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/proto"

	"github.com/rally/rally/cluster"
	"github.com/rally/rally/internal/store"
	"github.com/rally/rally/internal/store/etcdembed/etcdtest"
	"github.com/rally/rally/internal/telemetry"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

const (
	waiting   = storev1.TicketState_TICKET_STATE_WAITING
	matched   = storev1.TicketState_TICKET_STATE_MATCHED
	cancelled = storev1.TicketState_TICKET_STATE_CANCELLED
	expired   = storev1.TicketState_TICKET_STATE_EXPIRED
)

// rig is a real etcd, and an Allocator that writes real match records but runs no match, so that
// a test can stop an allocation at the step that it likes.
type rig struct {
	*testing.T
	*Matchmaker
	etcd *clientv3.Client
	// hook runs at each step, and its error fails the call.
	hook atomic.Pointer[func(ctx context.Context, step string) error]

	mu       sync.Mutex
	members  []*storev1.Member
	matches  []*storev1.Match
	receipts map[string][]*storev1.Seat
}

func newRig(t *testing.T, change func(*Queue)) *rig {
	t.Parallel()
	queue := DefaultQueue()
	queue.Game = "chess"
	if change != nil {
		change(&queue)
	}
	server := etcdtest.Start(t)
	r := &rig{T: t, etcd: etcdtest.Client(t, server), receipts: map[string][]*storev1.Seat{}}
	r.inRegions("")
	r.Matchmaker = New(Config{
		Queues: map[string]Queue{"q": queue}, Settings: DefaultSettings(), Allocator: r, Metrics: new(telemetry.Metrics),
		Store: etcdtest.Open(t, store.Open, server, "/rally"), Log: slog.New(slog.DiscardHandler),
	})
	return r
}

func (r *rig) inRegions(regions ...string) {
	r.members = nil
	for i, region := range regions {
		r.members = append(r.members, &storev1.Member{Id: uint64(i), Region: region, Games: []*storev1.HostedGame{{Name: "chess", MaxSeats: 128}}})
	}
}

// node runs a matchmaker until stop is called.
func (r *rig) node() (stop func()) {
	ctx, cancel := context.WithCancel(r.Context())
	var running sync.WaitGroup
	running.Go(func() { New(r.config).Run(ctx) })
	r.Cleanup(running.Wait)
	return func() { cancel(); running.Wait() }
}

// holdAt stops the first call that reaches a step, until it is released or its node stops.
func (r *rig) holdAt(at string) (reached <-chan struct{}, release func()) {
	arrived, released := make(chan struct{}), make(chan struct{})
	var used atomic.Bool
	r.hook.Store(new(func(ctx context.Context, step string) error {
		if step != at || used.Swap(true) {
			return nil
		}
		close(arrived)
		select {
		case <-released:
			return nil
		case <-ctx.Done():
			return cluster.ErrUnavailable
		}
	}))
	return arrived, func() { close(released) }
}

func (r *rig) step(ctx context.Context, step string) error {
	if hook := r.hook.Load(); hook != nil {
		return (*hook)(ctx, step)
	}
	return nil
}

func (r *rig) CreateMatch(ctx context.Context, id string, create *cluster.MatchRequest) (*storev1.Match, error) {
	if err := cmp.Or(r.step(ctx, "before create"), r.step(ctx, "create in "+create.Region)); err != nil {
		return nil, err
	}
	match := &storev1.Match{
		Format: store.Format, Id: id, Game: create.Game, Queue: create.Queue, Region: create.Region, Skill: create.Skill,
		MaxSeats: create.MaxSeats, CreatedUnixMs: time.Now().UnixMilli(), Summary: &storev1.Summary{Seats: create.Seats},
		Traceparent: telemetry.Traceparent(ctx),
	}
	r.mu.Lock()
	outcome, err := r.config.Store.CreateMatch(context.WithoutCancel(ctx), match, create.SideWrites)
	if outcome.Won {
		r.matches = append(r.matches, match)
	}
	r.mu.Unlock()
	if !outcome.Won {
		return nil, cmp.Or(err, cluster.ErrConflict)
	}
	return match, r.step(ctx, "after create")
}

func (r *rig) AddSeats(ctx context.Context, id, key string, party []*storev1.Seat) ([]*storev1.Seat, error) {
	if err := r.step(ctx, "before add"); err != nil {
		return nil, err
	}
	r.mu.Lock()
	at := slices.IndexFunc(r.matches, func(m *storev1.Match) bool { return m.GetId() == id })
	match := proto.CloneOf(r.matches[at])
	if r.receipts[key] == nil && len(match.Summary.Seats)+len(party) <= int(match.MaxSeats) {
		r.receipts[key], match.Summary.Seats = party, append(match.Summary.Seats, party...)
		r.matches[at] = match
	}
	seats := r.receipts[key]
	r.mu.Unlock()
	if seats == nil {
		return nil, cluster.ErrMatchFull
	}
	return seats, r.step(ctx, "after add")
}

func (r *rig) Sync(context.Context) error { return nil }

func (r *rig) Members() []*storev1.Member { return r.members }

func (r *rig) Matches() []*storev1.Match {
	_ = r.step(context.Background(), "list")
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.matches)
}

// lineups writes each match's players, such as "ab cd".
func (r *rig) lineups() string {
	var all []string
	for _, match := range r.Matches() {
		var players []string
		for _, seat := range match.GetSummary().GetSeats() {
			players = append(players, seat.GetPlayerId())
		}
		slices.Sort(players)
		all = append(all, strings.Join(players, ""))
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func (r *rig) wantLineups(want string) {
	r.Helper()
	if got := r.lineups(); got != want {
		r.Errorf("the matches hold %q, want %q", got, want)
	}
}

// request has one player for each letter.
func request(players string) Request {
	asked := Request{Queue: "q", Digest: []byte(players)}
	for _, letter := range players {
		asked.Players = append(asked.Players, &storev1.TicketPlayer{PlayerId: string(letter)})
	}
	return asked
}

func (r *rig) submit(asked Request) string {
	r.Helper()
	ticket, err := r.Create(r.Context(), asked)
	if err != nil {
		r.Fatal(err)
	}
	return ticket.GetId()
}

func (r *rig) queue(players string) string { return r.submit(request(players)) }

// closes waits for a ticket to close, in the given state.
func (r *rig) closes(id string, want storev1.TicketState) (last *storev1.Ticket) {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), time.Minute)
	defer cancel()
	if err := r.Watch(ctx, id, func(ticket *storev1.Ticket) error { last = ticket; return nil }); err != nil || last.GetState() != want {
		r.Fatalf("the ticket is %v (%v), want %v", last, err, want)
	}
	return last
}

func (r *rig) eventually(what string, condition func() bool) {
	r.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("gave up waiting until %s", what)
		}
	}
}

// unleased lists the tickets and players' entries that etcd would keep for ever.
func (r *rig) unleased() (keys []string) {
	for _, prefix := range []string{"/rally/tickets/", "/rally/queued/"} {
		reply, err := r.etcd.Get(r.Context(), prefix, clientv3.WithPrefix())
		if err != nil || len(reply.Kvs) == 0 {
			r.Fatalf("nothing is under %s: %v", prefix, err)
		}
		for _, stored := range reply.Kvs {
			if stored.Lease == 0 {
				keys = append(keys, string(stored.Key))
			}
		}
	}
	return keys
}
