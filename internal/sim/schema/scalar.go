package schema

import (
	"encoding/binary"
	"math"
	"strings"
	"unicode/utf8"
)

// A bool, number or enum has one exact form between a value and its bytes, called its steps: an
// integer or enum itself, a count of a Fixed's or Angle's steps, or the bits of a Float or Uint64.

// Clamp brings the steps of a Bool, Int, Fixed or Enum into range, and leaves any others.
func (f *Field) Clamp(steps int64) int64 {
	if f.Kind == Uint64 || f.Kind == Angle || f.Kind == Float {
		return steps
	}
	return min(max(steps, f.Min), f.Max)
}

// Steps gives the nearest that a Fixed, Angle or Float has to a number, and whether that was in
// range. What is not a number counts as zero, and as out of range.
func (f *Field) Steps(number float64) (steps int64, inRange bool) {
	switch {
	case math.IsNaN(number), f.Kind == Angle && math.IsInf(number, 0):
		return f.Clamp(0), false
	case f.Kind == Fixed:
		// Halves round up, as every client's language can do in one way.
		rounded := math.Floor(float64(number*f.Scale) + 0.5)
		clamped := min(max(rounded, float64(f.Min)), float64(f.Max))
		return int64(clamped), clamped == rounded
	case f.Kind == Angle:
		if math.Abs(number) > 1<<20 {
			number = math.Mod(number, 2*math.Pi)
		}
		return f.signed(uint64(int64(math.Floor(float64(number*f.Scale) + 0.5)))), true
	case f.Size == 4:
		clamped := min(max(number, -math.MaxFloat32), math.MaxFloat32)
		return int64(math.Float32bits(float32(clamped))), clamped == number
	}
	clamped := min(max(number, -math.MaxFloat64), math.MaxFloat64)
	return int64(math.Float64bits(clamped)), clamped == number
}

// Number is the reverse of Steps. An angle is from -π to just under π.
func (f *Field) Number(steps int64) float64 {
	switch {
	case f.Kind != Float:
		return float64(steps) / f.Scale
	case f.Size == 4:
		return float64(math.Float32frombits(uint32(steps)))
	}
	return math.Float64frombits(uint64(steps))
}

// IsNumber tells whether Steps and Number apply.
func (f *Field) IsNumber() bool { return f.Kind == Fixed || f.Kind == Angle || f.Kind == Float }

func (f *Field) signed(raw uint64) int64 {
	unused := 64 - 8*f.Size
	return int64(raw<<unused) >> unused
}

// AppendPacked appends steps that are in range.
func (f *Field) AppendPacked(out []byte, steps int64) []byte {
	if f.Kind == Int || f.Kind == Fixed {
		steps -= f.Min
	}
	return binary.LittleEndian.AppendUint64(out, uint64(steps))[:len(out)+f.Size]
}

// ReadPacked takes the steps of a bool, number or enum off some packed bytes.
func (f *Field) ReadPacked(data []byte) (steps int64, rest []byte, err error) {
	if len(data) < f.Size {
		return 0, nil, ErrMalformed
	}
	raw := littleEndian(data[:f.Size])
	switch steps = int64(raw); f.Kind {
	case Uint64:
	case Angle:
		steps = f.signed(raw)
	case Float:
		if number := f.Number(steps); math.IsNaN(number) || math.IsInf(number, 0) {
			return 0, nil, f.errorf("is not a finite number")
		}
	default:
		if raw > uint64(f.Max-f.Min) {
			return 0, nil, f.OutOfRange()
		}
		steps += f.Min
	}
	return steps, data[f.Size:], nil
}

func littleEndian(data []byte) (raw uint64) {
	for i, b := range data {
		raw |= uint64(b) << (8 * i)
	}
	return raw
}

// OutOfRange is the error for a value that the field cannot hold.
func (f *Field) OutOfRange() error {
	switch f.Kind {
	case Fixed:
		return f.errorf("must be from %v to %v", f.Number(f.Min), f.Number(f.Max))
	case Angle, Float:
		return f.errorf("must be a finite number")
	case Enum:
		return f.errorf("must be one of %s", strings.Join(f.Names, ", "))
	case String:
		return f.errorf("must be at most %d bytes of UTF-8", f.Max)
	case List:
		return f.errorf("must have at most %d elements", f.Max)
	default:
		return f.errorf("must be from %d to %d", f.Min, f.Max)
	}
}

// Fits tells whether a String can hold a text.
func (f *Field) Fits(text string) bool { return int64(len(text)) <= f.Max && utf8.ValidString(text) }

// Cut gives the whole characters of a text that a String has room for.
func (f *Field) Cut(text string) string {
	if f.Fits(text) {
		return text
	}
	return strings.ToValidUTF8(text[:min(int64(len(text)), f.Max)], "")
}
