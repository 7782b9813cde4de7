package replica

import (
	"slices"
	"time"

	"github.com/rally/rally/cluster/internal/balance"
	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

const (
	// calmAfter is how long after the last trouble standbys are left as they are.
	calmAfter = balance.Patience * balance.RoundEvery
	// A match is left alone for newRest while its players arrive, and for movedRest after a drain or a
	// failover has brought it.
	newRest   = 5 * time.Second
	movedRest = 15 * time.Second
	// A round replaces the standbys of one match in standbyPace, and of at least two.
	standbyPace = 16
)

// rebalancer is what a node remembers between rounds.
type rebalancer struct {
	balance.Settings
	shedder               balance.Shedder
	nextRound, troubledAt time.Duration
}

// Rebalance makes the node even out its matches and their standbys from now on, if the settings say so.
func (n *Node) Rebalance(settings balance.Settings) {
	// Nodes take their rounds at different moments, so that each mostly sees the moves of the last.
	phase := time.Duration(n.self.GetId() % uint64(balance.RoundEvery))
	n.rebalancer = rebalancer{Settings: settings, shedder: balance.Shedder{Tolerance: settings.Tolerance}, nextRound: n.clock + phase}
}

// Census tells how loaded each node is. It must not be changed.
func (n *Node) Census() *balance.Census { return &n.census }

// Watched takes every match's record, or nil once it has none, in the order of etcd's watch.
func (n *Node) Watched(id string, match *storev1.Match) {
	if n.census.Set(id, match) {
		n.noteTrouble()
	}
}

func (n *Node) noteTrouble() {
	n.rebalancer.troubledAt = n.clock
	n.rebalancer.shedder.Reset()
}

// troubled reports whether the cluster has better things to do than rebalance.
func (n *Node) troubled() bool {
	return !n.storeUp || n.draining || n.restoring > 0 || slices.ContainsFunc(n.peers.items, func(p *peer) bool {
		return p.member != nil && p.member.GetRegion() == n.self.GetRegion() && !n.available(p)
	})
}

func (n *Node) rebalance() {
	r := &n.rebalancer
	if !r.Enabled {
		return
	}
	if n.troubled() {
		n.noteTrouble()
	}
	if n.clock < r.nextRound {
		return
	}
	r.nextRound += balance.RoundEvery
	// A round waits for the copies of the last, which paces large saves by what the network carries.
	if r.troubledAt == n.clock || slices.ContainsFunc(n.owners.items, func(o *Owner) bool { return o.handover != nil || o.mode == Running && o.candidate != nil }) {
		return
	}
	moves := r.shedder.Round(n.view(n.self), n.movable())
	for _, move := range moves {
		o := n.owners.get(move.ID)
		// The match rests even if the move fails, as that too may have paused it.
		o.restUntil = n.clock + r.Rest
		o.beginHandover(n.peers.get(move.To), &peerv1.Terms{Rebalance: true, OnlyWithRoom: true, MaxLoad: uint64(move.MaxLoad)})
	}
	if len(moves) == 0 && n.clock-r.troubledAt >= calmAfter {
		n.spreadStandbys()
	}
}

func (n *Node) view(member *storev1.Member) balance.Node {
	return balance.Node{ID: member.GetId(), Usage: n.census.Usage(member.GetId()), MaxMatches: int(member.GetMaxMatches()), Closed: member.GetOverloaded()}
}

// movable lists the matches with the nodes that each could go to. Those have its very version: then
// this node can stay on as its standby, and a release that is only being tried gets no running match.
func (n *Node) movable() (matches []balance.Match) {
	type release struct {
		game    string
		version uint32
	}
	pools := map[release][]*balance.Node{}
	for _, p := range n.peers.items {
		if p.member == nil || p.member.GetPinned() || p.member.GetRegion() != n.self.GetRegion() {
			continue
		}
		node := n.view(p.member)
		node.Closed = node.Closed || n.clock < p.closedUntil
		for _, game := range p.member.GetGames() {
			key := release{game.GetName(), game.GetVersion()}
			pools[key] = append(pools[key], &node)
		}
	}
	for _, o := range n.owners.items {
		matches = append(matches, balance.Match{
			ID: o.record.GetId(), Weight: n.census.WeightOf(o.record.Match), Seats: len(o.record.GetSummary().GetSeats()), SaveBytes: o.ledger.CheckpointSize(),
			Resting: n.clock < max(o.restUntil, o.since+newRest) || !o.steady() || len(o.declined) > 0 || o.underSuspicion(),
			Pool:    pools[release{o.record.GetGame(), o.record.GetGameVersion()}],
		})
	}
	return matches
}

// steady reports whether the match is protected, and nothing about it is changing.
func (o *Owner) steady() bool {
	return o.mode == Running && o.result == nil && o.write.Write == nil && o.Protected()
}

// underSuspicion keeps a match that may harm its node from visiting others, and losing its record on the way.
func (o *Owner) underSuspicion() bool {
	suspicion := o.record.GetSuspicion()
	return o.leaking || suspicion.GetLeakDeaths() > 0 || isSuspect(suspicion) && o.node.clock-o.since < o.node.settings.CrashWindow
}

// restAfter is how long a match is left alone on the node that it has come to.
func (r *rebalancer) restAfter(takeover Takeover) time.Duration {
	if takeover.Rebalanced {
		return r.Rest
	}
	return movedRest
}

// spreadStandbys replaces a few standbys that are not where chooseStandby would put them now. Otherwise
// a node that had one peer when its matches began would leave them all to that peer when it dies.
func (n *Node) spreadStandbys() {
	left := max(len(n.owners.items)/standbyPace, 2)
	for _, o := range n.owners.items {
		if left == 0 {
			return
		}
		if n.clock < o.standbyRestUntil || !o.steady() {
			continue
		}
		if p := o.betterStandby(); p != nil && !p.member.GetOverloaded() {
			o.candidate, o.standbyRestUntil, o.quiet = o.open(p), n.clock+n.rebalancer.Rest, false
			left--
		}
	}
}

func (o *Owner) betterStandby() *peer {
	current := o.standby.peer
	lighter, heavier := o.node.neighbours(o.record.Match, nil)
	if current == lighter || current == heavier && heavier.sending <= lighter.sending*3/2+1 {
		return nil
	}
	return lighter
}
