package replica

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
)

type copyKey struct {
	owner  NodeID
	stream uint64
}

// logCopy is the receiving end of a stream: another node's log of one epoch of one match.
//
// Fencing: only the copy that the record names can take the match, by compare-and-swap on that
// record. It confirms for as long as it does not know that it has won, and is dropped in the step
// that starts the match from its log. So the old owner commits nothing that the new one lacks. A
// stream is never opened to a node that may be named, so a dropped copy never confirms again.
type logCopy struct {
	node    *Node
	owner   *peer
	stream  uint64
	id      string
	epoch   uint64
	version uint32
	log     Log
	// entryBytes sums the log's entries.
	entryBytes int
	// assembly is the last transfer of a checkpoint, if any.
	assembly *assembly
	// record is the newest seen. It has revision 0 until there is one.
	record Record
	// takeover is the swap by which this node would become the owner.
	takeover attempt
	// mayHaveWon means that a restore took back what became of a takeover. Another node may yet write it back.
	mayHaveWon   bool
	since, fedAt time.Duration
	// stepping is the last tick that the owner said it was about to run.
	stepping uint64
	// stuckIn is the last tick that the owner said its game was slow to reach.
	stuckIn uint64
	// offered means that the log ends in a checkpoint that the owner wants to hand over.
	offered bool
	// terms are those of the last offer that was accepted.
	terms *peerv1.Terms
	// nextStream is reserved at the first offer, for the stream back to the owner.
	nextStream uint64
	lastHeard  time.Time
	// dropped is final: the copy is in no table, so its stream is answered as missing.
	dropped bool
}

func (n *Node) keep(owner *peer, stream uint64, id string, epoch uint64) *logCopy {
	n.engage(owner)
	owner.receiving++
	c := &logCopy{node: n, owner: owner, stream: stream, id: id, epoch: epoch, since: n.clock, fedAt: n.clock, lastHeard: n.wall}
	n.copies.add(copyKey{owner.id, stream}, c)
	n.copiesOf[id] = append(n.copiesOf[id], c)
	return c
}

func (n *Node) open(owner *peer, m *peerv1.Message) {
	if n.copies.get(copyKey{owner.id, m.GetStream()}) != nil {
		return
	}
	for _, c := range slices.Clone(n.copiesOf[m.GetMatchId()]) {
		if c.owner == owner && c.epoch == m.GetEpoch() {
			c.drop()
		}
	}
	if owner.receiving >= maxCopies || len(m.GetMatchId()) > maxMatchID {
		n.overLimit++
		return
	}
	c := n.keep(owner, m.GetStream(), m.GetMatchId(), m.GetEpoch())
	c.version = m.GetGameVersion()
	c.observe(n.env.Lookup(c.id))
}

func (c *logCopy) drop() {
	n := c.node
	c.dropped = true
	c.discardAssembly()
	c.owner.receiving--
	n.copies.remove(copyKey{c.owner.id, c.stream})
	n.copiesOf[c.id] = slices.DeleteFunc(n.copiesOf[c.id], func(other *logCopy) bool { return other == c })
	if len(n.copiesOf[c.id]) == 0 {
		delete(n.copiesOf, c.id)
	}
}

func (c *logCopy) receive(m *peerv1.Message) {
	c.fedAt, c.lastHeard = c.node.clock, c.node.wall
	whole := true
	switch m.GetKind() {
	case peerv1.Kind_KIND_RELEASE:
		c.drop()
		return
	case peerv1.Kind_KIND_PIECE:
		c.receivePiece(m)
		return
	case peerv1.Kind_KIND_ENTRY:
		whole = c.add(m.GetTick(), m.GetData())
		c.offered = c.offered && c.log.Head() == c.log.Base
	case peerv1.Kind_KIND_PROBE:
		whole = !c.log.empty() && c.log.Head() >= m.GetTick()
		if m.GetStepping() && whole {
			c.stepping = m.GetTick() + 1
		}
		if m.GetStuck() && whole {
			c.stuckIn = m.GetTick() + 1
		}
	default:
		if len(m.GetData()) > 0 {
			c.rebase(m.GetTick(), m.GetData())
		} else {
			whole = !c.log.empty() && c.log.Base == m.GetTick()
		}
	}
	answer := peerv1.Kind_KIND_CONFIRM
	if !whole {
		answer = peerv1.Kind_KIND_GAP
	}
	c.node.send(c.owner, answer, c.stream, c.log.Head(), m.GetUrgent())
	if m.GetKind() == peerv1.Kind_KIND_OFFER && whole {
		c.consider(m.GetTick(), m.GetTerms())
	}
}

// consider answers an offer. There is no way back once the record has changed, so the save is tried
// first if it is another version's, or if the match could as well stay where it is.
func (c *logCopy) consider(tick uint64, terms *peerv1.Terms) {
	n := c.node
	c.offered = false
	answer := func(loads bool) {
		if c.dropped || c.log.Head() != tick {
			return
		}
		if !loads || !c.admits(terms) {
			n.env.Send(c.owner.id, &peerv1.Message{Kind: peerv1.Kind_KIND_DECLINE, Stream: c.stream, Tick: tick, NoRoom: loads, Urgent: true})
			return
		}
		if c.nextStream == 0 {
			c.nextStream = n.newStream()
		}
		c.offered, c.terms = true, terms
		n.env.Send(c.owner.id, &peerv1.Message{Kind: peerv1.Kind_KIND_ACCEPT, Stream: c.stream, Tick: tick, NextStream: c.nextStream, Urgent: true})
	}
	if c.record.Match != nil && Hosted(n.self, c.record.GetGame()).GetVersion() == c.version && !terms.GetRebalance() {
		answer(true)
		return
	}
	n.env.TryLoad(c.record.Match, c.log.Checkpoint, answer)
}

func (c *logCopy) named() bool {
	return c.record.GetEpoch() == c.epoch && c.record.GetOwner() == c.owner.id && c.record.GetStandby() == c.node.self.GetId()
}

func (c *logCopy) observe(record Record) {
	if c.dropped || record.Revision <= c.record.Revision || record.Match == nil && c.record.Match == nil {
		return
	}
	former, tookOver := c.record, c.takeover.Write != nil || c.mayHaveWon
	c.record, c.takeover, c.mayHaveWon = record, attempt{}, tookOver && c.node.recovery.predates(record)
	switch {
	case record.Match != nil && (record.GetEpoch() < c.epoch || record.GetEpoch() == c.epoch && record.GetOwner() == c.owner.id):
		c.advance()
	case record.Match == nil && Parks(former.Match) && former.GetEpoch() < c.epoch:
		// This may be the parking that the copy's owner is waking the match from.
	case record.GetEpoch() == c.epoch+1 && record.GetOwner() == c.node.self.GetId() && !woken(record) && (tookOver || c.nextStream != 0):
		// A failover leaves the match unprotected at the same version, and a handover never does.
		planned := record.GetStandby() != 0 || record.GetGameVersion() != c.version
		c.inherit(Takeover{Planned: planned, Rebalanced: planned && c.terms.GetRebalance(), Watched: planned && c.terms.GetWatched(), From: former.GetOwnerName(), LastHeard: c.lastHeard})
	default:
		c.drop()
	}
}

// advance takes the match over if its owner seems to be gone. The copy goes on confirming meanwhile,
// since the swap may lose.
func (c *logCopy) advance() {
	n := c.node
	c.expireAssembly()
	switch {
	case c.dropped:
	case c.record.Match == nil && n.clock-c.fedAt >= 2*abandonAfter:
		c.drop()
	case !c.named() || c.log.empty() || !n.suspects(c.owner) || c.held() || c.awaitsReport():
	case c.takeover.Write != nil:
		c.takeover.retry(n.env, n.clock)
	default:
		c.takeover.start(n.env, c.takeoverWrite())
	}
}

func (c *logCopy) takeoverWrite() Write {
	n, next := c.node, proto.CloneOf(c.record.Match)
	write := Write{ID: c.id, Revision: c.record.Revision}
	suspicion := c.suspicion()
	if why := n.settings.verdict(suspicion); why != "" {
		write.Result = n.gameError(why)
		write.Result.Format, write.Result.Match = next.GetFormat(), next
		return write
	}
	transfer(next, n.self)
	next.Suspicion, write.Next = suspicion, next
	return write
}

// inherit turns the copy into the match, now that the record names this node as owner.
func (c *logCopy) inherit(takeover Takeover) {
	n := c.node
	if former := n.owners.get(c.id); former != nil {
		former.observe(c.record)
	}
	o := n.own(c.record)
	o.former = c.owner
	o.ledger.log, o.restUntil = c.log.clone(), n.clock+n.rebalancer.restAfter(takeover)
	if c.record.GetStandby() != 0 {
		o.standby = o.follow(c.owner, stream{id: c.nextStream, named: true, hasLog: true, confirmed: c.log.Head()})
		o.standby.base = checkpoint{c.log.Base, c.log.Checkpoint}
	}
	c.drop()
	o.mode, o.turn = Running, 1
	if o.standby == nil {
		o.mode = Restoring
		n.restoring++
	}
	o.match = n.env.Restore(o, c.log, takeover)
	o.ledger.open(o.match)
	o.advance()
}
