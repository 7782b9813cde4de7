package snapshot

import (
	"math/bits"
	"slices"

	"github.com/rally/rally/internal/sim/view"
)

// What a record of a Delta body does. docs/protocol.md has the format.
const (
	// opRepeat stands for the last record's op, or for its shape if that was a patch.
	opRepeat = iota
	opNewShape
	opWhole
	opRemove
	opPieces
	// opShape and those above it name a shape that this body has defined.
	opShape
)

// The orders of the numbers in a Delta body, each picked for its usual size.
const (
	orderCount    = 3
	orderLength   = 4
	orderFirstGap = 6
	orderGap      = 3
	orderIndex    = 4
	// idOrderBits hold the order of the gaps between ids, which each body picks.
	idOrderBits = 5
	tagBits     = 16
	// maxShapes is how many shapes of a body can be named again.
	maxShapes = 32
	// firstWidth is what the first counters' width is given relative to.
	firstWidth = 8
)

// part is one span of a shape.
type part struct {
	view.Span
	counter bool
}

// appendParts lists the spans of a difference.
func appendParts(parts []part, d *view.Difference) []part {
	for rest := d.Bytes; rest != 0; {
		offset := bits.TrailingZeros64(rest)
		next := part{view.Span{Offset: offset}, d.Counters>>offset&1 != 0}
		if next.counter {
			next.Size = view.CounterSize(d.Within, offset)
		} else {
			next.Size = bits.TrailingZeros64(^(rest &^ d.Counters >> offset))
		}
		parts, rest = append(parts, next), rest&^(uint64(1<<next.Size-1)<<offset)
	}
	for _, span := range d.Tail {
		parts = append(parts, part{Span: span})
	}
	return parts
}

// widthOf is the bits from which a viewer can tell a counter, whichever of its recent values it has.
func widthOf(d *view.Difference) int { return min(bits.Len32(d.Travel)+1, 32) }

// valueBits is what a patch takes beside its shape.
func valueBits(d *view.Difference) int {
	plain := 8 * bits.OnesCount64(d.Bytes&^d.Counters&^d.Within)
	for _, span := range d.Tail {
		plain += 8 * span.Size
	}
	if d.Counters == 0 {
		return plain
	}
	return plain + 3 + min(bits.OnesCount64(d.Counters)*widthOf(d), 8*bits.OnesCount64(d.Counters|d.Within))
}

// shapeBits is about what it takes to define a patch's shape.
func shapeBits(d *view.Difference) int {
	spans := bits.OnesCount64(d.Bytes&^(d.Bytes<<1)|d.Counters) + 2*len(d.Tail)
	return 8 + 9*spans
}

func sameShape(a, b *view.Difference) bool {
	return a.Bytes == b.Bytes && a.Counters == b.Counters && a.Within == b.Within && slices.Equal(a.Tail, b.Tail)
}

// deltaWriter writes one Delta body.
type deltaWriter struct {
	bitWriter
	idOrder int
	// nextID is one above the last record's.
	nextID uint64
	// op is the last record's, with a new shape counted by its name.
	op     int
	width  int
	shapes []view.Difference
	parts  []part
}

// begin takes how many records will follow, and the last one's id.
func (w *deltaWriter) begin(out []byte, records int, lastID uint32) {
	clear(w.shapes)
	*w = deltaWriter{bitWriter: bitWriter{out: out}, op: opWhole, width: firstWidth, shapes: w.shapes[:0], parts: w.parts}
	// This order suits the mean gap.
	w.idOrder = max(bits.Len32(lastID/uint32(records))-2, 0)
	w.number(uint64(records-1), orderCount)
	w.write(uint64(w.idOrder), idOrderBits)
}

func (w *deltaWriter) open(id uint32, op int) {
	w.number(uint64(id)-w.nextID, w.idOrder)
	w.nextID = uint64(id) + 1
	if op == w.op {
		w.number(opRepeat, 0)
	} else {
		w.number(uint64(op), 0)
	}
	w.op = op
}

func (w *deltaWriter) remove(id uint32) { w.open(id, opRemove) }

func (w *deltaWriter) whole(e *view.Entity) {
	w.open(e.ID, opWhole)
	w.number(uint64(len(e.Data)), orderLength)
	w.aligned(e.Data)
}

func (w *deltaWriter) patch(e *view.Entity, d *view.Difference) {
	w.parts = appendParts(w.parts[:0], d)
	if known := slices.IndexFunc(w.shapes, func(shape view.Difference) bool { return sameShape(&shape, d) }); known >= 0 {
		w.open(e.ID, opShape+known)
	} else {
		w.defineShape(e.ID, d)
	}
	if d.Counters != 0 {
		step := widthOf(d) - w.width
		w.number(uint64(step<<1^step>>63), 0)
		w.width += step
	}
	for _, p := range w.parts {
		data := e.Data[p.Offset : p.Offset+p.Size]
		if p.counter {
			w.write(uint64(view.Counter(data)), min(w.width, 8*p.Size))
			continue
		}
		for _, b := range data {
			w.write(uint64(b), 8)
		}
	}
}

func (w *deltaWriter) defineShape(id uint32, d *view.Difference) {
	w.open(id, opNewShape)
	// No record is ever given this op, so a shape that cannot be named is not repeated either.
	w.op = opRepeat
	if len(w.shapes) < maxShapes {
		w.op, w.shapes = opShape+len(w.shapes), append(w.shapes, *d)
	}
	w.number(uint64(len(w.parts)-1), 0)
	end, order := 0, orderFirstGap
	for _, p := range w.parts {
		w.number(uint64(p.Offset-end), order)
		w.number(uint64(p.Size-1), 0)
		if p.Size >= 2 && p.Size <= 4 {
			w.flag(p.counter)
		}
		end, order = p.Offset+p.Size, orderGap
	}
}

// pieces writes some of a transfer's, by rising index.
func (w *deltaWriter) pieces(t *transfer) {
	data := t.entity.Data
	w.open(t.entity.ID, opPieces)
	w.write(uint64(t.tag), tagBits)
	w.number(uint64(len(data)-1), orderLength)
	w.number(uint64(len(t.chosen)-1), 0)
	next, order := 0, orderIndex
	for _, index := range t.chosen {
		w.number(uint64(index-next), order)
		next, order = index+1, 0
	}
	for _, index := range t.chosen {
		w.aligned(pieceOf(data, index))
	}
}
