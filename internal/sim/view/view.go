// Package view holds what a game shows at one tick, encoded once for all its viewers.
package view

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/rally/rally/game"
)

// entityOverhead is what an entity counts towards game.MaxView besides its data.
const entityOverhead = 8

// Small views are cut from blocks of these lengths, so that several share an allocation.
const (
	spareViews    = 4
	spareEntities = 4
	spareData     = 512
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// View never changes once built, so connections keep it as a delta base without copying it.
type View struct {
	Tick uint64
	// Entities are sorted by ID.
	Entities []Entity
	// Hash is the sum of every entity's Term: what a viewer who holds them all computes.
	Hash uint32
	// Size is the total length of the entities' data.
	Size int
	// Restricted tells that some entity is hidden from someone.
	Restricted bool
}

// Entity is one thing in a View.
type Entity struct {
	Data []byte
	// VisibleTo is nil for everyone.
	VisibleTo *game.Audience
	ID        uint32
	// Term is the entity's part of a view hash.
	Term     uint32
	Priority game.Priority
}

// Visible reports whether the holder of a seat, or game.Spectator, may be sent the entity.
func (e *Entity) Visible(seat game.Seat, team int) bool {
	return e.VisibleTo == nil || e.VisibleTo.Includes(seat, team)
}

// Term is an entity's part of a view hash. Terms are summed, so order does not matter and a delta
// updates the hash without a pass over what it left alone.
func Term(id uint32, data []byte) uint32 { return crc32.Update(id, castagnoli, data) }

// Builder is the game.View that a game writes to. Its zero value is ready, and it can be reused.
type Builder struct {
	entities  []Entity
	data      []byte
	audiences []game.Audience
	size      int

	spareViews    []View
	spareEntities []Entity
	spareData     []byte
}

// Reset forgets what was added, as after a game that panicked halfway through its view.
func (b *Builder) Reset() {
	b.entities, b.data, b.audiences, b.size = b.entities[:0], b.data[:0], b.audiences[:0], 0
}

// Add implements game.View.
func (b *Builder) Add(e game.Entity) {
	b.size += len(e.Data) + entityOverhead
	if b.size > game.MaxView {
		return
	}
	b.data = append(b.data, e.Data...)
	// Data and VisibleTo point into scratch space until Build moves them.
	entity := Entity{ID: e.ID, Priority: e.Priority, Data: b.data[len(b.data)-len(e.Data):]}
	if e.VisibleTo != game.Everyone() {
		b.audiences = append(b.audiences, e.VisibleTo)
		entity.VisibleTo = &b.audiences[len(b.audiences)-1]
	}
	b.entities = append(b.entities, entity)
}

// Build returns what was added, and resets the builder.
func (b *Builder) Build(tick uint64) (*View, error) {
	defer b.Reset()
	if b.size > game.MaxView {
		return nil, fmt.Errorf("the view has %d bytes, over the limit of %d", b.size, game.MaxView)
	}
	v := &carve(&b.spareViews, []View{{Tick: tick, Size: len(b.data), Restricted: len(b.audiences) > 0}}, spareViews)[0]
	v.Entities = carve(&b.spareEntities, b.entities, spareEntities)
	data, audiences := carve(&b.spareData, b.data, spareData), slices.Clone(b.audiences)
	for i := range v.Entities {
		e := &v.Entities[i]
		n := len(e.Data)
		e.Data, data = data[:n:n], data[n:]
		if e.VisibleTo != nil {
			e.VisibleTo, audiences = &audiences[0], audiences[1:]
		}
		e.Term = Term(e.ID, e.Data)
		v.Hash += e.Term
	}
	slices.SortFunc(v.Entities, func(a, b Entity) int { return cmp.Compare(a.ID, b.ID) })
	for i := 1; i < len(v.Entities); i++ {
		if v.Entities[i].ID == v.Entities[i-1].ID {
			return nil, fmt.Errorf("the view has entity %d twice", v.Entities[i].ID)
		}
	}
	return v, nil
}

// carve copies items into the spare part of a block, or else into a new block.
func carve[T any](spare *[]T, items []T, block int) []T {
	n := len(items)
	if n > len(*spare) {
		*spare = make([]T, max(n, block))
	}
	copied := (*spare)[:n:n]
	copy(copied, items)
	*spare = (*spare)[n:]
	return copied
}
