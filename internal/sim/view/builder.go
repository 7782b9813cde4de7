package view

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim/schema"
)

// Small things are cut from blocks of these lengths, so that several share an allocation. The blocks
// are short, since one entity that never changes keeps its whole block alive.
const (
	spareViews    = 4
	spareEntities = 4
	spareData     = 512
)

// Builder is the game.View that a game writes to. It compares each view with the last that it built.
// Its zero value is ready.
type Builder struct {
	// layouts has that of each type of entity, by its first byte. It is empty for a game of plain bytes.
	layouts []layout

	tick     uint64
	entities []*Entity
	eyes     []eye
	unsorted bool
	// cost is that of all that was added, unplaced that of those with no position, and fresh that of the new.
	cost, unplaced, fresh int

	last []*Entity
	// scenery is nil unless the game has ever had some.
	scenery *scenery
	// next is where in last the next entity is looked for first, since games keep to an order.
	next int

	spareViews    []View
	spareEntities []Entity
	sparePointers []*Entity
	spareData     []byte
}

// SetSchema tells which bytes of an entity are numbers that tend to move by a little.
func (b *Builder) SetSchema(s *schema.Schema) {
	b.layouts = nil
	if s != nil && len(s.Entities) > 0 {
		b.layouts = make([]layout, 1+len(s.Entities))
		for i, kind := range s.Entities {
			b.layouts[i+1] = layoutOf(kind.Counters())
		}
	}
}

// Begin starts the view of a tick, and forgets what was added to one that was not built. Ticks must not fall.
func (b *Builder) Begin(tick uint64) {
	clear(b.entities)
	b.tick, b.entities, b.eyes, b.unsorted = tick, b.entities[:0], nil, false
	b.cost, b.unplaced, b.fresh, b.next = 0, 0, 0, 0
	b.scenery.begin()
}

// Add implements game.View.
func (b *Builder) Add(e game.Entity) {
	cost := len(e.Data) + entityOverhead
	b.cost += cost
	if e.Position == (game.Position{}) || cost > game.MaxView {
		b.unplaced += cost
	}
	if b.cost > game.MaxWorld || b.unplaced > game.MaxView {
		return
	}
	if n := len(b.entities); n > 0 && b.entities[n-1].ID >= e.ID {
		b.unsorted = true
	}
	entity := b.former(e.ID)
	if entity == nil || !bytes.Equal(entity.Data, e.Data) || !entity.shownAs(&e) {
		entity = b.revise(entity, &e)
		b.fresh += cost
	}
	b.entities = append(b.entities, entity)
}

// Eye implements game.View.
func (b *Builder) Eye(seat game.Seat, at game.Position, radius float64) {
	x, y, placed := at.XY()
	if !placed || seat < game.Spectator || seat >= game.MaxSeats {
		return
	}
	if missing := int(seat) + 2 - len(b.eyes); missing > 0 {
		b.eyes = append(b.eyes, make([]eye, missing)...)
	}
	b.eyes[seat+1] = eye{x: x, y: y, radius: float32(max(radius, 0)), open: true}
}

func (b *Builder) former(id uint32) *Entity {
	if b.next >= len(b.last) || b.last[b.next].ID != id {
		var found bool
		b.next, found = slices.BinarySearchFunc(b.last, id, func(e *Entity, id uint32) int { return cmp.Compare(e.ID, id) })
		if !found {
			return nil
		}
	}
	b.next++
	return b.last[b.next-1]
}

func (e *Entity) shownAs(given *game.Entity) bool {
	if e.Position != given.Position || e.Priority != given.Priority {
		return false
	}
	if e.VisibleTo == nil {
		return given.VisibleTo == game.Everyone()
	}
	return given.VisibleTo == *e.VisibleTo
}

// revise makes the entity's next version. The former may be nil.
func (b *Builder) revise(former *Entity, given *game.Entity) *Entity {
	e := &carve(&b.spareEntities, []Entity{{ID: given.ID, Position: given.Position, Priority: given.Priority}}, spareEntities)[0]
	if given.VisibleTo != game.Everyone() {
		e.VisibleTo = new(given.VisibleTo)
	}
	if former != nil && bytes.Equal(former.Data, given.Data) {
		e.Data, e.Term, e.past, e.since = former.Data, former.Term, former.past, former.since
		return e
	}
	e.Data, e.since = carve(&b.spareData, given.Data, spareData), b.tick
	e.Term = Term(e.ID, e.Data)
	if former != nil && len(former.Data) == len(e.Data) {
		b.follow(former, e)
	}
	return e
}

// follow notes how an entity's data has changed, if that is worth knowing.
func (b *Builder) follow(former, e *Entity) {
	var numbers layout
	if len(b.layouts) > 0 {
		if e.Data[0] != former.Data[0] {
			return
		}
		// A game may add bytes of its own that only look typed.
		if kind := int(e.Data[0]); kind < len(b.layouts) && b.layouts[kind].within>>len(e.Data) == 0 {
			numbers = b.layouts[kind]
		}
	}
	if found, ok := compare(former.Data, e.Data, numbers); ok {
		found.tick = b.tick
		e.past, e.since = former.past.with(found, numbers, former.since, len(e.Data))
	}
}

// Build returns what was added since Begin.
func (b *Builder) Build() (*View, error) {
	backdrop, err := b.scenery.shown()
	cost, unplaced := b.cost, b.unplaced
	if backdrop != nil {
		cost, unplaced = cost+b.scenery.builder.cost, unplaced+b.scenery.builder.unplaced
	}
	switch {
	case err != nil:
		return nil, err
	case unplaced > game.MaxView:
		return nil, fmt.Errorf("the view has %d bytes, over the limit of %d", unplaced, game.MaxView)
	case cost > game.MaxWorld:
		return nil, fmt.Errorf("the view has %d bytes, over the limit of %d for entities with a position", cost, game.MaxWorld)
	}
	if b.unsorted {
		slices.SortFunc(b.entities, func(a, b *Entity) int { return cmp.Compare(a.ID, b.ID) })
		for i := 1; i < len(b.entities); i++ {
			if b.entities[i].ID == b.entities[i-1].ID {
				return nil, errTwice(b.entities[i].ID)
			}
		}
	}
	if backdrop != nil {
		if id, found := sharedID(b.entities, backdrop.Entities); found {
			return nil, errTwice(id)
		}
	}
	if b.fresh > 0 || len(b.entities) != len(b.last) {
		b.last = carve(&b.sparePointers, b.entities, spareEntities)
	}
	v := &carve(&b.spareViews, []View{{Tick: b.tick, Entities: b.last, scenery: backdrop}}, spareViews)[0]
	if cost > unplaced {
		v.world = &world{eyes: b.eyes}
	}
	return v, nil
}

func errTwice(id uint32) error { return fmt.Errorf("the view has entity %d twice", id) }

// carve copies items into the spare part of a block, or else into a new block.
func carve[T any](spare *[]T, items []T, block int) []T {
	n := len(items)
	if n > block/2 {
		return slices.Clip(slices.Clone(items))
	}
	if n > len(*spare) {
		*spare = make([]T, block)
	}
	copied := (*spare)[:n:n]
	copy(copied, items)
	*spare = (*spare)[n:]
	return copied
}
