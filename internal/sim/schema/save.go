package schema

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// A save is saveMagic, then a wirev1.Field behind its length, then the value. Bools and floats stand as
// they are in memory, and integers as varints. Strings, bytes, lists and maps follow their length, and
// an optional follows a bool.
const saveMagic = "RSV1"

// maxSaveDepth is deeper than any state's types, none of which may contain itself.
const maxSaveDepth = 64

// ErrNotTyped means that a save is of a game's own format.
var ErrNotTyped = errors.New("the save is not that of a typed state")

// SaveHeader is how every save of a type begins.
func SaveHeader(described *wirev1.Field) []byte {
	// The generated codecs fail only on a buffer that is too small.
	encoded, _ := described.MarshalVT()
	return append(binary.AppendUvarint([]byte(saveMagic), uint64(len(encoded))), encoded...)
}

// SaveReader reads a save from the front. After an error, every read gives zero.
type SaveReader struct {
	data []byte
	err  error
}

// OpenSave reads a save's description, which has been checked for its shape.
func OpenSave(save []byte) (*wirev1.Field, *SaveReader, error) {
	data, typed := bytes.CutPrefix(save, []byte(saveMagic))
	if !typed {
		return nil, nil, ErrNotTyped
	}
	r, described := &SaveReader{data: data}, new(wirev1.Field)
	header := r.Bytes()
	if r.err != nil || len(header) > 4*MaxSize || described.UnmarshalVT(header) != nil || !wellFormed(described, 0) {
		return nil, nil, errors.New("the save's description is corrupt")
	}
	return described, r, nil
}

func wellFormed(f *wirev1.Field, depth int) bool {
	parts := map[Kind]int{Struct: len(f.Fields), List: 1, Optional: 1, Map: 2}[f.Kind]
	if len(f.Fields) != parts || depth > maxSaveDepth || f.Kind == Float && f.Size != 4 && f.Size != 8 {
		return false
	}
	for _, part := range f.Fields {
		if !wellFormed(part, depth+1) {
			return false
		}
	}
	return true
}

// Fail stops the reading, unless it has stopped.
func (r *SaveReader) Fail(err error) {
	if r.err == nil {
		r.data, r.err = nil, err
	}
}

// Close gives the first error, or one for bytes that are left over.
func (r *SaveReader) Close() error {
	if len(r.data) > 0 {
		r.Fail(ErrMalformed)
	}
	return r.err
}

// Uint reads a Uint64, and a Bool.
func (r *SaveReader) Uint() uint64 {
	value, size := binary.Uvarint(r.data)
	if size <= 0 {
		r.Fail(ErrMalformed)
		return 0
	}
	r.data = r.data[size:]
	return value
}

// Int reads an Int.
func (r *SaveReader) Int() int64 {
	zigzag := r.Uint()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

// Float reads a Float of a size.
func (r *SaveReader) Float(size uint32) float64 {
	raw := littleEndian(r.take(int(size)))
	if size == 4 {
		return float64(math.Float32frombits(uint32(raw)))
	}
	return math.Float64frombits(raw)
}

// Length reads that of a List or Map, whose every element takes a byte at least.
func (r *SaveReader) Length() int {
	length := r.Uint()
	if length > uint64(len(r.data)) {
		r.Fail(ErrMalformed)
		return 0
	}
	return int(length)
}

// Bytes reads a String or Bytes. The result is part of the save.
func (r *SaveReader) Bytes() []byte { return r.take(r.Length()) }

func (r *SaveReader) take(size int) (taken []byte) {
	if size > len(r.data) {
		r.Fail(ErrMalformed)
		return nil
	}
	taken, r.data = r.data[:size], r.data[size:]
	return taken
}

// Value reads a value of any kind. A map's keys become text.
func (r *SaveReader) Value(f *wirev1.Field) Value {
	switch f.Kind {
	case Bool:
		return r.Uint() != 0
	case Int:
		return r.Int()
	case Uint64:
		return r.Uint()
	case Float:
		return r.Float(f.Size)
	case String:
		return string(r.Bytes())
	case Bytes:
		return bytes.Clone(r.Bytes())
	case Optional:
		if r.Uint() == 0 {
			return nil
		}
		return r.Value(f.Fields[0])
	case List:
		elements := make([]Value, r.Length())
		for i := range elements {
			elements[i] = r.Value(f.Fields[0])
		}
		return elements
	default:
		return r.keyed(f)
	}
}

func (r *SaveReader) keyed(f *wirev1.Field) Value {
	fields := map[string]Value{}
	switch {
	case f.Kind == Map:
		for range r.Length() {
			key := fmt.Sprint(r.Value(f.Fields[0]))
			fields[key] = r.Value(f.Fields[1])
		}
	case f.Kind != Struct:
		r.Fail(errors.New("the save has a kind of value that this release does not know"))
	case len(f.Fields) == 0:
		// A struct with no fields is saved as one byte, so that Length's bound holds.
		r.Uint()
	default:
		for _, field := range f.Fields {
			fields[field.Name] = r.Value(field)
		}
	}
	return fields
}

// DecodeSave reads a whole save, without the game.
func DecodeSave(save []byte) (Value, error) {
	described, r, err := OpenSave(save)
	if err != nil {
		return nil, err
	}
	value := r.Value(described)
	return value, r.Close()
}
