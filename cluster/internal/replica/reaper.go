package replica

import (
	"slices"
	"time"

	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// SweepEvery is how often Node.Sweep should be called.
const SweepEvery = time.Second

// reaper remembers what the last sweep found.
type reaper struct {
	// absent is how long each node that a record names has neither had a lease nor answered. Sweeps
	// stop with this node and with etcd, so neither's outage counts against another node.
	absent map[NodeID]time.Duration
	// orphans are the records, by revision, that named this node although it did not have their match.
	orphans map[string]int64
	// dead tells which of the absent have surely stopped. The wanted are the others that a match which
	// may park is waiting for.
	dead   map[NodeID]bool
	wanted []Absentee
}

// Sweep gives up the matches that no node has been able to run for lostAfter. It is given at
// least the records whose owner is this node or has no lease. It does not hear how its writes fare:
// the next sweep repeats those that are still called for.
func (n *Node) Sweep(records []Record, lostAfter time.Duration) {
	if !n.storeUp {
		return
	}
	last, self := n.reaper, n.self.GetId()
	n.reaper = reaper{absent: map[NodeID]time.Duration{}, orphans: map[string]int64{}, dead: map[NodeID]bool{}}
	for _, record := range records {
		// One node does for all, or each would race for every result.
		first := !slices.ContainsFunc(n.peers.items, func(p *peer) bool {
			return p.member != nil && p.id < self && (!Parks(record.Match) || Supports(p.member, storev1.Feature_FEATURE_PARKING))
		})
		gone := func(node NodeID, address string) bool {
			if n.present(node) {
				return false
			}
			if _, asked := n.reaper.absent[node]; first && !asked && address != "" {
				// A node that lost etcd before this one started has not heard of it.
				n.env.Visit(node, address)
			}
			n.reaper.absent[node] = last.absent[node] + SweepEvery
			return n.reaper.absent[node] > lostAfter || Parks(record.Match) && n.knownDead(node, address, last)
		}
		id, owner, standby := record.GetId(), record.GetOwner(), record.GetStandby()
		ownerGone := gone(owner, record.GetOwnerAddress())
		standbyGone := standby == 0 || gone(standby, record.GetStandbyAddress())
		switch {
		case n.owners.get(id) != nil:
		case owner == self:
			// The record may just be behind, or ahead of this node.
			n.reaper.orphans[id] = record.Revision
			if last.orphans[id] == record.Revision {
				n.giveUp(record, "its node gave up creating it while etcd did not answer")
			}
		case ownerGone && (standby == self && !n.keeps(id) || first && standbyGone) && n.mayGiveUp(record, lostAfter):
			n.giveUp(record, "its owner is gone, and no standby is left to take it")
		}
	}
}

// knownDead spares a match that can go back the wait for a node whose address refuses connections, or
// has passed to another.
func (n *Node) knownDead(node NodeID, address string, last reaper) bool {
	r := &n.reaper
	if dead, asked := r.dead[node]; asked || address == "" {
		return dead
	}
	r.dead[node] = last.dead[node] || n.self.GetPeerAddress() == address ||
		slices.ContainsFunc(n.peers.items, func(p *peer) bool { return p.member.GetPeerAddress() == address })
	if !r.dead[node] {
		r.wanted = append(r.wanted, Absentee{ID: node, Address: address})
	}
	return r.dead[node]
}

// mayGiveUp keeps that haste from overtaking a node which has yet to write back a later record.
func (n *Node) mayGiveUp(record Record, lostAfter time.Duration) bool {
	return !n.recovery.predates(record) || n.rollCalled() || n.reaper.absent[record.GetOwner()] > lostAfter
}

// present includes a node that has lost only etcd.
func (n *Node) present(node NodeID) bool {
	p := n.peers.get(node)
	return node == n.self.GetId() || p != nil && (p.member != nil || !n.suspects(p))
}

// keeps reports whether this node holds a log from which it could restore a match.
func (n *Node) keeps(id string) bool {
	return slices.ContainsFunc(n.copiesOf[id], func(c *logCopy) bool { return !c.log.empty() })
}

// giveUp ends a match as lost, unless it can go back to a stored checkpoint.
func (n *Node) giveUp(record Record, detail string) {
	if Parks(record.Match) {
		next := adrift(record.Match, n.wall)
		next.Parking.Restored = n.recovery.predates(record)
		SetBack(next, n.wall)
		n.env.Write(Write{ID: record.GetId(), Revision: record.Revision, Parked: next})
		return
	}
	n.env.Write(Write{ID: record.GetId(), Revision: record.Revision, Result: &storev1.Result{
		Format: record.GetFormat(), Match: record.Match, Reason: storev1.EndReason_END_REASON_LOST, Detail: detail, EndedUnixMs: n.wall.UnixMilli(),
	}})
}

// Unreachable reports whether no node that a record names answers this one.
func (n *Node) Unreachable(record *storev1.Match) bool {
	answers := func(node NodeID) bool { return node == n.self.GetId() || n.Knows(node) && !n.Suspects(node) }
	return !answers(record.GetOwner()) && !answers(record.GetStandby())
}
