// Package peer links the nodes of a cluster: one TCP connection for each pair, under mutual TLS
// derived from the cluster key, carrying one batch of messages a tick.
//
// A peer is a protoactor PID whose address is its node id, which an address resolver maps to its
// link. That takes the place of protoactor's remote package, which replaces gRPC's global logger
// as it starts, sleeps after a failed dial, and does not report a stalled link.
package peer

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/rally/rally/internal/auth/keyring"
	"github.com/rally/rally/internal/telemetry"
	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
)

// Settings tune the batching of messages.
type Settings struct {
	// BatchEvery is the longest that a message waits for others to share its write.
	BatchEvery time.Duration `yaml:"batchEvery"`
	// UrgentEvery is the least time between two writes when something waits on them.
	UrgentEvery time.Duration `yaml:"urgentEvery"`
}

// DefaultSettings sends one batch for each tick at 60 Hz.
func DefaultSettings() Settings {
	return Settings{BatchEvery: time.Second / 60, UrgentEvery: 2 * time.Millisecond}
}

// Handler takes what the links bring. Calls about one peer come one at a time.
type Handler interface {
	// Receive is given a message whose fields it may keep, though not the message itself.
	// The first on each connection is a hello.
	Receive(from uint64, message *peerv1.Message)
	// Broke reports that a connection ended or was refused. What was queued for it is lost.
	Broke(peer uint64)
}

// Config is what a Network needs.
type Config struct {
	Self     uint64
	Listener net.Listener
	Keys     *keyring.Ring
	System   *actor.ActorSystem
	Handler  Handler
	Settings Settings
	Metrics  *telemetry.Metrics
	Log      *slog.Logger
}

// Network is one node's links.
type Network struct {
	Config
	tls     *tls.Config
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu    sync.RWMutex
	links map[uint64]*link
}

var (
	dropUnreadable = telemetry.NewDropReason("peer_unreadable")
	dropRefused    = telemetry.NewDropReason("peer_refused")
	dropBacklog    = telemetry.NewDropReason("peer_backlog")
)

// New makes a network. It takes over the listener, and accepts nothing until Serve.
func New(config Config) *Network {
	n := &Network{Config: config, tls: tlsConfig(config.Keys), links: map[uint64]*link{}}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	n.System.ProcessRegistry.RegisterAddressResolver(n.resolve)
	return n
}

// Serve starts to accept links.
func (n *Network) Serve() { n.running.Go(n.accept) }

// Connect keeps a link to a peer up. Of each pair, the node with the lower id dials.
func (n *Network) Connect(id uint64, address string) {
	if id <= n.Self {
		return
	}
	if l := n.link(id); l != nil {
		l.dialing.Do(func() { n.spawn(func() { l.keepDialing(address) }) })
	}
}

// Send queues a message, and does not keep it. It never blocks.
func (n *Network) Send(to uint64, message *peerv1.Message) {
	if l := n.link(to); l != nil {
		n.System.Root.Send(l.pid, message)
	}
}

// Forget closes the link to a peer.
func (n *Network) Forget(id uint64) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if l := n.links[id]; l != nil {
		l.cancel()
		delete(n.links, id)
	}
}

// Close ends every link, after a brief attempt to send what is queued.
func (n *Network) Close() {
	n.mu.Lock()
	n.cancel()
	n.mu.Unlock()
	_ = n.Listener.Close()
	n.running.Wait()
}

func (n *Network) spawn(run func()) {
	n.mu.RLock()
	defer n.mu.RUnlock()
	if n.ctx.Err() == nil {
		n.running.Go(run)
	}
}

// link returns nil once the network is closed.
func (n *Network) link(id uint64) *link {
	n.mu.RLock()
	l := n.links[id]
	n.mu.RUnlock()
	if l != nil {
		return l
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.links[id] == nil && n.ctx.Err() == nil {
		n.links[id] = newLink(n, id)
	}
	return n.links[id]
}

func pidOf(id uint64) *actor.PID { return actor.NewPID(strconv.FormatUint(id, 16), "cluster") }

func (n *Network) resolve(pid *actor.PID) (actor.Process, bool) {
	id, err := strconv.ParseUint(pid.GetAddress(), 16, 64)
	if err != nil {
		return nil, false
	}
	l := n.link(id)
	return l, l != nil
}
