package client

import (
	"bytes"
	"context"
	"errors"
	"iter"

	"github.com/rally/rally/game"
	"github.com/rally/rally/game/typed"
	"github.com/rally/rally/internal/sim/schema"
)

// WithSchema gives the types that the app was built with. The client then turns entities and inputs
// from and to those of the server, by their fields' names, and so plays on through an upgrade of the game.
func WithSchema(own game.Schema) Option { return func(c *config) { c.schema = own } }

// All yields each entity's id and data. A [typed.Entity] picks its own out of them.
func (s *Snapshot) All() iter.Seq2[uint32, []byte] {
	return func(yield func(uint32, []byte) bool) {
		for _, entity := range s.Entities {
			if !yield(entity.ID, entity.Data) {
				return
			}
		}
	}
}

// Since lists how the snapshot differs from an earlier one, which may be nil. Those that were removed
// have their last data.
func (s *Snapshot) Since(earlier *Snapshot) (added, changed, removed []Entity) {
	var old []Entity
	if earlier != nil {
		old = earlier.Entities
	}
	for _, entity := range s.Entities {
		for ; len(old) > 0 && old[0].ID < entity.ID; old = old[1:] {
			removed = append(removed, old[0])
		}
		if len(old) == 0 || old[0].ID != entity.ID {
			added = append(added, entity)
			continue
		}
		if !bytes.Equal(old[0].Data, entity.Data) {
			changed = append(changed, entity)
		}
		old = old[1:]
	}
	return added, changed, append(removed, old...)
}

// Smooth yields the entities of one type as they are to be drawn now: as an [Interpolator] would, with
// the fields that are tagged lerp blended between two snapshots.
func Smooth[T any](c *Client, kind *typed.Entity[T]) iter.Seq2[uint32, T] {
	return func(yield func(uint32, T) bool) {
		from, to, fraction := c.show()
		if to == nil {
			return
		}
		for _, entity := range to.Entities {
			before, _ := from.Find(entity.ID)
			if value, ok := kind.Blend(before, entity.Data, fraction); ok && !yield(entity.ID, value) {
				return
			}
		}
	}
}

// Ask is [Client.Request] for a typed request.
func Ask[Q, A any](ctx context.Context, c *Client, kind *typed.Request[Q, A], request Q) (answer A, err error) {
	payload, err := kind.Encode(request)
	if err == nil {
		payload, err = c.Request(ctx, payload)
	}
	if err != nil {
		return answer, err
	}
	answer, ok := kind.Answer(payload)
	if !ok {
		return answer, errors.New("the game replied with another type")
	}
	return answer, nil
}

// translator stands between the app's schema and the server's. Either may be nil, and it then does nothing.
type translator struct{ own, server *schema.Schema }

func (t *translator) needed() bool {
	return t.own != nil && t.server != nil && t.own.Hash != t.server.Hash
}

// entity reports false for a type that the app does not have.
func (t *translator) entity(data []byte) ([]byte, bool) {
	from := t.server.EntityType(data)
	if from == nil {
		return data, true
	}
	for i, to := range t.own.Entities {
		if to.Name == from.Name {
			return convert([]byte{byte(i + 1)}, from, to, data[1:]), true
		}
	}
	return nil, false
}

func (t *translator) inputToServer(input []byte) []byte {
	if !t.needed() || len(input) == 0 || t.own.Input == nil || t.server.Input == nil {
		return input
	}
	return convert(nil, t.own.Input, t.server.Input, input)
}

func (t *translator) inputToApp(input []byte) []byte {
	return (&translator{own: t.server, server: t.own}).inputToServer(input)
}

// convert gives the zero value for bytes that do not fit their own type.
func convert(out []byte, from, to *schema.Field, data []byte) []byte {
	value, _ := from.DecodePacked(data)
	return to.EncodePacked(out, value)
}
