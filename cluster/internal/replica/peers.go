package replica

import (
	"time"

	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

const (
	// pingsPerSilence is how many pings go unanswered before a peer is suspected.
	pingsPerSilence = 5
	// idleFactor stretches the silence allowed to a peer that shares no match with this node, or only
	// sleeping ones, which keeps an idle cluster quiet.
	idleFactor = 6
	// overloadFactor stretches the silence allowed when either side is overloaded. Moving
	// matches off a slow node would only overload the next one.
	overloadFactor = 4
	// tickJitter keeps a Tick that comes a moment early from leaving a failover to the next.
	tickJitter = TickEvery / 5
)

// peer is what a node knows of another.
type peer struct {
	id NodeID
	// member is nil while the peer has no lease.
	member        *storev1.Member
	heard, pinged time.Duration
	// usedAt is when a stream to or from it last carried anything.
	usedAt       time.Duration
	backoffUntil time.Duration
	// closedUntil is when it may have room again, after it turned a match down or did not answer.
	closedUntil time.Duration
	// disconnected means that it refuses connections, as when its process has died.
	disconnected bool
	// silent lasts from a time-out until the peer is heard. Losing its duties makes it idle, and
	// the longer time-out must not make it seem fit for new ones.
	silent bool
	// spoke means that it has been heard at all. One that has not may have died before this node started.
	spoke bool
	// sending and receiving count the streams to and from the peer.
	sending, receiving int

	// takesPieces outlasts the peer's lease, as its streams may.
	takesPieces bool
	lane        lane
	// assembling sums the sizes of the checkpoints that the peer has under way to this node.
	assembling uint64
}

func (n *Node) peer(id NodeID) *peer {
	p := n.peers.get(id)
	if p == nil {
		p = &peer{id: id, heard: n.clock}
		n.peers.add(id, p)
	}
	return p
}

// SetMembers replaces the list of nodes that hold a lease, this one included.
func (n *Node) SetMembers(members []*storev1.Member) {
	for _, member := range members {
		if n.peers.get(member.GetId()) == nil && member.GetId() != n.self.GetId() {
			n.displaceBy(member)
		}
	}
	// More nodes may be about to come or go.
	if len(members) != n.members {
		n.members = len(members)
		n.noteTrouble()
	}
	n.census.SetMembers(members)
	for _, p := range n.peers.values() {
		p.member = nil
	}
	for _, member := range members {
		if member.GetId() == n.self.GetId() {
			n.self = member
		} else {
			p := n.peer(member.GetId())
			p.member, p.takesPieces = member, Supports(member, storev1.Feature_FEATURE_CHECKPOINT_PIECES)
		}
	}
	n.callRoll(members)
	n.dormancy.dormant = false
	n.advanceAll()
}

// displaceBy counts as dead whoever listened at a newcomer's address. A node that is restarted
// quickly enough never refuses a connection.
func (n *Node) displaceBy(newcomer *storev1.Member) {
	for _, p := range n.peers.items {
		// A restored etcd lists the earlier runs for a while.
		later := newcomer.GetStartedUnixMs() >= p.member.GetStartedUnixMs()
		if later && p.member.GetPeerAddress() != "" && p.member.GetPeerAddress() == newcomer.GetPeerAddress() {
			p.disconnected = true
		}
	}
}

// Interrupted reports that a connection to a peer ended, with whatever was on its way. That alone
// is held against nobody.
func (n *Node) Interrupted(id NodeID) {
	for _, o := range n.owners.values() {
		// The offer or its answer may be lost, and the match is frozen meanwhile.
		if h := o.handover; h != nil && h.stage == offered && h.heir.peer.id == id {
			o.cancelHandover()
		}
	}
}

// Disconnected reports that a peer refused a new connection.
func (n *Node) Disconnected(id NodeID) {
	if p := n.peers.get(id); p != nil && !p.disconnected {
		p.disconnected, n.dormancy.dormant = true, false
		n.advanceAll()
	}
}

// Knows reports whether a node is a member, or has been heard from lately.
func (n *Node) Knows(id NodeID) bool { return n.peers.get(id) != nil }

// Suspects reports whether a peer seems to be dead or out of reach.
func (n *Node) Suspects(id NodeID) bool {
	p := n.peers.get(id)
	return p != nil && n.suspects(p)
}

// Silent reports whether a peer is suspected although its process seems to be there.
func (n *Node) Silent(id NodeID) bool {
	p := n.peers.get(id)
	return p != nil && n.suspects(p) && !p.disconnected
}

// Doubts reports whether a peer is at least halfway to being suspected.
func (n *Node) Doubts(id NodeID) bool {
	p := n.peers.get(id)
	return p != nil && (n.suspects(p) || n.clock-p.heard >= n.timeout(p)/2)
}

func (n *Node) suspects(p *peer) bool { return p.disconnected || n.timedOut(p) }

func (n *Node) timedOut(p *peer) bool { return p.silent || n.clock-p.heard >= n.timeout(p)-tickJitter }

// timeout is how long a peer may be silent before it is suspected.
func (n *Node) timeout(p *peer) time.Duration {
	switch {
	case n.still(p):
		return idleFactor * n.settings.Silence
	case p.member.GetOverloaded() || n.self.GetOverloaded():
		return overloadFactor * n.settings.Silence
	default:
		return n.settings.Silence
	}
}

func (p *peer) idle() bool { return p.sending+p.receiving == 0 }

// ping keeps a quiet peer talking, and forgets one that is gone.
func (n *Node) ping(p *peer) {
	if p.member == nil && p.idle() && n.suspects(p) {
		n.peers.remove(p.id)
		n.env.Forget(p.id)
		return
	}
	if n.clock-max(p.heard, p.pinged) >= n.timeout(p)/pingsPerSilence {
		p.pinged = n.clock
		n.send(p, peerv1.Kind_KIND_PING, 0, 0, true)
	}
}
