package replica

import (
	"bytes"
	"time"

	"github.com/rally/rally/cluster/internal/delta"
	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
)

// assembly is the receiving end of a transfer. It stays when that is over, to answer again.
type assembly struct {
	// first describes the transfer. What later pieces say of it is not looked at.
	first *peerv1.Piece
	tick  uint64
	base  []byte
	// pieces are kept apart until all have come, so that only bytes that came take memory.
	pieces [][]byte
	held   uint64
	state  peerv1.TransferState
	// reserved is this assembly's share of its peer's assembling.
	reserved uint64
	fedAt    time.Duration
}

const (
	receiving = peerv1.TransferState_TRANSFER_STATE_RECEIVING
	stored    = peerv1.TransferState_TRANSFER_STATE_STORED
	refused   = peerv1.TransferState_TRANSFER_STATE_REFUSED
)

// joining means that the pieces are being made into a checkpoint, away from the Node.
func (a *assembly) joining() bool { return a.state == receiving && a.held == a.first.GetPayloadSize() }

func (c *logCopy) receivePiece(m *peerv1.Message) {
	piece := m.GetPiece()
	if c.assembly == nil || c.assembly.first.GetTransfer() != piece.GetTransfer() {
		c.discardAssembly()
		c.assembly = c.beginAssembly(m.GetTick(), piece)
	}
	a := c.assembly
	a.fedAt = c.node.clock
	if a.state == receiving && piece.GetOffset() == a.held && len(m.GetData()) > 0 && !a.joining() {
		c.addPiece(a, m.GetData(), m.GetUrgent())
	}
	state := a.state
	if state == receiving && piece.GetOffset() > a.held {
		state = peerv1.TransferState_TRANSFER_STATE_GAP
	}
	c.sendReceipt(piece, state, m.GetUrgent())
}

func (c *logCopy) beginAssembly(tick uint64, first *peerv1.Piece) *assembly {
	a := &assembly{first: first, tick: tick, state: refused}
	size, payload := first.GetCheckpointSize(), first.GetPayloadSize()
	switch {
	case size > maxCheckpoint || payload == 0 || payload > size || !first.GetDelta() && payload != size || c.owner.assembling+size > maxAssembling:
		c.node.overLimit++
	case first.GetDelta() && (c.log.empty() || c.log.Base != first.GetBaseTick()):
	default:
		a.base, a.state, a.reserved = c.log.Checkpoint, receiving, size
		c.owner.assembling += size
	}
	return a
}

func (c *logCopy) addPiece(a *assembly, data []byte, urgent bool) {
	size, rest := uint64(len(data)), a.first.GetPayloadSize()-a.held
	if size > rest || size < min(minPiece, rest) {
		c.node.overLimit++
		c.endAssembly(a, refused)
		return
	}
	a.pieces, a.held = append(a.pieces, data), a.held+size
	if !a.joining() {
		return
	}
	var checkpoint []byte
	c.node.env.Offload(func() { checkpoint = a.join() }, func() {
		c.endAssembly(a, refused)
		if c.dropped || c.assembly != a {
			return
		}
		if checkpoint != nil && a.tick >= c.log.Base {
			a.state = stored
			c.rebase(a.tick, checkpoint)
		}
		c.sendReceipt(a.first, a.state, urgent)
	})
}

// join returns nil for a delta that does not apply.
func (a *assembly) join() []byte {
	payload := bytes.Join(a.pieces, nil)
	if !a.first.GetDelta() {
		return payload
	}
	checkpoint, _ := delta.Apply(a.base, payload, int(a.first.GetCheckpointSize()))
	return checkpoint
}

func (c *logCopy) endAssembly(a *assembly, state peerv1.TransferState) {
	c.owner.assembling -= a.reserved
	a.base, a.pieces, a.reserved, a.state = nil, nil, 0, state
}

// discardAssembly leaves one that is joining to end by itself, since its memory is in use until then.
func (c *logCopy) discardAssembly() {
	if a := c.assembly; a != nil && !a.joining() {
		c.endAssembly(a, refused)
	}
	c.assembly = nil
}

// expireAssembly frees the pieces of a transfer that was given up without a word.
func (c *logCopy) expireAssembly() {
	if a := c.assembly; a != nil && a.state == receiving && !a.joining() && c.node.clock-a.fedAt >= abandonAfter {
		c.discardAssembly()
	}
}

func (c *logCopy) sendReceipt(to *peerv1.Piece, state peerv1.TransferState, urgent bool) {
	c.node.env.Send(c.owner.id, &peerv1.Message{
		Kind: peerv1.Kind_KIND_RECEIPT, Stream: c.stream, Tick: c.log.Head(), Urgent: urgent,
		Receipt: &peerv1.Receipt{Transfer: to.GetTransfer(), Attempt: to.GetAttempt(), SentMicros: to.GetSentMicros(), Held: c.assembly.held, State: state},
	})
}
