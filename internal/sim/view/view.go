// Package view holds what a game shows at one tick. It finds what has changed once, for all viewers,
// and which entities are near each of them.
package view

import (
	"hash/crc32"
	"sync"

	"github.com/rally/rally/game"
)

// entityOverhead is what an entity counts towards the limits besides its data.
const entityOverhead = 8

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// View never changes once built, so any goroutine may read it.
type View struct {
	Tick uint64
	// Entities are sorted by ID, and leave out the scenery. One that is as it was in the last view is
	// the same pointer.
	Entities []*Entity
	// scenery may be nil. Views share it while it stays the same, and with it its grid.
	scenery *View
	// world is nil unless some entity has a position.
	world *world
}

// Len counts the entities and the scenery.
func (v *View) Len() int {
	if v.scenery == nil {
		return len(v.Entities)
	}
	return len(v.Entities) + len(v.scenery.Entities)
}

// All yields the entities, and then the scenery.
func (v *View) All(yield func(*Entity) bool) {
	for layer := v; layer != nil; layer = layer.scenery {
		for _, e := range layer.Entities {
			if !yield(e) {
				return
			}
		}
	}
}

// world is the part of a view that tells who is near what.
type world struct {
	eyes []eye
	// grid is built by the first viewer to need it, which is not on the match's tick.
	once sync.Once
	grid grid
}

// Entity is one thing in a View. It never changes.
type Entity struct {
	Data []byte
	// VisibleTo is nil for everyone.
	VisibleTo *game.Audience
	ID        uint32
	// Term is the entity's part of a view hash.
	Term     uint32
	Position game.Position
	Priority game.Priority

	// past is nil unless the data has changed in place. Such changes are known after the tick since.
	past  *past
	since uint64
}

// Visible reports whether the holder of a seat, or game.Spectator, may be sent the entity.
func (e *Entity) Visible(seat game.Seat, team int) bool {
	return e.VisibleTo == nil || e.VisibleTo.Includes(seat, team)
}

func (e *Entity) cost() int { return len(e.Data) + entityOverhead }

// Term is an entity's part of a view hash. Terms are summed, so order does not matter and a delta
// updates the hash without a pass over what it left alone.
func Term(id uint32, data []byte) uint32 { return crc32.Update(id, castagnoli, data) }
