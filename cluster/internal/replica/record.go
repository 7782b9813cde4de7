package replica

import (
	"google.golang.org/protobuf/proto"

	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// plan starts the next change of the record, if one is called for. No write is under way.
func (o *Owner) plan() {
	n := o.node
	if o.planHandover() {
		return
	}
	if c := o.candidate; c != nil && (c.failing() || !n.available(c.peer) || o.unfit(c)) {
		if c.failing() {
			c.backOff()
		}
		o.dropCandidate()
	}
	failing := o.standby != nil && o.standby.failing()
	leaving := o.standby != nil && (o.standby.peer.member.GetDraining() || o.unfit(o.standby))
	leaseless := o.standby != nil && o.standby.peer.member == nil
	if o.candidate == nil && (o.standby == nil || failing || leaving || leaseless) && (n.storeUp || failing) {
		var current *peer
		if o.standby != nil {
			current = o.standby.peer
		}
		if p := n.chooseStandby(o.record.Match, current); p != nil {
			o.candidate = o.open(p)
		}
	}
	c := o.candidate
	overdue := c == nil || n.clock-c.opened >= n.settings.standbyWait()
	switch {
	case c != nil && o.ledger.hasAllCommitted(&c.stream):
		o.name(c.peer.member)
	case overdue && (failing && !o.standby.mayReturn() || o.mode == Creating), leaving && c == nil && n.storeUp:
		if failing {
			o.standby.backOff()
		}
		o.name(nil)
	case n.storeUp && len(o.reports) > 0:
		o.storeReport()
	case o.result != nil || o.mode == Creating:
	case n.storeUp && o.recordIsStale():
		o.swap(o.draft())
	case overdue && failing && n.clock-o.wroteAt >= n.settings.Silence:
		// A write that changes nothing still tells whether the match is this node's, and etcd answers.
		o.swap(o.draft())
	}
}

func (o *Owner) recordIsStale() bool {
	return o.summary != nil && o.node.clock >= o.summaryDue || o.leaking != o.record.GetSuspicion().GetLeaking() || o.acquitted() ||
		len(o.unrecordedNeeds()) > 0 || o.activity.asleep != o.record.GetAsleep() || o.proven()
}

// transfer changes a record to begin the next epoch, unprotected and under no suspicion.
func transfer(next *storev1.Match, to *storev1.Member) {
	next.Epoch++
	next.Owner, next.OwnerName, next.OwnerAddress = to.GetId(), to.GetName(), to.GetPeerAddress()
	next.Suspicion, next.CrashesUnixMs = nil, nil
	setStandby(next, nil)
}

func (o *Owner) dropCandidate() {
	o.candidate.close(true)
	o.candidate = nil
}

// draft copies the record, with the latest that the owner has to say.
func (o *Owner) draft() *storev1.Match {
	next := proto.CloneOf(o.record.Match)
	if o.summary != nil {
		next.Summary = o.summary
	}
	next.Needs = append(next.Needs, o.unrecordedNeeds()...)
	next.Asleep = o.activity.asleep
	o.updateParking(next)
	o.updateSuspicion(next)
	return next
}

// name makes a member the standby, or with nil leaves the match unprotected.
func (o *Owner) name(standby *storev1.Member) {
	next := o.draft()
	setStandby(next, standby)
	o.swap(next)
}

func setStandby(next *storev1.Match, to *storev1.Member) {
	next.Standby, next.StandbyName, next.StandbyAddress = to.GetId(), to.GetName(), to.GetPeerAddress()
}

func (o *Owner) swap(next *storev1.Match) {
	o.wroteAt = o.node.clock
	o.write.start(o.node.env, Write{ID: next.GetId(), Revision: o.record.Revision, Next: next, SideWrites: o.sideWrites})
}

func (o *Owner) observe(record Record) {
	// A match that is waking may yet hear of its life before it parked.
	if record.Revision <= o.record.Revision || o.mode == Creating && record.GetEpoch() < o.record.GetEpoch() {
		return
	}
	if record.GetEpoch() != o.record.GetEpoch() || record.GetOwner() != o.node.self.GetId() {
		o.stayAsStandby(record)
		o.stop(record)
		return
	}
	if proto.Equal(record.GetSummary(), o.summary) {
		o.summary = nil
	}
	o.record, o.write, o.sideWrites = record, attempt{}, nil
	o.forgetStoredReports()
	if former := o.standby; former == nil || former.peer.id != record.GetStandby() {
		// In this order, the commit rule is never without the node that the record names.
		o.standby = o.namedFollower()
		former.close(true)
	}
	if o.standby != nil && o.standby.failing() {
		o.committedAt = o.node.clock
	}
	if o.mode == Creating {
		o.ledger.open(o.match)
		o.setMode(Running)
	}
	o.advance()
}

func (o *Owner) namedFollower() *follower {
	named := o.record.GetStandby()
	if named == 0 {
		return nil
	}
	if c := o.candidate; c != nil && c.peer.id == named {
		o.ledger.locked(func() { c.named = true })
		o.candidate = nil
		return c
	}
	// An abandoned attempt to create this match landed after all. Its standby has no log.
	return o.follow(o.node.peer(named), stream{id: o.node.newStream(), named: true, missing: true})
}

// stop takes the record that names another owner, if there is one.
func (o *Owner) stop(successor Record) {
	o.ledger.close()
	// A successor may not know yet that it has won, and needs its log. Its record will tell the others.
	release := successor.Match == nil || o.mode == Creating
	o.standby.close(release)
	o.candidate.close(release)
	o.standby, o.candidate = nil, nil
	o.endHandover()
	o.parking = nil
	o.node.owners.remove(o.record.GetId())
	o.record = successor
	o.setMode(Stopped)
}
