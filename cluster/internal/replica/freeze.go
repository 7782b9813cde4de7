package replica

// maxFrozenBytes bounds the large checkpoints of the matches that are frozen at once, unless there is
// only one. Each must be saved, sent and loaded, and a match should wait for its turn while it plays.
const maxFrozenBytes = 2 << 20

// mayFreeze reports whether an heir that has caught up lacks only what changed of late, and could be
// sent that at once.
func (o *Owner) mayFreeze() bool {
	n, heir, latest := o.node, o.handover.heir, o.ledger.latest()
	if !latest.large() {
		return true
	}
	underWay := heir.transfer != nil && heir.transfer.id != 0
	if heir.takesPieces && (heir.base.bytes == nil || underWay) {
		return false
	}
	return n.frozenBytes == 0 || n.frozenBytes+len(latest.bytes) <= maxFrozenBytes
}

func (o *Owner) freeze() {
	n, h := o.node, o.handover
	if latest := o.ledger.latest(); latest.large() {
		h.weight = len(latest.bytes)
	}
	n.frozenBytes += h.weight
	h.stage, h.frozenAt = freezing, n.clock
	o.setMode(Frozen)
}

// unweigh makes room for the next match to freeze, and reports whether it made any.
func (o *Owner) unweigh() bool {
	weight := o.handover.weight
	o.node.frozenBytes, o.handover.weight = o.node.frozenBytes-weight, 0
	return weight > 0
}

// freezeNext spares the matches that wait to freeze the wait for a Tick.
func (n *Node) freezeNext() {
	for _, o := range n.owners.values() {
		if o.handover != nil && o.handover.stage < freezing {
			o.advance()
		}
	}
}

// offering means that the match is frozen until this stream's peer has its last checkpoint.
func (f *follower) offering() bool {
	h := f.owner.handover
	return h != nil && h.heir == f && h.stage == delivering
}

// deliver makes the offer once the heir has the checkpoint. For as long as that is getting
// through, the heir is not the one who is slow to answer.
func (o *Owner) deliver() {
	n, h, last := o.node, o.handover, o.ledger.latest()
	switch heir := h.heir; {
	case heir.holds(last.tick):
		h.frozenAt = n.clock
		o.sendOffer(last.tick, nil)
	case n.clock < heir.refusedUntil:
		h.stage = declined
	case heir.transfer != nil:
		h.frozenAt = max(h.frozenAt, heir.peer.lane.progressed)
	}
}
