package view

import (
	"cmp"
	"math"
	"slices"

	"github.com/rally/rally/game"
)

// keepWithin is how far, in radii, an entity may stray before a viewer who has it loses it. Without
// that margin, one on the edge would be sent whole again and again.
const keepWithin = 1.1

type eye struct {
	x, y, radius float32
	open         bool
}

// Viewer is whom a view is for.
type Viewer struct {
	// Seat is game.Spectator for a spectator.
	Seat game.Seat
	Team int
}

// Sighting is an entity that a viewer may be sent. Sightings sort as their entities do.
type Sighting uint64

// The bits of a Sighting: the entity's id, its place in its layer, which layer that is, and how far it is.
const (
	idShift      = 32
	indexShift   = 10
	sceneryBit   = 1 << 9
	fringeBit    = 1 << 8
	distanceMask = fringeBit - 1
	// Edge is the Distance of an entity at the viewer's radius or beyond.
	Edge = distanceMask
)

// Every place in a view that fits game.MaxWorld has room in a Sighting.
const _ = uint(1<<(idShift-indexShift) - game.MaxWorld/entityOverhead)

func sightingOf(id uint32, index int) Sighting {
	return Sighting(id)<<idShift | Sighting(index)<<indexShift
}

// At is the entity that was sighted.
func (v *View) At(s Sighting) *Entity {
	if s&sceneryBit != 0 {
		v = v.scenery
	}
	return v.Entities[uint32(s)>>indexShift]
}

// Distance is from 0 to Edge. It is 0 where it is not known.
func (s Sighting) Distance() int { return int(s & distanceMask) }

// Fringe tells that the entity is only for a viewer who has it already.
func (s Sighting) Fringe() bool { return s&fringeBit != 0 }

// Sightings appends, by rising id, all that a viewer may be sent. That fits game.MaxView.
func (v *View) Sightings(out []Sighting, viewer Viewer) []Sighting {
	own := v.world.eyeOf(viewer.Seat)
	out = v.appendNear(out, own, v.world, 0)
	if v.scenery != nil {
		out = v.scenery.appendNear(out, own, v.world, sceneryBit)
	}
	if own.open || v.scenery != nil {
		out = sortByID(out)
	}
	kept, cost := out[:0], 0
	for _, s := range out {
		if e := v.At(s); e.Visible(viewer.Seat, viewer.Team) {
			kept, cost = append(kept, s), cost+e.cost()
		}
	}
	if cost > game.MaxView {
		return v.nearest(kept)
	}
	return kept
}

// sortByID is a radix sort, since comparing took a seventh of a large match's CPU. It works in the
// slice's spare capacity, and may return another array.
func sortByID(sightings []Sighting) []Sighting {
	n, used := len(sightings), Sighting(0)
	for _, s := range sightings {
		used |= s
	}
	sightings = slices.Grow(sightings, n)
	from, to := sightings, sightings[n:2*n]
	for shift := idShift; used>>shift != 0; shift += 8 {
		var starts [256]int32
		for _, s := range from {
			starts[byte(s>>shift)]++
		}
		sum := int32(0)
		for digit, count := range starts[:] {
			starts[digit], sum = sum, sum+count
		}
		for _, s := range from {
			next := &starts[byte(s>>shift)]
			to[*next] = s
			*next++
		}
		from, to = to, from
	}
	copy(sightings, from)
	return sightings
}

func (w *world) eyeOf(seat game.Seat) eye {
	if w == nil || seat < game.Spectator || int(seat)+1 >= len(w.eyes) {
		return eye{}
	}
	return w.eyes[seat+1]
}

// appendNear does one layer, whose grid is laid out for the eyes of the first view that needs it.
func (v *View) appendNear(out []Sighting, own eye, eyes *world, layer Sighting) []Sighting {
	w := v.world
	if w == nil || !own.open {
		for i, e := range v.Entities {
			out = append(out, sightingOf(e.ID, i)|layer)
		}
		return out
	}
	w.once.Do(func() { w.grid.build(v.Entities, eyes.cellSide()) })
	for _, sighting := range w.grid.unplaced {
		out = append(out, sighting|layer)
	}
	x, y, radius := float64(own.x), float64(own.y), float64(own.radius)
	inner, outer := radius*radius, radius*radius*keepWithin*keepWithin
	w.grid.around(x, y, radius*keepWithin, func(spots []spot) {
		for _, s := range spots {
			dx, dy := float64(s.x)-x, float64(s.y)-y
			switch squared := dx*dx + dy*dy; {
			case squared > outer:
			case squared > inner:
				out = append(out, s.sighting|layer|fringeBit|Edge)
			case squared > 0:
				out = append(out, s.sighting|layer|Sighting(math.Sqrt(squared/inner)*Edge))
			default:
				out = append(out, s.sighting|layer)
			}
		}
	})
	return out
}

// cellSide is half the least radius, at which a viewer's cells hold little that it cannot see.
func (w *world) cellSide() float64 {
	least := float32(math.MaxFloat32)
	for _, e := range w.eyes {
		if e.open {
			least = lesser(least, e.radius)
		}
	}
	return float64(least) / 2
}

// nearest keeps what fits game.MaxView: all that has no position, and then the nearest.
func (v *View) nearest(all []Sighting) []Sighting {
	rank := func(s Sighting) int {
		if v.At(s).Position == (game.Position{}) {
			return -1
		}
		return int(s & (fringeBit | distanceMask))
	}
	slices.SortStableFunc(all, func(a, b Sighting) int { return cmp.Compare(rank(a), rank(b)) })
	room := game.MaxView
	all = slices.DeleteFunc(all, func(s Sighting) bool {
		cost := v.At(s).cost()
		if cost > room {
			return true
		}
		room -= cost
		return false
	})
	slices.Sort(all)
	return all
}
