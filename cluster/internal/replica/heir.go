package replica

import (
	"cmp"

	"github.com/rally/rally/cluster/internal/balance"
	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// chooseHeir picks the node that a drain hands a match to: the least loaded of the best placed. The
// standby comes first for as long as it stays within its share, since it has the log already.
func (o *Owner) chooseHeir() *peer {
	n, match := o.node, o.record.Match
	versions := map[uint32]int{}
	for _, p := range n.peers.items {
		if n.available(p) {
			versions[Hosted(p.member, match.GetGame()).GetVersion()]++
		}
	}
	var lightest, standby *peer
	var best, least, total, heirs int
	for _, p := range n.peers.items {
		if !o.mayInherit(p) {
			continue
		}
		atHome := p.member.GetRegion() == cmp.Or(match.GetRegion(), n.self.GetRegion())
		findsStandby := versions[Hosted(p.member, match.GetGame()).GetVersion()] > 1
		placed, load := rank(atHome, n.hasRoom(p), !p.member.GetOverloaded(), findsStandby), n.census.Usage(p.id).Load
		switch {
		case placed < best:
			continue
		case placed > best || lightest == nil:
			best, lightest, least, standby, total, heirs = placed, p, load, nil, 0, 0
		case load < least:
			lightest, least = p, load
		}
		total, heirs = total+load, heirs+1
		if o.standby != nil && o.standby.peer == p {
			standby = p
		}
	}
	if standby != nil {
		share := (total + n.census.Usage(n.self.GetId()).Load) / heirs
		if load := n.census.Usage(standby.id).Load; load == least || load+n.census.WeightOf(match) <= share {
			return standby
		}
	}
	return lightest
}

func (o *Owner) mayInherit(p *peer) bool {
	game, version := Hosted(p.member, o.record.GetGame()), o.record.GetGameVersion()
	return o.node.available(p) && !o.declined[p.id] && game.GetVersion() >= version && game.GetOldestSave() <= version &&
		SupportsAll(p.member, o.record.GetNeeds()) &&
		(o.standby == nil || o.standby.peer != p || !o.standby.failing())
}

// hasRoom is this node's estimate. The peer has the last word, in admits.
func (n *Node) hasRoom(p *peer) bool {
	return n.clock >= p.closedUntil && belowLimit(p.member, n.census.Usage(p.id).Matches)
}

func belowLimit(member *storev1.Member, matches int) bool {
	return member.GetMaxMatches() == 0 || matches < int(member.GetMaxMatches())
}

// Taken is what this node owns or has agreed to inherit.
func (n *Node) Taken() (taken balance.Usage) {
	for _, o := range n.owners.items {
		taken = taken.Plus(balance.Usage{Matches: 1, Load: n.census.WeightOf(o.record.Match)})
	}
	for _, c := range n.copies.items {
		if c.offered {
			taken = taken.Plus(balance.Usage{Matches: 1, Load: n.census.WeightOf(c.record.Match)})
		}
	}
	return taken
}

// admits reports whether this node meets the terms of an offer. Only it can tell, since the nodes
// that send it matches do not see each other's.
func (c *logCopy) admits(terms *peerv1.Terms) bool {
	n := c.node
	if !terms.GetOnlyWithRoom() {
		return true
	}
	taken, maxLoad := n.Taken(), int(terms.GetMaxLoad())
	return !n.draining && belowLimit(n.self, taken.Matches) && (maxLoad == 0 || taken.Load+n.census.WeightOf(c.record.Match) <= maxLoad)
}
