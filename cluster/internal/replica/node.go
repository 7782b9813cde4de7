package replica

import (
	"slices"
	"time"

	"github.com/rally/rally/cluster/internal/balance"
	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// Node is one node's share of ownership and replication, for all its matches.
type Node struct {
	self     *storev1.Member
	settings Settings
	env      Env

	wall time.Time
	// clock leaves out this node's own stalls, so that they never count against a peer.
	clock    time.Duration
	storeUp  bool
	draining bool
	// members counts the nodes that hold a lease.
	members int

	peers  table[NodeID, *peer]
	owners table[string, *Owner]
	// followers are the streams that this node sends, and copies those that it receives.
	followers  map[uint64]*follower
	copies     table[copyKey, *logCopy]
	copiesOf   map[string][]*logCopy
	lastStream uint64
	handovers  int
	// frozenBytes sums the weights of the handovers.
	frozenBytes int
	overLimit   int
	// restoring counts the owners in that mode.
	restoring int
	reaper    reaper
	recovery  recovery
	scratch   peerv1.Message

	dormancy     dormancy
	nextActivity time.Duration
	census       balance.Census
	waves        waves
	rebalancer   rebalancer
}

// New returns a node that has no matches and knows no peers.
func New(self *storev1.Member, settings Settings, env Env, now time.Time) *Node {
	return &Node{
		self: self, settings: settings, env: env, wall: now,
		followers: map[uint64]*follower{}, copiesOf: map[string][]*logCopy{},
	}
}

// SetStoreUp says whether etcd seems to answer. While it does not, no change is begun that could
// leave a healthy match waiting on its outcome.
func (n *Node) SetStoreUp(up bool) { n.storeUp = up }

// Tick lets time pass.
func (n *Node) Tick(now time.Time) {
	longest := 2 * TickEvery
	if n.Dormant() {
		longest += DormantTickEvery
	}
	n.clock += max(0, min(now.Sub(n.wall), longest))
	n.wall = now
	for _, p := range n.peers.values() {
		p.silent = n.timedOut(p)
		n.ping(p)
		p.lane.tick(n)
	}
	n.sampleActivity()
	n.nextWave()
	n.rebalance()
	n.advanceBusy()
}

func (n *Node) advanceAll() {
	for _, o := range n.owners.values() {
		o.advance()
	}
	n.advanceCopies()
}

func (n *Node) advanceCopies() {
	for _, c := range n.copies.values() {
		c.advance()
	}
	n.startRestored()
}

// Receive takes a peer's message and keeps its data. It reports false for a kind that is not about
// replication, which still shows that the peer is alive.
func (n *Node) Receive(from NodeID, m *peerv1.Message) bool {
	p := n.peer(from)
	p.heard, p.spoke, p.disconnected, p.silent = n.clock, true, false, false
	switch m.GetKind() {
	case peerv1.Kind_KIND_HELLO, peerv1.Kind_KIND_PONG:
	case peerv1.Kind_KIND_PING:
		n.send(p, peerv1.Kind_KIND_PONG, 0, 0, true)
	case peerv1.Kind_KIND_OPEN:
		n.open(p, m)
	case peerv1.Kind_KIND_CHECKPOINT, peerv1.Kind_KIND_PIECE, peerv1.Kind_KIND_ENTRY, peerv1.Kind_KIND_PROBE, peerv1.Kind_KIND_OFFER, peerv1.Kind_KIND_RELEASE:
		if c := n.copies.get(copyKey{from, m.GetStream()}); c != nil {
			n.engage(p)
			c.receive(m)
		} else if m.GetKind() != peerv1.Kind_KIND_RELEASE {
			n.send(p, peerv1.Kind_KIND_MISSING, m.GetStream(), 0, true)
		}
	case peerv1.Kind_KIND_CONFIRM, peerv1.Kind_KIND_RECEIPT, peerv1.Kind_KIND_GAP, peerv1.Kind_KIND_MISSING, peerv1.Kind_KIND_ACCEPT, peerv1.Kind_KIND_DECLINE:
		if f := n.followers[m.GetStream()]; f != nil && f.peer == p {
			n.engage(p)
			f.receive(m)
		}
	default:
		return false
	}
	return true
}

// Observe takes a match's record, or its absence, from any source and in any order.
func (n *Node) Observe(id string, record Record) {
	if o := n.owners.get(id); o != nil {
		o.observe(record)
	}
	for _, c := range slices.Clone(n.copiesOf[id]) {
		c.observe(record)
	}
	n.startRestored()
}

// Written takes the record as a transaction left it, whether that won or lost.
func (n *Node) Written(write Write, current Record) {
	if o := n.owners.get(write.ID); o != nil && o.mode == Creating && current.Match == nil && o.write.is(write) {
		o.stop(Record{})
	}
	n.Observe(write.ID, current)
}

// WriteFailed says that a transaction's outcome is unknown.
func (n *Node) WriteFailed(write Write) {
	if o := n.owners.get(write.ID); o != nil {
		o.write.failed(write, n.clock)
	}
	for _, c := range n.copiesOf[write.ID] {
		c.takeover.failed(write, n.clock)
	}
}

// Counts are a node's duties.
type Counts struct {
	Unprotected int
	// Standbys counts the matches whose record names this node, or may be about to.
	Standbys int
	// Transfers counts the large checkpoints that are on their way to peers, or wait their turn.
	Transfers int
	// CheckpointBytes sums the last checkpoints of the matches that this node owns.
	CheckpointBytes int
}

// TakeOverLimit counts the peers' messages that were refused as over a limit, since the last call.
func (n *Node) TakeOverLimit() int {
	count := n.overLimit
	n.overLimit = 0
	return count
}

// Counts adds up the node's duties.
func (n *Node) Counts() Counts {
	var counts Counts
	for _, o := range n.owners.values() {
		if o.mode != Creating && o.standby == nil {
			counts.Unprotected++
		}
		counts.CheckpointBytes += o.ledger.CheckpointSize()
	}
	for _, p := range n.peers.items {
		counts.Transfers += len(p.lane.transfers)
	}
	for _, c := range n.copies.values() {
		if c.named() || c.offered {
			counts.Standbys++
		}
	}
	return counts
}

func (n *Node) newStream() uint64 {
	n.lastStream++
	return n.lastStream
}

func (n *Node) send(to *peer, kind peerv1.Kind, stream, tick uint64, urgent bool) {
	m := &n.scratch
	m.Kind, m.Stream, m.Tick, m.Urgent = kind, stream, tick, urgent
	n.env.Send(to.id, m)
}
