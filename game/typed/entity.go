package typed

import (
	"iter"
	"sync"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim/schema/bind"
)

// Entity is a type of thing that clients see. Only the fields that change are sent.
type Entity[T any] struct {
	bound *bind.Type[T]
	// number is the first byte of every entity of the type.
	number byte
}

// NewEntity declares a type of entity.
func NewEntity[T any](s *Schema) *Entity[T] {
	e := new(Entity[T])
	e.bound = declare(s, func(bound *bind.Type[T]) error {
		s.described.Entities = append(s.described.Entities, bound.Described)
		e.number = byte(len(s.described.Entities))
		return nil
	})
	return e
}

// Add shows an entity to everyone. Ids are shared by all the types of a game. A value that is out of
// its range is clamped, and a string or slice that is too long is cut.
func (e *Entity[T]) Add(view game.View, id uint32, value *T) {
	e.AddAs(view, game.Entity{ID: id}, value)
}

// AddAs is Add for an entity with an audience or a priority. It fills in the Data, and the Position
// if the type has fields tagged pos.
func (e *Entity[T]) AddAs(view game.View, entity game.Entity, value *T) {
	if x, y, ok := e.bound.Position(value); ok {
		entity.Position = game.At(x, y)
	}
	buffer, _ := buffers.Get().(*[]byte)
	*buffer = e.bound.AppendPacked(append((*buffer)[:0], e.number), value)
	entity.Data = *buffer
	view.Add(entity)
	buffers.Put(buffer)
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// From reads an entity's data, and reports false for another type. A client must have been given the
// schema, by client.WithSchema, to read what another version of the game sends.
func (e *Entity[T]) From(data []byte) (value T, ok bool) {
	if len(data) == 0 || data[0] != e.number {
		return value, false
	}
	value, err := e.bound.ReadPacked(data[1:])
	return value, err == nil
}

// In yields those of some entities that are of this type, as in Ships.In(snapshot.All()).
func (e *Entity[T]) In(entities iter.Seq2[uint32, []byte]) iter.Seq2[uint32, T] {
	return func(yield func(uint32, T) bool) {
		for id, data := range entities {
			if value, ok := e.From(data); ok && !yield(id, value) {
				return
			}
		}
	}
}

// Blend is From for the later of two versions of an entity, with its fields that are tagged lerp a
// fraction of the way from the earlier's. If the earlier is of another type, or nil, they stay as they are.
func (e *Entity[T]) Blend(earlier, later []byte, fraction float64) (value T, ok bool) {
	value, ok = e.From(later)
	if from, known := e.From(earlier); ok && known {
		e.bound.Blend(&from, &value, fraction)
	}
	return value, ok
}
