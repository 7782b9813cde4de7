package snapshot

import (
	"math"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim/view"
)

// deltaReader reads one Delta body.
type deltaReader struct {
	bitReader
	merger   *merger
	arrivals *arrivals
	// op is the last record's, and shape that of the last patch.
	op     uint64
	shape  []part
	shapes [][]part
	width  int
	// patched is where a patch is applied.
	patched []byte
}

func readDelta(body []byte, m *merger, all *arrivals) error {
	r := deltaReader{bitReader: bitReader{data: body}, merger: m, arrivals: all, op: opWhole, width: firstWidth}
	// A record takes two bits at least.
	records, idOrder := r.number(orderCount, uint64(4*len(body)))+1, int(r.read(idOrderBits))
	for id := uint64(0); records > 0 && !r.failed; records, id = records-1, id+1 {
		id += r.number(idOrder, math.MaxUint32)
		if id > math.MaxUint32 || !r.record(uint32(id)) {
			return ErrMalformed
		}
	}
	if !r.done() {
		return ErrMalformed
	}
	return nil
}

func (r *deltaReader) record(id uint32) (ok bool) {
	if op := r.number(0, uint64(opShape+len(r.shapes)-1)); op != opRepeat {
		r.op = op
		switch {
		case op == opNewShape:
			r.defineShape()
		case op >= opShape:
			r.shape = r.shapes[op-opShape]
		}
	}
	if r.op == opPieces {
		data, complete := r.arrivals.readPieces(id, &r.bitReader)
		return !r.merger.replaces && (!complete || r.merger.put(id, data))
	}
	r.arrivals.forget(id)
	switch r.op {
	case opRemove:
		r.merger.remove(id)
		return true
	case opWhole:
		return r.merger.put(id, r.aligned(int(r.number(orderLength, game.MaxView))))
	default:
		return r.patch(id)
	}
}

func (r *deltaReader) defineShape() {
	r.shape = nil
	end, order := 0, orderFirstGap
	for count := r.number(0, game.MaxView) + 1; count > 0 && end <= game.MaxView && !r.failed; count-- {
		p := part{Span: view.Span{Offset: end + int(r.number(order, game.MaxView)), Size: int(r.number(0, game.MaxView)) + 1}}
		p.counter = p.Size >= 2 && p.Size <= 4 && r.read(1) == 1
		r.shape, end, order = append(r.shape, p), p.Offset+p.Size, orderGap
	}
	if len(r.shapes) < maxShapes {
		r.shapes = append(r.shapes, r.shape)
	}
}

func (r *deltaReader) patch(id uint32) (ok bool) {
	held, ok := r.merger.held(id)
	if !ok || r.failed || r.merger.replaces {
		return false
	}
	r.patched = append(r.patched[:0], held...)
	sized := false
	for _, p := range r.shape {
		if p.Offset+p.Size > len(held) {
			return false
		}
		sized = sized || p.counter
	}
	if sized {
		step := r.number(0, 64)
		r.width += int(step>>1) ^ -int(step&1)
		if r.width < 1 || r.width > 32 {
			return false
		}
	}
	for _, p := range r.shape {
		r.apply(p, r.patched[p.Offset:p.Offset+p.Size])
	}
	return r.merger.put(id, r.patched)
}

// apply gives a counter the value nearest to its old one that has the low bits which were sent.
func (r *deltaReader) apply(p part, data []byte) {
	if !p.counter {
		for i := range data {
			data[i] = byte(r.read(8))
		}
		return
	}
	width, old := min(r.width, 8*p.Size), view.Counter(data)
	unused := 32 - width
	value := old + uint32(int32((uint32(r.read(width))-old)<<unused)>>unused)
	for i := range data {
		data[i] = byte(value >> (8 * i))
	}
}
