// Package peer joins the nodes of a cluster: one TCP connection for each pair, under mutual TLS
// derived from the cluster key, carrying one batch of messages a tick.
//
// It takes the place of protoactor's remote package, which replaces gRPC's global logger as it
// starts, sleeps after a failed dial, and does not report a stalled connection.
package peer

import (
	"context"
	"crypto/tls"
	"log/slog"
	"maps"
	"net"
	"sync"
	"sync/atomic"
	"time"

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

// Handler takes what the peers send. Calls about one peer come one at a time.
type Handler interface {
	// Receive is given a message whose fields it may keep, though not the message itself.
	// The first on each connection is a hello.
	Receive(from uint64, message *peerv1.Message)
	// Interrupted reports that a connection ended. What was queued for it is lost.
	Interrupted(peer uint64)
	// Disconnected reports that a new connection was refused, as it is when the peer has died.
	Disconnected(peer uint64)
}

// Config is what a Network needs.
type Config struct {
	Self     uint64
	Listener net.Listener
	Keys     *keyring.Ring
	Handler  Handler
	Settings Settings
	Metrics  *telemetry.Metrics
	Log      *slog.Logger
}

// Network is one node's connections to the others.
type Network struct {
	Config
	tls     *tls.Config
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	// remotes is replaced whole, under mu, so that a tick finds its standby without a lock.
	remotes atomic.Pointer[map[uint64]*remote]
	mu      sync.Mutex
}

var (
	dropUnreadable = telemetry.NewDropReason("peer_unreadable")
	dropRefused    = telemetry.NewDropReason("peer_refused")
	dropBacklog    = telemetry.NewDropReason("peer_backlog")
)

// New makes a network. It takes over the listener, and accepts nothing until Serve.
func New(config Config) *Network {
	n := &Network{Config: config, tls: tlsConfig(config.Keys)}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	n.remotes.Store(&map[uint64]*remote{})
	return n
}

// Serve starts to accept connections.
func (n *Network) Serve() { n.running.Go(n.accept) }

// Connect keeps a connection to a peer up. Of each pair, the node with the lower id dials.
func (n *Network) Connect(id uint64, address string) {
	if id == n.Self {
		return
	}
	r := n.remote(id)
	if r == nil {
		return
	}
	r.address.Store(&address)
	if id > n.Self {
		r.dialing.Do(func() { n.spawn(func() { r.keepDialing(address) }) })
	}
}

// Visit dials a peer once, whatever its id, unless there is a connection or a dial already.
func (n *Network) Visit(id uint64, address string) {
	if (*n.remotes.Load())[id] != nil {
		return
	}
	n.spawn(func() {
		conn, err := n.dial(n.ctx, id, address)
		if err == nil {
			n.adopt(conn)
		}
	})
}

// Flush waits until what is queued for a peer has been handed to the kernel, which delivers it even
// if this process dies. It gives up after a few milliseconds.
func (n *Network) Flush(to uint64) {
	if r := (*n.remotes.Load())[to]; r != nil {
		r.flush()
	}
}

// Send queues a message, and does not keep it. It never blocks.
func (n *Network) Send(to uint64, message *peerv1.Message) {
	if r := n.remote(to); r != nil {
		r.send(message)
	}
}

// Forget closes the connection to a peer.
func (n *Network) Forget(id uint64) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if r := (*n.remotes.Load())[id]; r != nil {
		r.cancel()
		rest := maps.Clone(*n.remotes.Load())
		delete(rest, id)
		n.remotes.Store(&rest)
	}
}

// Close ends every connection, after a brief attempt to send what is queued.
func (n *Network) Close() {
	// The listener goes first, so that a peer which loses its connection is refused another.
	_ = n.Listener.Close()
	n.mu.Lock()
	n.cancel()
	n.mu.Unlock()
	n.running.Wait()
}

func (n *Network) spawn(run func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.ctx.Err() == nil {
		n.running.Go(run)
	}
}

// remote returns nil for a new peer once the network is closed.
func (n *Network) remote(id uint64) *remote {
	if r := (*n.remotes.Load())[id]; r != nil {
		return r
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	remotes := maps.Clone(*n.remotes.Load())
	if remotes[id] == nil && n.ctx.Err() == nil {
		remotes[id] = newRemote(n, id)
		n.remotes.Store(&remotes)
	}
	return remotes[id]
}
