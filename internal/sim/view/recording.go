package view

import (
	"bytes"
	"slices"

	"github.com/rally/rally/game"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// Recorder writes down what spectators see, as changes, in far less memory than the views take. Its
// zero value is ready, and its first change is whole.
type Recorder struct {
	began      bool
	last, next []*Entity
	sightings  []Sighting
}

// Record returns how a view differs from the one that was recorded last.
func (r *Recorder) Record(v *View) *logv1.ViewChange {
	c := &logv1.ViewChange{Tick: v.Tick, Whole: !r.began}
	if own := v.world.eyeOf(game.Spectator); own.open {
		c.Eye = []float32{own.x, own.y, own.radius}
	}
	r.sightings = v.Sightings(r.sightings[:0], Viewer{Seat: game.Spectator})
	rest, seen := r.last, r.next[:0]
	for _, s := range r.sightings {
		e := v.At(s)
		for ; len(rest) > 0 && rest[0].ID < e.ID; rest = rest[1:] {
			c.Removed = append(c.Removed, rest[0].ID)
		}
		var former *Entity
		if len(rest) > 0 && rest[0].ID == e.ID {
			former, rest = rest[0], rest[1:]
		}
		if former == nil || former != e && !former.looksLike(e) {
			x, y, placed := e.Position.XY()
			c.Ids, c.Sizes, c.Data = append(c.Ids, e.ID), append(c.Sizes, uint32(len(e.Data))), append(c.Data, e.Data...)
			c.Priorities, c.Placed, c.Coordinates = append(c.Priorities, int32(e.Priority)), append(c.Placed, placed), append(c.Coordinates, x, y)
		}
		seen = append(seen, e)
	}
	for _, e := range rest {
		c.Removed = append(c.Removed, e.ID)
	}
	clear(r.last)
	r.began, r.last, r.next = true, seen, r.last
	return c
}

func (e *Entity) looksLike(other *Entity) bool {
	return e.Position == other.Position && e.Priority == other.Priority && bytes.Equal(e.Data, other.Data)
}

// ChangeBytes is the memory that a change takes.
func ChangeBytes(c *logv1.ViewChange) int {
	const header = 256
	return header + cap(c.Data) + cap(c.Placed) + 4*(cap(c.Removed)+cap(c.Ids)+cap(c.Sizes)+cap(c.Priorities)+cap(c.Coordinates))
}

// Playable reports whether a change that came from another node is well formed. It may be nil.
func Playable(c *logv1.ViewChange) bool {
	n, size := len(c.GetIds()), 0
	for _, own := range c.GetSizes() {
		size += int(own)
	}
	return len(c.GetSizes()) == n && len(c.GetPriorities()) == n && len(c.GetPlaced()) == n && len(c.GetCoordinates()) == 2*n &&
		size == len(c.GetData()) && slices.IsSorted(c.GetIds()) && (len(c.GetEye()) == 0 || len(c.GetEye()) == 3)
}

// Play builds the view that follows the last one built. It visits no data of an entity that stays as it was.
func (b *Builder) Play(c *logv1.ViewChange) (*View, error) {
	b.Begin(c.Tick)
	rest, removed, data := b.last, c.Removed, c.Data
	if c.Whole {
		rest = nil
	}
	keepBelow := func(id uint64) {
		for ; len(rest) > 0 && uint64(rest[0].ID) <= id; rest = rest[1:] {
			e := rest[0]
			for len(removed) > 0 && removed[0] < e.ID {
				removed = removed[1:]
			}
			if uint64(e.ID) < id && (len(removed) == 0 || removed[0] != e.ID) {
				b.keep(e)
			}
		}
	}
	for i, id := range c.Ids {
		keepBelow(uint64(id))
		e := game.Entity{ID: id, Data: data[:c.Sizes[i]], Priority: game.Priority(c.Priorities[i])}
		if c.Placed[i] {
			e.Position = game.At(float64(c.Coordinates[2*i]), float64(c.Coordinates[2*i+1]))
		}
		b.Add(e)
		data = data[c.Sizes[i]:]
	}
	keepBelow(1 << 32)
	if len(c.Eye) > 0 {
		b.Eye(game.Spectator, game.At(float64(c.Eye[0]), float64(c.Eye[1])), float64(c.Eye[2]))
	}
	return b.Build()
}

func (b *Builder) keep(e *Entity) {
	b.cost += e.cost()
	if e.Position == (game.Position{}) {
		b.unplaced += e.cost()
	}
	b.entities = append(b.entities, e)
}
