package view

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/rally/rally/internal/sim/schema"
)

const (
	// Head is how many of an entity's first bytes are followed by a mask. Most entities have no more.
	Head = 64
	// An entity remembers this many changes, which outlasts a slow round trip. A large one remembers
	// more, since it may change all through the time that it takes to arrive.
	keptChanges      = 32
	keptLargeChanges = 256
	largeEntity      = 1024
	// maxSpans bounds the places beyond the head in which one change may differ.
	maxSpans = 128
	// joinWithin is the gap that costs less to send than to skip.
	joinWithin = 2
)

// Span is some bytes of an entity.
type Span = schema.Span

// Difference says where an entity's data may differ from what it was at any of some earlier ticks.
type Difference struct {
	// Bytes has bit n set for byte n of the head. Counters has the bit of each counter's first byte,
	// and Within those of its other bytes. A counter is a little-endian number, and counts as a whole.
	Bytes, Counters, Within uint64
	// Travel bounds how far any counter has moved, either way round.
	Travel uint32
	// Tail is beyond the head, in order, and apart.
	Tail []Span
}

// layout is where the counters are in the head of a type of entity, as in Difference.
type layout struct{ counters, within uint64 }

func layoutOf(counters []Span) (l layout) {
	for _, counter := range counters {
		if counter.Offset+counter.Size <= Head {
			l.counters |= 1 << counter.Offset
			l.within |= (1<<counter.Size - 2) << counter.Offset
		}
	}
	return l
}

// CounterSize is that of the counter which begins at an offset.
func CounterSize(within uint64, offset int) int {
	return 1 + bits.TrailingZeros64(^(within >> offset >> 1))
}

// Counter reads one.
func Counter(data []byte) (value uint32) {
	for i, b := range data {
		value |= uint32(b) << (8 * i)
	}
	return value
}

// change is how one view's data differs from the last's.
type change struct {
	tick   uint64
	bytes  uint64
	tail   *[]Span
	travel uint32
}

// past lists an entity's latest changes, oldest first. Versions share the array: each only appends
// beyond what the earlier ones see.
type past struct {
	layout
	changes []change
}

// with adds a change, and returns the tick after which all changes are known. The past may be nil.
func (p *past) with(next change, numbers layout, since uint64, size int) (*past, uint64) {
	var changes []change
	if p != nil {
		changes = p.changes
	}
	if len(changes) >= keptLargeChanges || len(changes) >= keptChanges && size < largeEntity {
		since, changes = changes[0].tick, changes[1:]
	}
	return &past{numbers, append(changes, next)}, since
}

// compare reports false if so much differs that the data might as well be sent whole.
func compare(before, after []byte, numbers layout) (found change, worthwhile bool) {
	head := min(len(after), Head)
	for i, b := range after[:head] {
		if b != before[i] {
			found.bytes |= 1 << i
		}
	}
	differing := bits.OnesCount64(found.bytes)
	if numbers.counters == 0 && len(after) <= 2*Head && differing > head*3/4 {
		return found, false
	}
	for counters := numbers.counters; counters != 0; counters &= counters - 1 {
		offset := bits.TrailingZeros64(counters)
		size := CounterSize(numbers.within, offset)
		if own := uint64(1<<size-1) << offset; found.bytes&own != 0 {
			unused := 32 - 8*size
			moved := int64(int32((Counter(after[offset:offset+size])-Counter(before[offset:offset+size]))<<unused) >> unused)
			found.bytes, found.travel = found.bytes|own, max(found.travel, uint32(max(moved, -moved)))
		}
	}
	if len(after) == head {
		return found, true
	}
	tail := compareTail(before, after)
	for _, span := range tail {
		differing += span.Size
	}
	if len(tail) > 0 {
		found.tail = &tail
	}
	return found, len(tail) <= maxSpans && differing <= len(after)*3/4
}

func compareTail(before, after []byte) (tail []Span) {
	const stride = 32
	for i := Head; i < len(after) && len(tail) <= maxSpans; i++ {
		for i+stride < len(after) && [stride]byte(after[i:]) == [stride]byte(before[i:]) {
			i += stride
		}
		if after[i] != before[i] {
			tail = appendSpan(tail, Span{Offset: i, Size: 1})
		}
	}
	return tail
}

// appendSpan takes a span that begins no earlier than the last.
func appendSpan(spans []Span, next Span) []Span {
	if n := len(spans) - 1; n >= 0 && next.Offset <= spans[n].Offset+spans[n].Size+joinWithin {
		spans[n].Size = max(spans[n].Size, next.Offset+next.Size-spans[n].Offset)
		return spans
	}
	return append(spans, next)
}

// Since tells how the data differs from what it was at a tick, and at every later one. It reports
// false if that is not known, as when the length has changed.
func (e *Entity) Since(tick uint64) (d Difference, known bool) {
	if e.past == nil || tick < e.since {
		return d, false
	}
	var travel uint64
	for _, c := range slices.Backward(e.past.changes) {
		if c.tick <= tick {
			break
		}
		d.Bytes, travel = d.Bytes|c.bytes, travel+uint64(c.travel)
		if c.tail != nil {
			d.Tail = append(d.Tail, *c.tail...)
		}
	}
	if len(d.Tail) > 1 {
		slices.SortFunc(d.Tail, func(a, b Span) int { return cmp.Compare(a.Offset, b.Offset) })
		joined := d.Tail[:0]
		for _, span := range d.Tail {
			joined = appendSpan(joined, span)
		}
		d.Tail = joined
	}
	d.Counters, d.Within, d.Travel = d.Bytes&e.past.counters, d.Bytes&e.past.within, uint32(min(travel, math.MaxUint32))
	return d, true
}
