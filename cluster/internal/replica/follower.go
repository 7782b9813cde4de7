package replica

import (
	"time"

	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
)

// follower is the owner's end of a stream: to a standby, a candidate for standby, or an heir. It
// keeps the stream moving, and tells when its peer should be replaced.
type follower struct {
	stream
	owner *Owner
	peer  *peer

	opened, progressed, probed, repaired time.Duration

	// base is the large checkpoint that the peer is known to hold, if any.
	base checkpoint
	// transfer is nil unless the stream has one in the peer's lane.
	transfer     *checkpointTransfer
	deltas       deltaBackoff
	refusedUntil time.Duration
}

// follow takes on a stream as it stands.
func (o *Owner) follow(p *peer, s stream) *follower {
	n := o.node
	n.engage(p)
	p.sending++
	s.to, s.takesPieces = p.id, p.takesPieces
	f := &follower{stream: s, owner: o, peer: p, opened: n.clock, progressed: n.clock, repaired: -repairEvery}
	n.followers[s.id] = f
	o.ledger.add(&f.stream)
	return f
}

// open starts a stream to a peer that the record does not name, and cannot come to name.
func (o *Owner) open(p *peer) *follower {
	id := o.node.newStream()
	o.node.env.Send(p.id, &peerv1.Message{
		Kind: peerv1.Kind_KIND_OPEN, Stream: id, MatchId: o.record.GetId(), Epoch: o.record.GetEpoch(),
		GameVersion: o.record.GetGameVersion(),
	})
	return o.follow(p, stream{id: id})
}

// close forgets the stream. With release, the peer is told to drop its log.
func (f *follower) close(release bool) {
	if f == nil {
		return
	}
	f.owner.ledger.remove(&f.stream)
	if f.transfer != nil {
		f.peer.lane.remove(f.transfer)
	}
	if release {
		f.owner.node.send(f.peer, peerv1.Kind_KIND_RELEASE, f.id, 0, false)
	}
	f.peer.sending--
	delete(f.owner.node.followers, f.id)
}

func (f *follower) receive(m *peerv1.Message) {
	o, now := f.owner, f.owner.node.clock
	switch m.GetKind() {
	case peerv1.Kind_KIND_CONFIRM:
		f.confirm(m.GetTick())
		if f == o.standby && o.candidate == nil && o.handover == nil {
			o.commit()
			return
		}
	case peerv1.Kind_KIND_RECEIPT:
		f.receiveReceipt(m)
		return
	case peerv1.Kind_KIND_GAP:
		if now-f.repaired >= repairEvery {
			f.repaired = now
			o.ledger.repair(&f.stream)
		}
	case peerv1.Kind_KIND_MISSING:
		o.ledger.locked(func() { f.missing = true })
		if f.transfer != nil {
			f.peer.lane.remove(f.transfer)
		}
	default:
		o.answered(f, m)
	}
	o.advance()
}

func (f *follower) confirm(tick uint64) {
	if f.owner.ledger.confirm(&f.stream, tick) {
		f.progressed = f.owner.node.clock
	}
}

// probe asks after a confirmation that is overdue, in case the last message either way was lost.
func (f *follower) probe() {
	if f == nil {
		return
	}
	n, head := f.owner.node, f.owner.ledger.head()
	switch {
	case f.reached(head):
		f.progressed = n.clock
	case f.awaitsCheckpoint && f.transfer != nil:
		// To wait behind other transfers that are getting through is not to lag.
		f.progressed = max(f.progressed, f.peer.lane.progressed)
	case !f.missing && n.clock-max(f.progressed, f.probed) >= retryAfter:
		f.probed = n.clock
		n.send(f.peer, peerv1.Kind_KIND_PROBE, f.id, head, true)
	}
}

func (f *follower) failing() bool { return f.missing || f.owner.node.suspects(f.peer) || f.lagging() }

// mayReturn tells a standby that has stalled for a moment from one that is gone.
func (f *follower) mayReturn() bool {
	n := f.owner.node
	return !f.missing && !f.peer.disconnected && n.clock-min(f.progressed, f.peer.heard) < standbyHold*n.settings.Silence
}

// lagging catches a peer that answers pings but does not keep up.
func (f *follower) lagging() bool {
	n, head := f.owner.node, f.owner.ledger.head()
	return n.clock-f.progressed >= n.timeout(f.peer)*3/2 || head-min(f.needsAfter(), head) > maxLogEntries ||
		!f.awaitsCheckpoint && head-max(f.confirmed, f.target) > maxLag
}

// backOff keeps a peer that failed a stream, but is not suspected, from being chosen again at once.
func (f *follower) backOff() {
	n := f.owner.node
	if n.suspects(f.peer) {
		return
	}
	pause := retryAfter
	if f.lagging() {
		pause = lagBackoff
	}
	f.peer.backoffUntil = max(f.peer.backoffUntil, n.clock+pause)
}
