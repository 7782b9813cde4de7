package bind

import (
	"fmt"
	"reflect"
	"strings"
	"unsafe"

	"github.com/rally/rally/internal/sim/schema"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// Load reads a save into a new state. The save may be of another version of the type: fields are
// matched by name, those that the type lacks are dropped, and those that the save lacks are left as they are.
func (s *Saver[T]) Load(state *T, save []byte) error {
	stored, reader, err := schema.OpenSave(save)
	if err != nil {
		return err
	}
	plan, err := pair(stored, s.root)
	if err != nil {
		return err
	}
	plan.load(reader, unsafe.Pointer(state))
	return reader.Close()
}

// loader reads one stored field into its place, which is nil if it has none.
type loader struct {
	stored *wirev1.Field
	into   *saved
	parts  []loader
}

func pair(stored *wirev1.Field, into *saved) (loader, error) {
	l := loader{stored: stored, into: into}
	if into == nil {
		return l, nil
	}
	whole := stored.Kind == schema.Int || stored.Kind == schema.Uint64
	if stored.Kind != into.Kind && (!whole || into.Kind != schema.Int && into.Kind != schema.Uint64 && into.Kind != schema.Float) {
		was := strings.ToLower(strings.TrimPrefix(stored.Kind.String(), "FIELD_KIND_"))
		return l, fmt.Errorf("%s was saved as %s, and is now %v: give it another name to start it afresh", into.path, was, into.goType)
	}
	for i, field := range stored.Fields {
		target := into.part(field.Name)
		if stored.Kind != schema.Struct {
			target = into.parts[i]
		}
		part, err := pair(field, target)
		if err != nil {
			return l, err
		}
		l.parts = append(l.parts, part)
	}
	return l, nil
}

func (l *loader) load(r *schema.SaveReader, p unsafe.Pointer) {
	into := l.into
	switch kind := l.stored.Kind; {
	case kind == schema.Struct && len(l.parts) > 0:
		for i := range l.parts {
			if part := &l.parts[i]; part.into == nil {
				r.Value(part.stored)
			} else {
				part.load(r, unsafe.Add(p, part.into.offset))
			}
		}
	case kind == schema.Bool, kind == schema.Int, kind == schema.Uint64:
		l.loadWhole(r, p)
	case kind == schema.Float:
		storeFloat(into.kind, p, r.Float(l.stored.Size))
	case kind == schema.String:
		*(*string)(p) = string(r.Bytes())
	case kind == schema.List:
		l.loadList(r, p)
	case kind == schema.Optional:
		l.loadOptional(r, reflect.NewAt(into.goType, p).Elem())
	case kind == schema.Map:
		l.loadMap(r, reflect.NewAt(into.goType, p).Elem())
	case kind == schema.Bytes:
		if err := into.marshaler(p).UnmarshalBinary(r.Bytes()); err != nil {
			r.Fail(fmt.Errorf("%s: %w", into.path, err))
		}
	default:
		r.Value(l.stored)
	}
}

func (l *loader) loadWhole(r *schema.SaveReader, p unsafe.Pointer) {
	var value int64
	if l.stored.Kind == schema.Int {
		value = r.Int()
	} else {
		value = int64(r.Uint())
	}
	if isFloat(l.into.kind) {
		storeFloat(l.into.kind, p, float64(value))
		return
	}
	storeInt(l.into.kind, p, value)
	if loadInt(l.into.kind, p) != value || value < 0 && l.stored.Kind != l.into.Kind {
		r.Fail(fmt.Errorf("%s was saved with a value that a %v cannot hold", l.into.path, l.into.goType))
	}
}

func (l *loader) loadList(r *schema.SaveReader, p unsafe.Pointer) {
	list, length := &l.into.list, r.Length()
	if list.fixed >= 0 && length > list.fixed {
		r.Fail(fmt.Errorf("%s was saved with %d elements, and now has room for %d", l.into.path, length, list.fixed))
		return
	}
	first := list.renew(p, length)
	for i := range length {
		l.parts[0].load(r, list.at(first, i))
	}
}

func (l *loader) loadOptional(r *schema.SaveReader, pointer reflect.Value) {
	if r.Uint() == 0 {
		pointer.SetZero()
		return
	}
	// What New pointed it at may be shared between matches, so a copy is loaded into.
	target := reflect.New(pointer.Type().Elem())
	if !pointer.IsNil() {
		target.Elem().Set(pointer.Elem())
	}
	l.parts[0].load(r, target.UnsafePointer())
	pointer.Set(target)
}

func (l *loader) loadMap(r *schema.SaveReader, m reflect.Value) {
	length := r.Length()
	m.Set(reflect.MakeMapWithSize(m.Type(), length))
	for range length {
		key, value := reflect.New(m.Type().Key()), reflect.New(m.Type().Elem())
		l.parts[0].load(r, key.UnsafePointer())
		l.parts[1].load(r, value.UnsafePointer())
		m.SetMapIndex(key.Elem(), value.Elem())
	}
}
