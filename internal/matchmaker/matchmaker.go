// Package matchmaker turns tickets into matches.
//
// Any node creates, reads and cancels tickets, which live in etcd. The node that wins an election
// runs an actor that mirrors them and allocates what package matching plans. Every change to a
// ticket is a compare-and-swap, so the election saves work but safety does not rest on it.
package matchmaker

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/rally/rally/cluster"
	"github.com/rally/rally/internal/store"
	"github.com/rally/rally/internal/telemetry"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// Settings are the matchmaker's limits.
type Settings struct {
	// MaxTickets is where a queue refuses tickets. It is checked against a count about a second old.
	MaxTickets int `yaml:"maxTickets"`
	// KeepClosed is how long a ticket can be read after it stops waiting.
	KeepClosed time.Duration `yaml:"keepClosed"`
}

// DefaultSettings returns the usual limits.
func DefaultSettings() Settings { return Settings{MaxTickets: 100_000, KeepClosed: 15 * time.Minute} }

// Allocator is the part of the cluster that the matchmaker uses: the operations behind MatchService.
type Allocator interface {
	CreateMatch(ctx context.Context, id string, create *cluster.MatchRequest) (*storev1.Match, error)
	AddSeats(ctx context.Context, id, key string, seats []*storev1.Seat) ([]*storev1.Seat, error)
	Sync(ctx context.Context) error
	Matches() []*storev1.Match
	Members() []*storev1.Member
	Nodes(ctx context.Context) ([]cluster.Node, error)
}

// Config is what a Matchmaker works with. Only Tracer may be nil.
type Config struct {
	Node      string
	Queues    map[string]Queue
	Settings  Settings
	Store     *store.Store
	Allocator Allocator
	Metrics   *telemetry.Metrics
	Tracer    *telemetry.Tracer
	Log       *slog.Logger
}

// Matchmaker is one node's access to the tickets.
type Matchmaker struct {
	config Config

	mu         sync.Mutex
	depths     *storev1.QueueDepths
	depthsRead time.Time
}

// New returns a Matchmaker that serves tickets at once, and matches them while Run has the lead.
func New(config Config) *Matchmaker {
	return &Matchmaker{config: config}
}

// Queues returns this node's queues, by name. The caller must not change them.
func (m *Matchmaker) Queues() map[string]Queue { return m.config.Queues }

// Run stands for election until ctx ends. A node without queues does not stand.
func (m *Matchmaker) Run(ctx context.Context) {
	if len(m.config.Queues) == 0 {
		return
	}
	// The library would log a panicking actor's message, and its own start.
	system := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger {
		return slog.New(slog.DiscardHandler)
	}))
	defer system.Shutdown()
	root := system.Root.Copy().WithGuardian(restarter{m})
	m.config.Store.Lead(ctx, store.Matchmaker, m.config.Node, func(term context.Context) {
		m.config.Log.Info("this node now runs the matchmaker")
		stopped := make(chan struct{})
		pid := root.Spawn(actor.PropsFromProducer(func() actor.Actor {
			return &leader{Matchmaker: m, term: term, stopped: stopped}
		}))
		<-term.Done()
		root.Stop(pid)
		<-stopped
	})
}

// restarter restarts the actor however often it fails. A new one starts from etcd, after a pause.
type restarter struct{ *Matchmaker }

func (r restarter) HandleFailure(_ *actor.ActorSystem, supervisor actor.Supervisor, child *actor.PID, _ *actor.RestartStatistics, reason, _ any) {
	r.config.Log.Error("the matchmaker panicked, and restarts", "panic", reason)
	r.config.Metrics.ActorRestarts.Inc("matchmaker")
	time.AfterFunc(retryAfter, func() { supervisor.RestartChildren(child) })
}
