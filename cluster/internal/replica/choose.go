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

// chooseStandby picks from the peers that have the match's very version, since a log replays on no
// other. Of the best placed, it uses only this node's two neighbours in the ring of ids: so a node
// streams to few peers however large the cluster, and yet a crash does not send all its matches
// to one place.
func (n *Node) chooseStandby(match *storev1.Match, except *peer) *peer {
	var next, previous *peer
	best, self := -1, n.self.GetId()
	for _, p := range n.peers.items {
		if p == except || !n.available(p) || Hosted(p.member, match.GetGame()).GetVersion() != match.GetGameVersion() {
			continue
		}
		switch placed := n.separation(p.member); {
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
		return previous
	}
	return next
}

// separation ranks a standby's place: near enough to confirm quickly, then unlikely to fail
// together with this node.
func (n *Node) separation(member *storev1.Member) int {
	return rank(member.GetRegion() == n.self.GetRegion(), member.GetZone() != n.self.GetZone(), member.GetHost() != n.self.GetHost())
}

// chooseHeir picks the node that a drain hands a match to. The standby is first choice, since it
// has the log and the clients know its address.
func (o *Owner) chooseHeir() *peer {
	var heir *peer
	n, match, best := o.node, o.record.Match, -1
	for _, p := range n.peers.items {
		game := Hosted(p.member, match.GetGame())
		if !n.available(p) || o.declined[p.id] || game.GetVersion() < match.GetGameVersion() || game.GetOldestSave() > match.GetGameVersion() {
			continue
		}
		isStandby := o.standby != nil && o.standby.peer == p
		if isStandby && o.standby.failing() {
			continue
		}
		placed := rank(p.member.GetRegion() == n.self.GetRegion(), !p.member.GetOverloaded(), isStandby)
		if placed > best || placed == best && p.sending+p.receiving < heir.sending+heir.receiving {
			heir, best = p, placed
		}
	}
	return heir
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
