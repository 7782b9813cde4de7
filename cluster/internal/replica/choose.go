package replica

import storev1 "github.com/rally/rally/proto/rally/store/v1"

// Hosted returns a member's version of a game, or nil.
func Hosted(member *storev1.Member, game string) *storev1.HostedGame {
	for _, hosted := range member.GetGames() {
		if hosted.GetName() == game {
			return hosted
		}
	}
	return nil
}

// available reports whether a peer can be given a new duty.
func (n *Node) available(p *peer) bool {
	return p.member != nil && !p.member.GetDraining() && !n.suspects(p) && n.clock >= p.backoffUntil
}

// chooseStandby picks the neighbour that has fewer of this node's matches, or nil.
func (n *Node) chooseStandby(match *storev1.Match, except *peer) *peer {
	lighter, _ := n.neighbours(match, except)
	return lighter
}

// neighbours picks from the peers that have the match's very version, since a log replays on no
// other. Of the best placed, it gives this node's two neighbours in the ring of ids: so a node
// streams to few peers however large the cluster, and yet a crash does not send all its matches
// to one place. They may be the same, or nil.
func (n *Node) neighbours(match *storev1.Match, except *peer) (lighter, heavier *peer) {
	var next, previous *peer
	best, self := -1, n.self.GetId()
	for _, p := range n.peers.items {
		if p == except || !n.available(p) || Hosted(p.member, match.GetGame()).GetVersion() != match.GetGameVersion() ||
			!SupportsAll(p.member, match.GetNeeds()) {
			continue
		}
		switch placed := n.fitness(p); {
		case placed > best:
			best, next, previous = placed, p, p
		case placed == best:
			if p.id-self < next.id-self {
				next = p
			}
			if self-p.id < self-previous.id {
				previous = p
			}
		}
	}
	if next != nil && previous.sending < next.sending {
		return previous, next
	}
	return next, previous
}

// fitness ranks a standby: known to be alive, then near enough to confirm quickly, then unlikely to
// fail together with this node.
func (n *Node) fitness(p *peer) int {
	member := p.member
	return rank(p.spoke, member.GetRegion() == n.self.GetRegion(), member.GetZone() != n.self.GetZone(), member.GetHost() != n.self.GetHost())
}

// rank orders by the first criterion, then by the second, and so on.
func rank(criteria ...bool) (score int) {
	for _, met := range criteria {
		score *= 2
		if met {
			score++
		}
	}
	return score
}
