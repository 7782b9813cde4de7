package bind

import (
	"math"
	"unsafe"

	"github.com/rally/rally/internal/sim/schema"
)

// Blend moves the fields of to that are tagged lerp back towards from: a fraction of 0 gives from's,
// and 1 leaves them. An angle turns the short way. It writes into to's slices.
func (t *Type[T]) Blend(from, to *T, fraction float64) {
	t.root.blend(unsafe.Pointer(from), unsafe.Pointer(to), fraction, false)
}

func (n *node) blend(from, to unsafe.Pointer, fraction float64, lerp bool) {
	lerp = lerp || n.Lerp
	switch {
	case n.Kind == schema.Struct:
		for _, part := range n.parts {
			part.blend(unsafe.Add(from, part.offset), unsafe.Add(to, part.offset), fraction, lerp)
		}
	case n.Kind == schema.List:
		old, oldLength := n.elements(from)
		next, length := n.elements(to)
		// Elements have no identity, so those of a list that grew or shrank cannot be paired.
		for i := 0; i < length && length == oldLength; i++ {
			n.parts[0].blend(n.at(old, i), n.at(next, i), fraction, lerp)
		}
	case !lerp:
	case n.Kind == schema.Angle:
		start := n.number(from)
		storeFloat(n.kind, to, math.Remainder(start+math.Remainder(n.number(to)-start, 2*math.Pi)*fraction, 2*math.Pi))
	case n.IsNumber():
		storeFloat(n.kind, to, n.number(from)+(n.number(to)-n.number(from))*fraction)
	case n.Kind == schema.Int:
		moved := math.Round((n.number(to) - n.number(from)) * fraction)
		storeInt(n.kind, to, n.Clamp(loadInt(n.kind, from)+int64(moved)))
	}
}
