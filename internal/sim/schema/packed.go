package schema

import (
	"encoding/binary"
	"math"
	"slices"
	"unicode/utf8"
)

// Value is a value of any type, for code that has only the schema. It is a bool, int64, uint64,
// float64, string (which an enum is too), []byte, []Value, map[string]Value, or nil for none.
type Value = any

// ReadLength takes the length of a String or a List off some packed bytes. Every element takes a
// byte at least, so the length is no more than the rest.
func (f *Field) ReadLength(data []byte) (length int, rest []byte, err error) {
	stated, size := uint64(f.Max), 0
	if f.Min != f.Max || f.Kind == String {
		stated, size = binary.Uvarint(data)
		if size <= 0 {
			return 0, nil, ErrMalformed
		}
	}
	switch {
	case stated > uint64(f.Max):
		return 0, nil, f.OutOfRange()
	case stated > uint64(len(data)-size):
		return 0, nil, ErrMalformed
	}
	return int(stated), data[size:], nil
}

// AppendLength appends the length of a String or a List. An array has none.
func (f *Field) AppendLength(out []byte, length int) []byte {
	if f.Kind == List && f.Min == f.Max {
		return out
	}
	return binary.AppendUvarint(out, uint64(length))
}

// ReadText takes a String off some packed bytes.
func (f *Field) ReadText(data []byte) (text, rest []byte, err error) {
	length, data, err := f.ReadLength(data)
	if err == nil && !utf8.Valid(data[:length]) {
		err = f.OutOfRange()
	}
	if err != nil {
		return nil, nil, err
	}
	return data[:length], data[length:], nil
}

// CheckPacked tells whether some bytes are one packed value. It does not allocate.
func (f *Field) CheckPacked(data []byte) error {
	rest, err := f.skipPacked(data)
	if err == nil && len(rest) > 0 {
		return ErrMalformed
	}
	return err
}

func (f *Field) skipPacked(data []byte) (rest []byte, err error) {
	switch f.Kind {
	case String:
		_, data, err = f.ReadText(data)
	case Struct:
		for i := 0; i < len(f.Fields) && err == nil; i++ {
			data, err = f.Fields[i].skipPacked(data)
		}
	case List:
		var length int
		for length, data, err = f.ReadLength(data); length > 0 && err == nil; length-- {
			data, err = f.Fields[0].skipPacked(data)
		}
	default:
		_, data, err = f.ReadPacked(data)
	}
	return data, err
}

// DecodePacked reads one packed value.
func (f *Field) DecodePacked(data []byte) (Value, error) {
	if err := f.CheckPacked(data); err != nil {
		return nil, err
	}
	value, _ := f.decodeChecked(data)
	return value, nil
}

func (f *Field) decodeChecked(data []byte) (value Value, rest []byte) {
	switch f.Kind {
	case String:
		text, rest, _ := f.ReadText(data)
		return string(text), rest
	case Struct:
		fields := make(map[string]Value, len(f.Fields))
		for _, field := range f.Fields {
			fields[field.Name], data = field.decodeChecked(data)
		}
		return fields, data
	case List:
		length, data, _ := f.ReadLength(data)
		elements := make([]Value, length)
		for i := range elements {
			elements[i], data = f.Fields[0].decodeChecked(data)
		}
		return elements, data
	default:
		steps, rest, _ := f.ReadPacked(data)
		return f.valueOf(steps), rest
	}
}

func (f *Field) valueOf(steps int64) Value {
	switch f.Kind {
	case Bool:
		return steps != 0
	case Int:
		return steps
	case Uint64:
		return uint64(steps)
	case Enum:
		return f.Names[steps]
	default:
		return f.Number(steps)
	}
}

// EncodePacked appends what the field can hold of a value, which may have been read under another
// version of the schema. What is missing, or of another kind, is zero, and the rest is clamped.
func (f *Field) EncodePacked(out []byte, value Value) []byte {
	switch f.Kind {
	case String:
		text, _ := value.(string)
		text = f.Cut(text)
		return append(f.AppendLength(out, len(text)), text...)
	case Struct:
		fields, _ := value.(map[string]Value)
		for _, field := range f.Fields {
			out = field.EncodePacked(out, fields[field.Name])
		}
		return out
	case List:
		given, _ := value.([]Value)
		elements := make([]Value, min(max(int64(len(given)), f.Min), f.Max))
		copy(elements, given)
		out = f.AppendLength(out, len(elements))
		for _, element := range elements {
			out = f.Fields[0].EncodePacked(out, element)
		}
		return out
	default:
		return f.AppendPacked(out, f.Clamp(f.stepsOf(value)))
	}
}

func (f *Field) stepsOf(value Value) (steps int64) {
	var number float64
	switch value := value.(type) {
	case bool:
		if value {
			steps, number = 1, 1
		}
	case int64:
		steps, number = value, float64(value)
		if f.Kind == Uint64 {
			steps = max(steps, 0)
		}
	case uint64:
		steps, number = f.stepsOfUnsigned(value), float64(value)
	case float64:
		switch number = value; {
		case value >= 1<<64:
			steps = f.stepsOfUnsigned(math.MaxUint64)
		case value >= 0:
			steps = f.stepsOfUnsigned(uint64(value))
		case value < 0 && f.Kind != Uint64:
			steps = int64(max(value, math.MinInt64))
		}
	case string:
		steps = int64(max(slices.Index(f.Names, value), 0))
	}
	if f.IsNumber() {
		steps, _ = f.Steps(number)
	}
	return steps
}

// stepsOfUnsigned keeps a large number from turning negative.
func (f *Field) stepsOfUnsigned(value uint64) int64 {
	if f.Kind != Uint64 {
		value = min(value, math.MaxInt64)
	}
	return int64(value)
}

// Span is some bytes of an entity.
type Span struct{ Offset, Size int }

// Counters lists the numbers of 2 to 4 bytes that have a fixed place in an entity of this type. They
// tend to move by a little, so a delta sends only their low bits.
func (f *Field) Counters() []Span {
	spans, _ := f.appendCounters(nil, 1)
	return spans
}

// appendCounters returns the offset after the field, or -1 if that varies.
func (f *Field) appendCounters(spans []Span, offset int) ([]Span, int) {
	switch {
	case f.Kind == Struct:
		for i := 0; i < len(f.Fields) && offset >= 0; i++ {
			spans, offset = f.Fields[i].appendCounters(spans, offset)
		}
		return spans, offset
	case f.Kind == List && f.Min == f.Max:
		for i := int64(0); i < f.Max && offset >= 0; i++ {
			spans, offset = f.Fields[0].appendCounters(spans, offset)
		}
		return spans, offset
	case f.Kind == List, f.Kind == String:
		return spans, -1
	case f.Size >= 2 && f.Size <= 4:
		spans = append(spans, Span{offset, f.Size})
	}
	return spans, offset + f.Size
}
