package snapshot

import (
	"slices"

	"github.com/rally/rally/internal/sim/view"
)

const (
	// recordBits is about what a Delta record takes for its id and op.
	recordBits = 12
	// unboundedPieces is the bytes of pieces in a snapshot that has no budget.
	unboundedPieces = 64 << 10
)

// plan is what the snapshot being made does about one slot.
type plan struct {
	chosen bool
	// size is the bytes that the record would take.
	size int
	// patches tells that the record has only the difference.
	patches    bool
	difference view.Difference
	// transfer is set, and the rest is not, while the entity goes in pieces.
	transfer *transfer
}

func (p *plan) hasPieces() bool { return p.transfer != nil && len(p.transfer.chosen) > 0 }

// plan chooses every slot that is not settled, but for those that are too large for the budget. It
// returns the size of the chosen, and whether any was not.
func (e *Encoder) plan(tick uint64, budget int, work *scratch) (size int, partial bool) {
	work.plans = slices.Grow(work.plans[:0], len(e.slots))[:len(e.slots)]
	clear(work.plans)
	lastShape := new(view.Difference)
	for i := range e.slots {
		s, p := &e.slots[i], &work.plans[i]
		if len(e.transfers) > 0 {
			p.transfer = e.followTransfer(s, tick)
		}
		switch {
		case p.transfer != nil:
			partial = true
			continue
		case s.settled:
			continue
		case e.Format == Whole:
			p.size = s.record().size()
		default:
			p.size = (recordBits + p.weigh(s, lastShape) + 7) / 8
			if p.patches {
				lastShape = &p.difference
			}
		}
		if e.Format == Delta && budget > 0 && p.size > max(budget, largeRecord) {
			*p, partial = plan{transfer: e.beginTransfer(s, tick)}, true
			continue
		}
		p.chosen, size = true, size+p.size
	}
	return size, partial
}

// weigh picks the shorter of a patch and the whole entity, and returns its bits.
func (p *plan) weigh(s *slot, lastShape *view.Difference) int {
	if s.entity == nil {
		return 0
	}
	whole := 16 + 8*len(s.entity.Data)
	if s.floor != 0 {
		p.difference, p.patches = s.entity.Since(s.floor)
	}
	d := &p.difference
	p.patches = p.patches && (d.Bytes != 0 || len(d.Tail) > 0) && valueBits(d) < whole-16
	switch {
	case !p.patches:
		return whole
	case sameShape(d, lastShape):
		return valueBits(d)
	default:
		return valueBits(d) + shapeBits(d)
	}
}

// beginTransfer returns nil if the entity must wait: for a base, since each full snapshot would wipe
// the last one's pieces, or for another transfer to end.
func (e *Encoder) beginTransfer(s *slot, tick uint64) *transfer {
	if !e.Acked() || len(e.transfers) == maxTransfers {
		return nil
	}
	e.lastTag++
	t := &transfer{entity: s.entity, tick: tick, tag: e.lastTag, pieces: make([]piece, piecesIn(len(s.entity.Data)))}
	e.transfers = append(e.transfers, t)
	// Until it ends, nothing is known of what the viewer has.
	s.carried, s.sent, s.floor = 0, 0, 0
	return t
}

// followTransfer returns a slot's transfer, unless it has none or that has just ended.
func (e *Encoder) followTransfer(s *slot, tick uint64) *transfer {
	i := slices.IndexFunc(e.transfers, func(t *transfer) bool { return t.entity.ID == s.id })
	if i < 0 {
		return nil
	}
	t := e.transfers[i]
	if !t.settle(&e.history) {
		return t
	}
	e.endTransfer(s.id)
	s.floor, s.settled = t.tick, same(t.entity, s.entity)
	if s.settled {
		s.floor = tick
	}
	return nil
}

func (e *Encoder) endTransfer(id uint32) {
	e.transfers = slices.DeleteFunc(e.transfers, func(t *transfer) bool { return t.entity.ID == id })
}

// roomBesideTransfers keeps half of a budget for pieces, so that neither kind of record starves the other.
func (e *Encoder) roomBesideTransfers(budget int) int {
	if len(e.transfers) == 0 {
		return budget
	}
	return (budget + 1) / 2
}

// choosePieces fills what the other records have left of the budget, oldest transfer first.
func (e *Encoder) choosePieces(budget int, plans []plan) {
	if len(e.transfers) == 0 {
		return
	}
	room := budget
	if budget == 0 {
		room = unboundedPieces
	}
	for i := range plans {
		if plans[i].chosen {
			room -= plans[i].size
		}
	}
	room = max(room-16, pieceSize)
	for _, t := range e.transfers {
		room = t.choose(room, &e.history)
	}
}
