package bind

import (
	"bytes"
	"encoding"
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/rally/rally/internal/sim/schema"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// Saver is the plan for saving a game's state. Unlike what is synced, a save is exact, and has the
// unexported fields too.
type Saver[T any] struct {
	header []byte
	root   *saved
	// lastSize is a guess at the next save's.
	lastSize atomic.Int64
}

// saved is a field's place in memory. Its parts are parallel to its description's fields.
type saved struct {
	*wirev1.Field
	path   string
	offset uintptr
	goType reflect.Type
	kind   reflect.Kind
	parts  []*saved
	list   sequence
}

// marshaler is a type that saves itself, such as time.Time or rand.PCG.
type marshaler interface {
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

// SaverOf names the field that keeps a type from being saved, if any does.
func SaverOf[T any]() (*Saver[T], error) {
	t := reflect.TypeFor[T]()
	root, err := planSave(t, t.Name(), nil)
	if err != nil {
		return nil, err
	}
	return &Saver[T]{header: schema.SaveHeader(root.Field), root: root}, nil
}

func planSave(t reflect.Type, path string, outer []reflect.Type) (*saved, error) {
	s := &saved{Field: new(wirev1.Field), path: path, goType: t, kind: t.Kind()}
	var err error
	switch kind := t.Kind(); {
	case slices.Contains(outer, t):
		err = fmt.Errorf("%s contains its own type, which cannot be saved: refer to others by an index or id", path)
	case len(outer) > 0 && reflect.PointerTo(t).Implements(reflect.TypeFor[marshaler]()):
		s.Kind = schema.Bytes
	case kind == reflect.Bool:
		s.Kind = schema.Bool
	case isSigned(kind):
		s.Kind = schema.Int
	case isUnsigned(kind):
		s.Kind = schema.Uint64
	case isFloat(kind):
		s.Kind, s.Size = schema.Float, uint32(t.Size())
	case kind == reflect.String:
		s.Kind = schema.String
	case kind == reflect.Slice || kind == reflect.Array:
		s.Kind, s.list = schema.List, sequenceOf(t)
		err = s.add(t.Elem(), path+"[]", outer)
	case kind == reflect.Pointer:
		s.Kind = schema.Optional
		err = s.add(t.Elem(), path, outer)
	case kind == reflect.Map:
		s.Kind = schema.Map
		if err = s.add(t.Key(), path+"'s key", outer); err == nil {
			err = s.add(t.Elem(), path+"[]", outer)
		}
	case kind == reflect.Struct:
		s.Kind = schema.Struct
		err = s.addFields(outer)
	default:
		err = fmt.Errorf("%s is a %v, which cannot be saved: tag it `rally:\"-\"` if New sets it up", path, t)
	}
	return s, err
}

func (s *saved) add(t reflect.Type, path string, outer []reflect.Type) error {
	part, err := planSave(t, path, append(slices.Clip(outer), s.goType))
	s.parts, s.Fields = append(s.parts, part), append(s.Fields, part.Field)
	return err
}

func (s *saved) addFields(outer []reflect.Type) error {
	for field := range s.goType.Fields() {
		path := s.path + "." + field.Name
		options, err := parseTag(field)
		switch {
		case err != nil:
			return fmt.Errorf("%s %w", path, err)
		case options.skip || field.Name == "_":
			continue
		case s.part(options.name) != nil:
			return fmt.Errorf("%s would be saved under the same name as %s: give one a `rally:\"name=...\"`", path, s.part(options.name).path)
		}
		if err := s.add(field.Type, path, outer); err != nil {
			return err
		}
		part := s.parts[len(s.parts)-1]
		part.Name, part.offset = options.name, field.Offset
	}
	return nil
}

func (s *saved) part(name string) *saved {
	if i := slices.IndexFunc(s.parts, func(part *saved) bool { return part.Name == name }); i >= 0 {
		return s.parts[i]
	}
	return nil
}

// Save gives equal bytes for equal states.
func (s *Saver[T]) Save(state *T) ([]byte, error) {
	w := saveWriter{out: append(make([]byte, 0, s.lastSize.Load()), s.header...)}
	w.write(s.root, unsafe.Pointer(state))
	s.lastSize.Store(int64(len(w.out) + len(w.out)/16))
	return w.out, w.err
}

type saveWriter struct {
	out []byte
	err error
}

func (w *saveWriter) write(s *saved, p unsafe.Pointer) {
	switch s.Kind {
	case schema.Bool, schema.Uint64:
		w.out = binary.AppendUvarint(w.out, uint64(loadInt(s.kind, p)))
	case schema.Int:
		w.out = binary.AppendVarint(w.out, loadInt(s.kind, p))
	case schema.Float:
		if s.Size == 4 {
			w.out = binary.LittleEndian.AppendUint32(w.out, math.Float32bits(*(*float32)(p)))
		} else {
			w.out = binary.LittleEndian.AppendUint64(w.out, math.Float64bits(*(*float64)(p)))
		}
	case schema.String:
		w.out = append(binary.AppendUvarint(w.out, uint64(len(*(*string)(p)))), *(*string)(p)...)
	case schema.Struct:
		if len(s.parts) == 0 {
			w.out = append(w.out, 0)
		}
		for _, part := range s.parts {
			w.write(part, unsafe.Add(p, part.offset))
		}
	case schema.List:
		first, length := s.list.elements(p)
		w.out = binary.AppendUvarint(w.out, uint64(length))
		for i := range length {
			w.write(s.parts[0], s.list.at(first, i))
		}
	case schema.Optional:
		if target := *(*unsafe.Pointer)(p); target == nil {
			w.out = append(w.out, 0)
		} else {
			w.out = append(w.out, 1)
			w.write(s.parts[0], target)
		}
	case schema.Map:
		w.writeMap(s, reflect.NewAt(s.goType, p).Elem())
	default:
		encoded, err := s.marshaler(p).MarshalBinary()
		if err != nil {
			w.err = fmt.Errorf("%s: %w", s.path, err)
		}
		w.out = append(binary.AppendUvarint(w.out, uint64(len(encoded))), encoded...)
	}
}

func (s *saved) marshaler(p unsafe.Pointer) marshaler {
	self, _ := reflect.NewAt(s.goType, p).Interface().(marshaler)
	return self
}

// writeMap sorts the entries by their bytes, since a map has no order of its own.
func (w *saveWriter) writeMap(s *saved, m reflect.Value) {
	key, value := reflect.New(s.goType.Key()), reflect.New(s.goType.Elem())
	all, entries := saveWriter{err: w.err}, make([][]byte, 0, m.Len())
	for next := m.MapRange(); next.Next(); {
		key.Elem().SetIterKey(next)
		value.Elem().SetIterValue(next)
		start := len(all.out)
		all.write(s.parts[0], key.UnsafePointer())
		all.write(s.parts[1], value.UnsafePointer())
		entries = append(entries, all.out[start:])
	}
	slices.SortFunc(entries, bytes.Compare)
	w.out, w.err = binary.AppendUvarint(w.out, uint64(len(entries))), all.err
	for _, entry := range entries {
		w.out = append(w.out, entry...)
	}
}
