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
}

// Sweep ends, as lost, the matches that no node has been able to run for lostAfter. It is given at
// least the records whose owner is this node or has no lease. It does not hear how its writes fare:
// the next sweep repeats those that are still called for.
func (n *Node) Sweep(records []Record, lostAfter time.Duration) {
	if !n.storeUp {
		return
	}
	last, self := n.reaper, n.self.GetId()
	n.reaper = reaper{absent: map[NodeID]time.Duration{}, orphans: map[string]int64{}}
	// One node does for all, or each would race for every result.
	first := !slices.ContainsFunc(n.peers.items, func(p *peer) bool { return p.member != nil && p.id < self })
	gone := func(node NodeID, address string) bool {
		if n.present(node) {
			return false
		}
		if _, asked := n.reaper.absent[node]; first && !asked && address != "" {
			// A node that lost etcd before this one started has not heard of it.
			n.env.Visit(node, address)
		}
		n.reaper.absent[node] = last.absent[node] + SweepEvery
		return n.reaper.absent[node] > lostAfter
	}
	for _, record := range records {
		id, owner, standby := record.GetId(), record.GetOwner(), record.GetStandby()
		ownerGone := gone(owner, record.GetOwnerAddress())
		standbyGone := standby == 0 || gone(standby, record.GetStandbyAddress())
		switch {
		case n.owners.get(id) != nil:
		case owner == self:
			// The record may just be behind, or ahead of this node.
			n.reaper.orphans[id] = record.Revision
			if last.orphans[id] == record.Revision {
				n.endAsLost(record, "its node gave up creating it while etcd did not answer")
			}
		case ownerGone && (standby == self && !n.keeps(id) || first && standbyGone):
			n.endAsLost(record, "its owner is gone, and no standby is left to take it")
		}
	}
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

func (n *Node) endAsLost(record Record, detail string) {
	n.env.Write(Write{ID: record.GetId(), Revision: record.Revision, Result: &storev1.Result{
		Format: record.GetFormat(), Match: record.Match, Reason: storev1.EndReason_END_REASON_LOST, Detail: detail, EndedUnixMs: n.wall.UnixMilli(),
	}})
}

// Unreachable reports whether no node that a record names answers this one.
func (n *Node) Unreachable(record *storev1.Match) bool {
	answers := func(node NodeID) bool { return node == n.self.GetId() || n.Knows(node) && !n.Suspects(node) }
	return !answers(record.GetOwner()) && !answers(record.GetStandby())
}
