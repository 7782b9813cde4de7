package schema

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
)

// A tagged message is its type's tag, then its struct's body. A struct's body is, for each field, its
// tag, the length of its body, and that body. A list's is the same without the tags.

// AppendTag appends a type's or a field's tag.
func (f *Field) AppendTag(out []byte) []byte { return binary.LittleEndian.AppendUint16(out, f.Tag) }

// MessageType finds a message's type among some, and returns the struct's body. It is nil for none.
func MessageType(types []*Field, message []byte) (*Field, []byte) {
	if len(message) >= 2 {
		if i := indexOfTag(types, message); i >= 0 {
			return types[i], message[2:]
		}
	}
	return nil, nil
}

func indexOfTag(fields []*Field, data []byte) int {
	tag := binary.LittleEndian.Uint16(data)
	return slices.IndexFunc(fields, func(f *Field) bool { return f.Tag == tag })
}

// PrefixLength puts the length of a body, which begins at an offset and ends the bytes, in front of it.
func PrefixLength(out []byte, offset int) []byte {
	var length [binary.MaxVarintLen32]byte
	return slices.Insert(out, offset, binary.AppendUvarint(length[:0], uint64(len(out)-offset))...)
}

// NextBody takes one body, behind its length, off some bytes.
func NextBody(data []byte) (body, rest []byte, err error) {
	length, size := binary.Uvarint(data)
	if size <= 0 || length > uint64(len(data)-size) {
		return nil, nil, ErrMalformed
	}
	return data[size : size+int(length)], data[size+int(length):], nil
}

// NextField takes one field off a struct's body. The index is -1 for a field that it does not have.
func (f *Field) NextField(data []byte) (index int, body, rest []byte, err error) {
	if len(data) < 2 {
		return 0, nil, nil, ErrMalformed
	}
	body, rest, err = NextBody(data[2:])
	return indexOfTag(f.Fields, data), body, rest, err
}

// AppendBody appends the body of a bool, number or enum. It does not depend on the field's range or
// step, which the reader may know otherwise.
func (f *Field) AppendBody(out []byte, steps int64) []byte {
	switch {
	case f.Kind == Enum:
		return binary.LittleEndian.AppendUint16(out, f.NameTags[steps])
	case steps == 0:
		return out
	case !f.IsNumber():
		size := (bits.Len64(uint64(steps^steps>>63)) + 8) / 8
		return binary.LittleEndian.AppendUint64(out, uint64(steps))[:len(out)+size]
	}
	number := f.Number(steps)
	if short, inRange := f.Steps(float64(float32(number))); short == steps && inRange {
		return binary.LittleEndian.AppendUint32(out, math.Float32bits(float32(number)))
	}
	return binary.LittleEndian.AppendUint64(out, math.Float64bits(number))
}

// ReadBody is the reverse of AppendBody. The steps are clamped if they were not in range. An empty
// body, as of a field that is missing, is the value nearest to zero.
func (f *Field) ReadBody(body []byte) (steps int64, inRange bool, err error) {
	raw := littleEndian(body[:min(len(body), 8)])
	switch {
	case len(body) == 0:
		return f.Clamp(0), true, nil
	case f.Kind == Enum && len(body) == 2:
		index := slices.Index(f.NameTags, uint16(raw))
		return int64(max(index, 0)), index >= 0, nil
	case f.IsNumber() && len(body) == 4:
		steps, inRange = f.Steps(float64(math.Float32frombits(uint32(raw))))
	case f.IsNumber() && len(body) == 8:
		steps, inRange = f.Steps(math.Float64frombits(raw))
	case f.Kind == Enum, f.IsNumber(), len(body) > 8:
		err = ErrMalformed
	default:
		unused := 64 - 8*len(body)
		stated := int64(raw<<unused) >> unused
		steps = f.Clamp(stated)
		inRange = steps == stated
	}
	return steps, inRange, err
}

// DecodeTagged reads the body of a message of this type. Values out of range are clamped.
func (f *Field) DecodeTagged(body []byte) (Value, error) { return f.readTagged(body, false) }

// readTagged, if it is to check, refuses values out of range, and builds no more than the bytes hold.
func (f *Field) readTagged(body []byte, check bool) (Value, error) {
	switch f.Kind {
	case String:
		if check && !f.Fits(string(body)) {
			return nil, f.OutOfRange()
		}
		return f.Cut(string(body)), nil
	case Struct:
		return f.readTaggedStruct(body, check)
	case List:
		return f.readTaggedList(body, check)
	}
	steps, inRange, err := f.ReadBody(body)
	if err == nil && check && !inRange {
		err = f.OutOfRange()
	}
	return f.valueOf(steps), err
}

func (f *Field) readTaggedStruct(data []byte, check bool) (Value, error) {
	fields := map[string]Value{}
	for len(data) > 0 {
		index, body, rest, err := f.NextField(data)
		if err == nil && index >= 0 {
			field := f.Fields[index]
			if _, twice := fields[field.Name]; twice {
				return nil, ErrMalformed
			}
			fields[field.Name], err = field.readTagged(body, check)
		}
		if err != nil {
			return nil, err
		}
		data = rest
	}
	for _, field := range f.Fields {
		if _, given := fields[field.Name]; !given && !check {
			fields[field.Name], _ = field.readTagged(nil, false)
		}
	}
	return fields, nil
}

func (f *Field) readTaggedList(data []byte, check bool) (Value, error) {
	elements := []Value{}
	for len(data) > 0 && int64(len(elements)) < f.Max || int64(len(elements)) < f.Min && !check {
		var body []byte
		var err error
		if len(data) > 0 {
			if body, data, err = NextBody(data); err != nil {
				return nil, err
			}
		}
		element, err := f.Fields[0].readTagged(body, check)
		if err != nil {
			return nil, err
		}
		elements = append(elements, element)
	}
	if check && len(data) > 0 {
		return nil, f.OutOfRange()
	}
	return elements, nil
}
