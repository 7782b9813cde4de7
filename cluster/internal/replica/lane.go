package replica

import (
	"slices"
	"time"

	"github.com/rally/rally/cluster/internal/delta"
	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
)

// pieceSize fits the read buffer of a connection, so a piece is decoded in place.
const pieceSize = 16 << 10

// lane carries the large checkpoints for one peer, in pieces and one after another, so that the
// first of many copies is done as soon as it can be.
type lane struct {
	// transfers are in the order in which they came, at most one for a stream.
	transfers []*checkpointTransfer
	window    window
	// inFlight is the sum of sent less held.
	inFlight int
	// progressed is when the peer last took more, or owed nothing.
	progressed time.Duration
}

// checkpointTransfer takes one checkpoint to the peer of a stream. Which is decided when its turn comes,
// so a link that cannot carry them all skips some.
type checkpointTransfer struct {
	follower *follower
	// id is 0 until it begins.
	id         uint64
	checkpoint checkpoint
	// payload is the checkpoint or a delta from baseTick. It is nil until that has been worked out.
	payload  []byte
	isDelta  bool
	baseTick uint64
	// held is how much of the payload the peer has, and sent is never less.
	sent, held int
	// attempt counts the times that sent went back, which tells a new gap from word of an old one.
	attempt uint32
	// askedAt is when a piece last left, or a receipt came.
	askedAt time.Duration
}

// priority puts a frozen match first, then one that waits for a standby or an heir.
func (t *checkpointTransfer) priority() int {
	return rank(t.follower.offering(), t.follower.awaitsCheckpoint)
}

func (t *checkpointTransfer) allSent() bool { return t.payload != nil && t.sent == len(t.payload) }

func (t *checkpointTransfer) awaitsReceipt() bool { return t.sent > t.held || t.allSent() }

// next is the transfer whose turn it is, if any has more to send.
func (l *lane) next() (first *checkpointTransfer) {
	for _, t := range l.transfers {
		if !t.allSent() && (first == nil || t.priority() > first.priority()) {
			first = t
		}
	}
	return first
}

func (l *lane) add(f *follower) {
	if len(l.transfers) == 0 {
		// What was learnt of the link is old, and a full window at once would be a burst.
		l.window, l.progressed = window{}, f.owner.node.clock
	}
	f.transfer = &checkpointTransfer{follower: f}
	l.transfers = append(l.transfers, f.transfer)
}

func (l *lane) remove(t *checkpointTransfer) {
	l.move(t, 0, 0)
	l.transfers = slices.DeleteFunc(l.transfers, func(other *checkpointTransfer) bool { return other == t })
	t.follower.transfer = nil
}

func (l *lane) move(t *checkpointTransfer, sent, held int) {
	l.inFlight += sent - held - (t.sent - t.held)
	t.sent, t.held = sent, held
}

// pump sends pieces for as long as the window has room.
func (l *lane) pump(n *Node) {
	for l.hasRoom() {
		t := l.next()
		if t != nil && t.id == 0 {
			l.begin(n, t)
		}
		if t == nil || t.payload == nil {
			return
		}
		for l.hasRoom() && !t.allSent() {
			l.sendPiece(n, t, min(pieceSize, len(t.payload)-t.sent))
		}
	}
}

func (l *lane) hasRoom() bool { return l.inFlight+pieceSize <= l.window.size() }

func (l *lane) begin(n *Node, t *checkpointTransfer) {
	f := t.follower
	t.id, t.checkpoint = n.newStream(), f.owner.ledger.beginTransfer(&f.stream)
	base, target := f.base, t.checkpoint.bytes
	if base.bytes == nil || !f.deltas.worthTrying() {
		t.payload = target
		return
	}
	var changes []byte
	n.env.Offload(func() { changes = delta.Encode(base.bytes, target) }, func() {
		f.deltas.tried(changes != nil)
		t.payload = target
		if changes != nil {
			t.payload, t.isDelta, t.baseTick = changes, true, base.tick
		}
		l.pump(n)
	})
}

func (l *lane) sendPiece(n *Node, t *checkpointTransfer, size int) {
	n.env.Send(t.follower.to, &peerv1.Message{
		Kind: peerv1.Kind_KIND_PIECE, Stream: t.follower.id, Tick: t.checkpoint.tick, Data: t.payload[t.sent : t.sent+size],
		// Only a routine checkpoint that takes one piece can wait for the tick's batch.
		Urgent: t.priority() > 0 || len(t.payload) > pieceSize,
		Piece: &peerv1.Piece{
			Transfer: t.id, Attempt: t.attempt, SentMicros: n.env.Uptime().Microseconds(),
			Offset: uint64(t.sent), PayloadSize: uint64(len(t.payload)), CheckpointSize: uint64(len(t.checkpoint.bytes)),
			Delta: t.isDelta, BaseTick: t.baseTick,
		},
	})
	l.move(t, t.sent+size, t.held)
	t.askedAt = n.clock
}

// receive takes a receipt for a transfer that is not over.
func (l *lane) receive(n *Node, t *checkpointTransfer, receipt *peerv1.Receipt) {
	t.askedAt = n.clock
	if receipt.GetAttempt() != t.attempt || receipt.GetHeld() > uint64(len(t.payload)) {
		return
	}
	held := int(receipt.GetHeld())
	if held > t.held || held == len(t.payload) {
		l.progressed = n.clock
	}
	switch {
	case receipt.GetState() == peerv1.TransferState_TRANSFER_STATE_GAP:
		t.attempt++
		l.move(t, held, held)
	case held > t.held:
		l.window.acknowledged(held-t.held, l.inFlight, n.env.Uptime()-time.Duration(receipt.GetSentMicros())*time.Microsecond)
		l.move(t, max(t.sent, held), held)
	}
}

// tick asks after receipts that are overdue, with empty pieces. Order is kept, so the answer tells
// what was lost, and nothing is sent twice into a link that is only slow.
func (l *lane) tick(n *Node) {
	if !slices.ContainsFunc(l.transfers, (*checkpointTransfer).awaitsReceipt) {
		l.progressed = n.clock
	}
	for _, t := range l.transfers {
		if t.awaitsReceipt() && n.clock-t.askedAt >= retryAfter {
			l.sendPiece(n, t, 0)
		}
	}
	l.pump(n)
}
