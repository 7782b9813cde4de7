package replica

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

const (
	// offerWait is how long a match stays frozen for an heir that does not answer.
	offerWait = 2 * time.Second
	// heirNotice is how long clients know of an heir before the match freezes. Meanwhile they open a
	// standby link to it, which over TLS takes four round trips.
	heirNotice = 400 * time.Millisecond
	// trialWriteWait is how quickly etcd must take a write for a match to be frozen without need.
	trialWriteWait = 250 * time.Millisecond
	// reportWait is how long a match waits after a node fell silent in its game's code, such as an heir over
	// an offer. If the game killed that node, its report ends the match before the next dies too.
	reportWait = 3 * time.Second
	// fullFor is how long a peer that had no room is believed, which lets the watch catch up.
	fullFor = 500 * time.Millisecond
)

// handover is a planned change of owner. The heir catches up, the match freezes, the heir accepts
// its last checkpoint, and the owner swaps the record. Until that swap the owner can take it all back.
type handover struct {
	heir        *follower
	heirVersion uint32
	terms       *peerv1.Terms
	stage       stage
	// announced means that clients are told of the heir, and have until noticeEnds to reach it.
	announced  bool
	noticeEnds time.Duration
	// triedAt is when the trial write began.
	triedAt, frozenAt time.Duration
	// weight is the size of a large checkpoint, from the freeze until the heir has accepted it.
	weight int
	// nextStream is the heir's stream back to this node.
	nextStream uint64
}

type stage uint8

const (
	catchingUp stage = iota
	// tryingStore is for rebalancing alone. A frozen match must wait for the outcome of its swap, and a
	// node is slow to notice that etcd is down or full. So a write that changes nothing goes first.
	tryingStore
	freezing
	// delivering lasts while the last checkpoint goes to the heir in pieces.
	delivering
	offered
	accepted
	declined
)

// planHandover reports whether a handover has the match in hand. No write is under way.
func (o *Owner) planHandover() bool {
	n := o.node
	if o.handover == nil && !o.beginDrain() {
		return false
	}
	h := o.handover
	if h.stage == freezing && o.result == nil && n.clock-h.frozenAt < offerWait {
		return true
	}
	if h.stage == delivering {
		o.deliver()
	}
	timedOut := h.stage >= freezing && n.clock-h.frozenAt >= offerWait
	if h.heir.failing() || timedOut {
		h.heir.backOff()
	}
	if timedOut && h.terms.GetRebalance() {
		h.heir.peer.closedUntil = n.clock + n.rebalancer.Rest
	}
	troubled := o.notWorthFreezing()
	if troubled {
		n.noteTrouble()
	}
	if timedOut || troubled || h.stage == declined || o.result != nil || h.heir.failing() || !n.available(h.heir.peer) {
		if h.stage == offered {
			o.offerAgainAt = n.clock + reportWait
		}
		o.cancelHandover()
		return false
	}
	ready := h.stage < freezing && h.heir.reached(h.heir.target) && o.mayFreeze() && (n.clock >= h.noticeEnds || n.hurried())
	switch {
	case ready && h.stage == catchingUp && h.terms.GetRebalance():
		h.stage, h.triedAt = tryingStore, n.clock
		o.swap(o.draft())
	case ready:
		o.freeze()
	case h.stage == tryingStore:
		h.stage = catchingUp
	case h.stage == accepted:
		next := o.draft()
		transfer(next, h.heir.peer.member)
		if h.heirVersion == next.GetGameVersion() {
			setStandby(next, n.self)
		}
		next.GameVersion = h.heirVersion
		o.swap(next)
	}
	return true
}

// notWorthFreezing calls off a rebalancing move that has met trouble before the players noticed it.
func (o *Owner) notWorthFreezing() bool {
	n, h := o.node, o.handover
	return h.terms.GetRebalance() && h.stage < freezing &&
		(n.troubled() || !o.Protected() || h.stage == tryingStore && n.clock-h.triedAt > trialWriteWait)
}

// beginHandover needs a running match with no write, handover or candidate under way.
func (o *Owner) beginHandover(p *peer, terms *peerv1.Terms) {
	n := o.node
	heir := o.standby
	if heir == nil || heir.peer != p {
		o.candidate = o.open(p)
		heir = o.candidate
	}
	o.handover = &handover{heir: heir, heirVersion: Hosted(p.member, o.record.GetGame()).GetVersion(), terms: terms}
	o.quiet = false
	if Supports(p.member, storev1.Feature_FEATURE_STANDBY_LINKS) && !n.hurried() {
		o.handover.announced, o.handover.noticeEnds = true, n.clock+heirNotice
	}
	n.handovers++
	n.census.Expect(o.record.GetId(), o.record.GetEpoch(), p.id)
}

func (o *Owner) cancelHandover() {
	if o.mode == Frozen {
		o.setMode(Running)
	}
	// An heir may have another version, so it must not go on to become the standby.
	o.dropCandidate()
	o.endHandover()
	o.node.census.Expect(o.record.GetId(), o.record.GetEpoch(), 0)
}

func (o *Owner) endHandover() {
	if o.handover != nil {
		o.unweigh()
		o.handover = nil
		o.node.handovers--
	}
}

// Offer answers the freeze of a turn with the checkpoint at which the match stopped. The match
// appends nothing more until its mode changes. It is watched if it has spectators.
func (o *Owner) Offer(turn int, tick uint64, last []byte, watched bool) {
	h := o.handover
	if turn != o.turn || h == nil || h.stage != freezing || !o.ledger.endIn(tick, last) {
		return
	}
	h.terms = proto.CloneOf(cmp.Or(h.terms, new(peerv1.Terms)))
	h.terms.Watched = watched
	if h.heir.takesPieces && len(last) > maxInline {
		h.stage = delivering
		o.advance()
	} else {
		o.sendOffer(tick, last)
	}
}

func (o *Owner) sendOffer(tick uint64, data []byte) {
	h := o.handover
	h.stage = offered
	o.node.env.Send(h.heir.to, &peerv1.Message{Kind: peerv1.Kind_KIND_OFFER, Stream: h.heir.id, Tick: tick, Data: data, Terms: h.terms, Urgent: true})
}

func (o *Owner) answered(f *follower, m *peerv1.Message) {
	h := o.handover
	if h == nil || h.heir != f || h.stage != offered || m.GetTick() != o.ledger.head() {
		return
	}
	if m.GetKind() == peerv1.Kind_KIND_ACCEPT {
		h.stage, h.nextStream = accepted, m.GetNextStream()
		if o.unweigh() {
			o.node.freezeNext()
		}
		return
	}
	if m.GetNoRoom() {
		h.stage, f.peer.closedUntil = declined, max(f.peer.closedUntil, o.node.clock+fullFor)
		return
	}
	if o.declined == nil {
		o.declined = map[NodeID]bool{}
	}
	h.stage, o.declined[f.peer.id] = declined, true
}

// stayAsStandby keeps the log of a match that has been handed over, as the heir's first standby.
func (o *Owner) stayAsStandby(record Record) {
	h := o.handover
	if h == nil || h.stage != accepted || record.GetEpoch() != o.record.GetEpoch()+1 || woken(record) ||
		record.GetOwner() != h.heir.peer.id || record.GetStandby() != o.node.self.GetId() {
		return
	}
	// A node that hears of its handover late may have been sent a newer log of that epoch meanwhile.
	if slices.ContainsFunc(o.node.copiesOf[record.GetId()], func(c *logCopy) bool { return c.epoch >= record.GetEpoch() }) {
		return
	}
	c := o.node.keep(h.heir.peer, h.nextStream, record.GetId(), record.GetEpoch())
	c.log, c.record, c.version = o.ledger.copyOfLog(), record, record.GetGameVersion()
}
