package replica

import (
	"slices"
	"time"

	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// A restore can take back a change of a record that some node has acted on, and a swap from the older
// record would then make a second owner. So a record from an earlier era changes only once every node
// that may know a later one has reported, which it does in its member record after writing its Memory back.
//
//   - For the owner, those are its followers, since only they can have succeeded it. It then rewrites
//     the record unchanged, which no memory outranks, before it changes or drops anything.
//   - For a standby, or an owner whose follower has died or that may have parked, they are all the nodes that it knew, but for
//     the dead: the match may have moved on from there.
//
// Matches play on meanwhile. Silence is no proof of death, so a match that needs the word of a node
// that stays silent ends as lost.

// rollCallTime is the least that a roll call takes, so that nodes which this one never knew can report.
const rollCallTime = 2 * time.Second

// recovery is a node's roll call after the last restore. Its zero value has nobody to wait for.
type recovery struct {
	// era is the first revision since the restore.
	era int64
	// earliest is when the roll call may end.
	earliest time.Duration
	// unreported are the nodes that this one knew, until they report.
	unreported table[NodeID, *Absentee]
}

// Absentee is a node that has not reported.
type Absentee struct {
	ID NodeID
	// Address is empty if the node had no lease.
	Address string
	// silent is how long it has been suspected, as counted by sweeps.
	silent time.Duration
	// missed means that it has been silent for too long.
	dead, missed bool
}

func (a *Absentee) gone() bool { return a != nil && (a.dead || a.missed) }

// Recover begins an era, after this node's Memory has been written back and before it sees any of that
// era's records. No write that it began earlier may be sent from now on.
func (n *Node) Recover(era int64) {
	former := n.recovery.unreported
	n.recovery = recovery{era: era, earliest: n.clock + rollCallTime}
	// Those that missed the last roll call may have been forgotten since.
	for _, a := range former.items {
		if n.peers.get(a.ID) == nil {
			n.recovery.unreported.add(a.ID, a)
		}
	}
	for _, p := range n.peers.items {
		n.recovery.unreported.add(p.id, &Absentee{ID: p.id, Address: p.member.GetPeerAddress()})
	}
	for _, o := range n.owners.items {
		o.outdated = o.mode == Creating
	}
}

// callRoll takes the members' reports.
func (n *Node) callRoll(members []*storev1.Member) {
	r := &n.recovery
	for _, member := range members {
		if member.GetEra() != r.era {
			continue
		}
		r.unreported.remove(member.GetId())
		for _, a := range r.unreported.items {
			// A later run of a node has its address.
			a.dead = a.dead || a.Address == member.GetPeerAddress()
		}
	}
}

// Awaited lists the nodes that have not reported, or that a match would go on without. They do not
// answer, but are not known to be dead.
func (n *Node) Awaited() (nodes []Absentee) {
	for _, a := range n.recovery.unreported.items {
		if !a.gone() && !n.answers(a.ID) {
			nodes = append(nodes, *a)
		}
	}
	nodes = append(nodes, n.reaper.wanted...)
	return nodes
}

func (n *Node) answers(id NodeID) bool { return n.Knows(id) && !n.Suspects(id) }

// Dead reports that an awaited node's host says that nothing listens at its address.
func (n *Node) Dead(id NodeID) {
	if a := n.recovery.unreported.get(id); a != nil {
		a.dead = true
	}
	if _, asked := n.reaper.absent[id]; asked {
		n.reaper.dead[id] = true
	}
}

// predates reports whether a record was last changed before the restore.
func (r *recovery) predates(record Record) bool {
	return record.Match != nil && record.origin() < r.era
}

// rollCalled reports whether etcd has all that any living node knows.
func (n *Node) rollCalled() bool {
	return n.clock >= n.recovery.earliest && !slices.ContainsFunc(n.recovery.unreported.items, func(a *Absentee) bool { return !a.dead })
}

func (r *recovery) absent(f *follower) *Absentee {
	if f == nil {
		return nil
	}
	return r.unreported.get(f.peer.id)
}

// held reports whether the owner must leave its record and its followers as they are.
func (o *Owner) held() bool {
	n, r := o.node, &o.node.recovery
	awaits := (r.absent(o.standby) != nil || r.absent(o.candidate) != nil || o.mayHaveParked()) && !n.rollCalled()
	if o.mode == Creating {
		// The record may yet be written back.
		return o.outdated && (awaits || n.clock < r.earliest)
	}
	return awaits && r.predates(o.record)
}

// held reports whether the standby must not take the match over.
func (c *logCopy) held() bool { return c.node.recovery.predates(c.record) && !c.node.rollCalled() }

// Held counts the matches that wait for other nodes to report.
func (n *Node) Held() (matches int) {
	for _, o := range n.owners.items {
		if o.held() {
			matches++
		}
	}
	for _, c := range n.copies.items {
		if c.named() && c.held() && n.suspects(c.owner) {
			matches++
		}
	}
	return matches
}

// SweepHeld is called every SweepEvery. It ends the matches that can neither commit nor be shown to
// have no other owner, once a node that could tell has been silent for lostAfter.
func (n *Node) SweepHeld(lostAfter time.Duration) {
	r := &n.recovery
	if !n.storeUp || len(r.unreported.items) == 0 {
		return
	}
	for _, a := range r.unreported.items {
		if n.answers(a.ID) {
			a.silent = 0
		} else {
			a.silent += SweepEvery
		}
		a.missed = a.silent > lostAfter
	}
	hopeless := slices.ContainsFunc(r.unreported.items, func(a *Absentee) bool { return a.missed && !a.dead })
	if !hopeless && !n.rollCalled() {
		return
	}
	const why = "etcd was restored, and a node that may have taken the match over does not answer"
	for _, o := range n.owners.values() {
		if o.mode != Creating && o.held() && (r.absent(o.standby).gone() || r.absent(o.candidate).gone() || o.mayHaveParked()) {
			n.giveUp(o.record, why)
		}
	}
	for _, c := range n.copies.values() {
		// An owner that reported, and then lost its lease and fell silent, is as gone as one that never did.
		ownerGone := r.unreported.get(c.owner.id).gone() || r.unreported.get(c.owner.id) == nil && !n.present(c.owner.id)
		switch {
		case !ownerGone || !r.predates(c.record):
		case !c.named():
			// The record that named it is lost, and the reaper would take it for a log that can be run.
			c.drop()
		case c.held():
			n.giveUp(c.record, why)
		}
	}
}
