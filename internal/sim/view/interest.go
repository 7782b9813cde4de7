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

// The bits of a Sighting, below its index.
const (
	fringeBit    = 1 << 8
	distanceMask = fringeBit - 1
	indexShift   = 32
	// Edge is the Distance of an entity at the viewer's radius or beyond.
	Edge = distanceMask
)

// Index is the entity's place in the view.
func (s Sighting) Index() int { return int(s >> indexShift) }

// Distance is from 0 to Edge. It is 0 where it is not known.
func (s Sighting) Distance() int { return int(s & distanceMask) }

// Fringe tells that the entity is only for a viewer who has it already.
func (s Sighting) Fringe() bool { return s&fringeBit != 0 }

// Sightings appends, by rising id, all that a viewer may be sent. That fits game.MaxView.
func (v *View) Sightings(out []Sighting, viewer Viewer) []Sighting {
	if own := v.world.eyeOf(viewer.Seat); own.open {
		out = v.appendNear(out, own)
		slices.Sort(out)
	} else {
		for i := range v.Entities {
			out = append(out, Sighting(i)<<indexShift)
		}
	}
	kept, cost := out[:0], 0
	for _, s := range out {
		if e := v.Entities[s.Index()]; e.Visible(viewer.Seat, viewer.Team) {
			kept, cost = append(kept, s), cost+e.cost()
		}
	}
	if cost > game.MaxView {
		return v.nearest(kept)
	}
	return kept
}

func (w *world) eyeOf(seat game.Seat) eye {
	if w == nil || seat < game.Spectator || int(seat)+1 >= len(w.eyes) {
		return eye{}
	}
	return w.eyes[seat+1]
}

func (v *View) appendNear(out []Sighting, own eye) []Sighting {
	w := v.world
	w.once.Do(func() { w.grid.build(v.Entities, w.cellSide()) })
	for _, index := range w.grid.unplaced {
		out = append(out, Sighting(index)<<indexShift)
	}
	x, y, radius := float64(own.x), float64(own.y), float64(own.radius)
	inner, outer := radius*radius, radius*radius*keepWithin*keepWithin
	w.grid.around(x, y, radius*keepWithin, func(spots []spot) {
		for _, s := range spots {
			dx, dy := float64(s.x)-x, float64(s.y)-y
			switch squared := dx*dx + dy*dy; {
			case squared > outer:
			case squared > inner:
				out = append(out, Sighting(s.index)<<indexShift|fringeBit|Edge)
			case squared > 0:
				out = append(out, Sighting(s.index)<<indexShift|Sighting(math.Sqrt(squared/inner)*Edge))
			default:
				out = append(out, Sighting(s.index)<<indexShift)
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
		if v.Entities[s.Index()].Position == (game.Position{}) {
			return -1
		}
		return int(s & (fringeBit | distanceMask))
	}
	slices.SortStableFunc(all, func(a, b Sighting) int { return cmp.Compare(rank(a), rank(b)) })
	room := game.MaxView
	all = slices.DeleteFunc(all, func(s Sighting) bool {
		cost := v.Entities[s.Index()].cost()
		if cost > room {
			return true
		}
		room -= cost
		return false
	})
	slices.Sort(all)
	return all
}
