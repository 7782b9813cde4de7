// Package bind ties a game's Go types to the encodings of package schema. It looks at each type once,
// and makes a plan of offsets. Encoding and decoding then go by the plan.
package bind

import (
	"fmt"
	"reflect"
	"slices"
	"unsafe"

	"github.com/rally/rally/internal/sim/schema"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// Type is the plan for a struct that is sent to or by clients. It never changes.
type Type[T any] struct {
	Described *wirev1.Field
	Field     *schema.Field
	root      *node
	// position is empty, or has the two fields that are tagged pos, with their offsets in T.
	position []node
}

// node is a field's place in memory. Its parts are parallel to those of its schema.Field.
type node struct {
	*schema.Field
	offset uintptr
	kind   reflect.Kind
	pos    bool
	parts  []*node
	sequence
}

// TypeOf names the field that keeps a type from being synced, if any does.
func TypeOf[T any]() (*Type[T], error) {
	t := reflect.TypeFor[T]()
	if t.Kind() != reflect.Struct || plainName(t) == "" {
		return nil, fmt.Errorf("%v must be a struct with a plain name of its own", t)
	}
	described, root, err := describe(t, tag{}, t.Name(), 0)
	if err != nil {
		return nil, err
	}
	described.Name, described.TypeName = t.Name(), ""
	bound := &Type[T]{Described: described, root: root}
	if bound.Field, err = schema.CompileType(described); err != nil {
		return nil, err
	}
	root.attach(bound.Field)
	bound.position = root.positions(0)
	if count := len(bound.position); count != 0 && count != 2 || slices.ContainsFunc(bound.position, func(n node) bool { return len(n.parts) > 0 }) {
		return nil, fmt.Errorf("%s must have pos in the tags of two numbers, or of none", t.Name())
	}
	return bound, nil
}

func (n *node) attach(f *schema.Field) {
	n.Field = f
	for i, part := range n.parts {
		part.attach(f.Fields[i])
	}
}

// positions finds the numbers that are tagged pos, or are in a struct that is.
func (n *node) positions(offset uintptr) (found []node) {
	if n.Kind != schema.Struct {
		if n.pos {
			found = append(found, node{Field: n.Field, offset: offset, kind: n.kind, parts: n.parts})
		}
		return found
	}
	for _, part := range n.parts {
		part.pos = part.pos || n.pos
		found = append(found, part.positions(offset+part.offset)...)
	}
	return found
}

// Position reads the fields that are tagged pos, if there are any.
func (t *Type[T]) Position(value *T) (x, y float64, ok bool) {
	if len(t.position) == 0 {
		return 0, 0, false
	}
	p := unsafe.Pointer(value)
	return t.position[0].number(unsafe.Add(p, t.position[0].offset)), t.position[1].number(unsafe.Add(p, t.position[1].offset)), true
}

func (n *node) number(p unsafe.Pointer) float64 {
	if isFloat(n.kind) {
		return loadFloat(n.kind, p)
	}
	return float64(loadInt(n.kind, p))
}

// steps reads a bool, number or enum, clamped.
func (n *node) steps(p unsafe.Pointer) (steps int64, inRange bool) {
	if isFloat(n.kind) {
		return n.Steps(loadFloat(n.kind, p))
	}
	value := loadInt(n.kind, p)
	if value < 0 && isUnsigned(n.kind) && n.Kind != schema.Uint64 {
		return n.Max, false
	}
	steps = n.Clamp(value)
	return steps, steps == value
}

func (n *node) store(p unsafe.Pointer, steps int64) {
	if isFloat(n.kind) {
		storeFloat(n.kind, p, n.Number(steps))
	} else {
		storeInt(n.kind, p, steps)
	}
}
