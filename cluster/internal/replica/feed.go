package replica

import (
	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
)

// maxDeltaPause bounds the checkpoints that go whole, untried, after deltas have failed.
const maxDeltaPause = 8

// deltaBackoff spares a save that changes wholly the cost of finding that out each time.
type deltaBackoff struct{ pause, left int }

func (b *deltaBackoff) worthTrying() bool {
	if b.left == 0 {
		return true
	}
	b.left--
	return false
}

// tried pauses from the second failure in a row, since one may be only a new round.
func (b *deltaBackoff) tried(found bool) {
	if found {
		*b = deltaBackoff{}
	} else {
		b.left, b.pause = b.pause, min(2*b.pause+1, maxDeltaPause)
	}
}

// feed gives the peer's lane a transfer, if the stream lacks a checkpoint that the ledger does not
// send by itself.
func (f *follower) feed() {
	if f == nil || !f.takesPieces || f.missing {
		return
	}
	n, lane := f.owner.node, &f.peer.lane
	latest := f.owner.ledger.latest()
	if !latest.large() {
		f.base = checkpoint{}
	}
	stale := latest.large() && !f.holds(latest.tick)
	if f.transfer == nil && (f.awaitsCheckpoint || stale) && n.clock >= f.refusedUntil {
		lane.add(f)
		lane.pump(n)
	}
}

func (f *follower) holds(tick uint64) bool { return f.base.bytes != nil && f.base.tick == tick }

// receiveReceipt ends the transfer, or moves it on.
func (f *follower) receiveReceipt(m *peerv1.Message) {
	n, lane, t, receipt := f.owner.node, &f.peer.lane, f.transfer, m.GetReceipt()
	if t == nil || t.payload == nil || t.id != receipt.GetTransfer() {
		return
	}
	switch receipt.GetState() {
	case peerv1.TransferState_TRANSFER_STATE_STORED:
		lane.remove(t)
		f.base, lane.progressed = t.checkpoint, n.clock
		f.confirm(m.GetTick())
		f.owner.advance()
	case peerv1.TransferState_TRANSFER_STATE_REFUSED:
		lane.remove(t)
		f.base = checkpoint{}
		if !t.isDelta {
			f.refusedUntil = n.clock + repairEvery
		}
		f.owner.advance()
	default:
		lane.receive(n, t, receipt)
	}
	lane.pump(n)
}
