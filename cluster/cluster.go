// Package cluster makes one service of many nodes: membership, placement, ownership, replication,
// failover and drain. The decisions are made by a replica.Node; this package connects it to etcd,
// the peers and the match actors.
//
// The package is exported only for Rally's own wiring, in terms of internal types. It is not for
// other programs, and may change in any release.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/rally/rally/actors"
	"github.com/rally/rally/cluster/internal/peer"
	"github.com/rally/rally/cluster/internal/replica"
	"github.com/rally/rally/internal/base/wait"
	"github.com/rally/rally/internal/store"
	"github.com/rally/rally/internal/telemetry"
	"github.com/rally/rally/internal/transport"
	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// Cluster is one node's part in the cluster.
type Cluster struct {
	id       uint64
	settings Settings
	host     *actors.Host
	store    *store.Store
	metrics  *telemetry.Metrics
	tracer   *telemetry.Tracer
	log      *slog.Logger

	directory *store.Directory
	network   *peer.Network
	writer    *writer
	calls     *pendingCalls
	placer    *placer

	ctx            context.Context
	cancel         context.CancelFunc
	running        sync.WaitGroup
	announce       chan struct{}
	drainRequested chan struct{}
	requestDrain   func()
	storeUp        atomic.Bool
	notReady       atomic.Pointer[error]
	relays         atomic.Pointer[map[transport.NodeTag]string]
	load           atomic.Pointer[peerv1.Load]

	// mu guards what follows, and every call into the replica and its owners.
	mu      sync.Mutex
	self    *storev1.Member
	replica *replica.Node
	// addresses outlive a lease for as long as the node answers: it may only be cut off from etcd.
	addresses map[uint64]*storev1.Member
	// matches are those that the node owns or is creating.
	matches map[string]*hosted
	// parting are those that have ended or left, and are still telling their clients.
	parting map[string]*hosted
}

// New starts to join the cluster. It does not wait for etcd.
func New(config Config) (*Cluster, error) {
	if config.Self == nil || config.Host == nil || config.Store == nil || config.Keys == nil || config.Peers == nil {
		return nil, errors.New("a cluster needs a member, a host, a store, keys and a listener")
	}
	c := &Cluster{
		id: rand.Uint64N(math.MaxUint64) + 1, settings: cmp.Or(config.Settings, DefaultSettings()),
		host: config.Host, store: config.Store, tracer: config.Tracer,
		metrics: cmp.Or(config.Metrics, new(telemetry.Metrics)), log: cmp.Or(config.Logger, slog.New(slog.DiscardHandler)),
		calls:    newPendingCalls(),
		announce: make(chan struct{}, 1), drainRequested: make(chan struct{}),
		addresses: map[uint64]*storev1.Member{}, matches: map[string]*hosted{}, parting: map[string]*hosted{},
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.requestDrain = sync.OnceFunc(func() { close(c.drainRequested) })
	c.self = c.describe(config.Self)
	c.notReady.Store(&errJoining)
	c.load.Store(new(peerv1.Load))
	c.relays.Store(&map[transport.NodeTag]string{})
	c.replica = replica.New(c.self, c.settings.Failover, environment{c}, time.Now())
	c.directory = store.NewDirectory(c.store, observer{c})
	c.writer, c.placer = newWriter(c), newPlacer(c.id)
	c.network = peer.New(peer.Config{
		Self: c.id, Listener: config.Peers, Keys: config.Keys, System: c.host.System(), Handler: inbox{c},
		Settings: c.settings.Peers, Metrics: c.metrics, Log: c.log,
	})
	c.network.Serve()
	for _, loop := range []func(){c.keepLease, c.keepDirectory, c.keepTime, c.keepHouse} {
		c.running.Go(loop)
	}
	return c, nil
}

func (c *Cluster) describe(given *storev1.Member) *storev1.Member {
	self := proto.CloneOf(given)
	self.Format, self.Id, self.StartedUnixMs, self.Games = store.Format, c.id, time.Now().UnixMilli(), nil
	self.RelayAddress = cmp.Or(self.GetRelayAddress(), self.GetPeerAddress())
	for _, game := range c.host.Games() {
		self.Games = append(self.Games, &storev1.HostedGame{
			Name: game.Name, Version: uint32(game.Version), OldestSave: uint32(game.OldestSave),
			MinSeats: uint32(game.MinSeats), MaxSeats: uint32(game.MaxSeats),
		})
	}
	return self
}

// Close leaves the cluster. Matches that are still here pass to their standbys, as after a crash.
func (c *Cluster) Close() {
	c.locked(c.cancel)
	c.network.Close()
	c.running.Wait()
}

func (c *Cluster) locked(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
}

// spawn runs a task that Close waits for, unless the cluster is closed. The caller holds mu.
func (c *Cluster) spawn(task func()) {
	if c.ctx.Err() == nil {
		c.running.Go(task)
	}
}

// keepTime drives the replica's timers.
func (c *Cluster) keepTime() {
	for wait.Sleep(c.ctx, replica.TickEvery) {
		c.locked(func() {
			c.replica.Tick(time.Now())
			c.calls.failWhere(c.replica.Suspects)
		})
	}
}

// keepHouse does what is due once a second.
func (c *Cluster) keepHouse() {
	gauge, reaper := newLoadGauge(c), newReaper(c)
	for wait.Sleep(c.ctx, time.Second) {
		gauge.sample()
		reaper.sweep()
		c.locked(func() {
			counts := c.replica.Counts()
			c.metrics.UnprotectedMatches.Set(counts.Unprotected)
			c.metrics.Standbys.Set(counts.Standbys)
		})
	}
}

// pollEvery paces the short waits for a match to move, which are too rare to need signals.
const pollEvery = 5 * time.Millisecond

// until waits for a condition, which it tests with mu held. It reports false if ctx ended first.
func (c *Cluster) until(ctx context.Context, condition func() bool) (met bool) {
	for {
		c.locked(func() { met = condition() })
		if met || c.ctx.Err() != nil || !wait.Sleep(ctx, pollEvery) {
			return met
		}
	}
}
