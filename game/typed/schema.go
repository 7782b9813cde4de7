// Package typed lets a game declare what it exchanges and saves as Go structs, and spares it every codec.
//
//	type Ship struct {
//		X, Y float64 `rally:"range=0:4000,step=0.1,lerp,pos"`
//		Name string  `rally:"len=24"`
//	}
//
//	var (
//		schema = typed.NewSchema()
//		Ships  = typed.NewEntity[Ship](schema)
//		Game   = game.Definition{Name: "ships", MaxSeats: 8, Schema: schema, New: typed.State(schema, newWorld)}
//	)
//
// The schema goes to each client as it joins, so a browser gets plain objects with no build step. A type
// that cannot be synced keeps the game from starting, with an error that names the field.
// docs/typed-state.md has the tags.
package typed

import (
	"errors"
	"fmt"
	"sync"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim/schema"
	"github.com/rally/rally/internal/sim/schema/bind"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// Schema collects a game's types. Declare them all as package variables, or else before the game is first used.
type Schema struct {
	mu        sync.Mutex
	described wirev1.Schema
	errs      []error
	// parsed is set at the first use, after which nothing can be added.
	parsed *schema.Schema
}

// NewSchema returns a schema with no types.
func NewSchema() *Schema { return new(Schema) }

// Describe is for Rally. It makes a Schema a [game.Schema].
func (s *Schema) Describe() ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.parsed == nil && len(s.errs) == 0 {
		// The generated codecs fail only on a buffer that is too small.
		encoded, _ := s.described.MarshalVT()
		parsed, err := schema.Parse(encoded)
		s.parsed = parsed
		s.note(err)
	}
	if len(s.errs) > 0 {
		return nil, errors.Join(s.errs...)
	}
	return s.parsed.Encoded, nil
}

func (s *Schema) note(err error) {
	if err != nil {
		s.errs = append(s.errs, err)
	}
}

// declare binds a type, and has add put it in the schema. It returns nil if it cannot.
func declare[T any](s *Schema, add func(*bind.Type[T]) error) *bind.Type[T] {
	s.mu.Lock()
	defer s.mu.Unlock()
	bound, err := bind.TypeOf[T]()
	switch {
	case err != nil:
	case s.parsed != nil:
		err = fmt.Errorf("%s was declared after the game was first used", bound.Field.Name)
	default:
		err = add(bound)
	}
	s.note(err)
	return bound
}

var _ game.Schema = (*Schema)(nil)
