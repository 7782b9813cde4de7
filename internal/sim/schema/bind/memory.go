package bind

import (
	"math"
	"reflect"
	"unsafe"
)

// These read and write a bool or number of a kind in place. A plan has checked the kind.

func isSigned(kind reflect.Kind) bool   { return kind >= reflect.Int && kind <= reflect.Int64 }
func isUnsigned(kind reflect.Kind) bool { return kind >= reflect.Uint && kind <= reflect.Uint64 }
func isFloat(kind reflect.Kind) bool    { return kind == reflect.Float32 || kind == reflect.Float64 }

// loadInt gives the bits of a uint64 that is too large.
func loadInt(kind reflect.Kind, p unsafe.Pointer) int64 {
	switch kind {
	case reflect.Bool, reflect.Uint8:
		return int64(*(*uint8)(p))
	case reflect.Int8:
		return int64(*(*int8)(p))
	case reflect.Int16:
		return int64(*(*int16)(p))
	case reflect.Uint16:
		return int64(*(*uint16)(p))
	case reflect.Int32:
		return int64(*(*int32)(p))
	case reflect.Uint32:
		return int64(*(*uint32)(p))
	case reflect.Int:
		return int64(*(*int)(p))
	case reflect.Uint:
		return int64(*(*uint)(p))
	default:
		return *(*int64)(p)
	}
}

func storeInt(kind reflect.Kind, p unsafe.Pointer, value int64) {
	switch kind {
	case reflect.Bool:
		*(*bool)(p) = value != 0
	case reflect.Int8, reflect.Uint8:
		*(*int8)(p) = int8(value)
	case reflect.Int16, reflect.Uint16:
		*(*int16)(p) = int16(value)
	case reflect.Int32, reflect.Uint32:
		*(*int32)(p) = int32(value)
	case reflect.Int, reflect.Uint:
		*(*int)(p) = int(value)
	default:
		*(*int64)(p) = value
	}
}

func loadFloat(kind reflect.Kind, p unsafe.Pointer) float64 {
	if kind == reflect.Float32 {
		return float64(*(*float32)(p))
	}
	return *(*float64)(p)
}

func storeFloat(kind reflect.Kind, p unsafe.Pointer, value float64) {
	if kind == reflect.Float32 {
		*(*float32)(p) = float32(value)
	} else {
		*(*float64)(p) = value
	}
}

// rangeOf is what an integer type holds, as far as an int64 goes.
func rangeOf(t reflect.Type) (least, most int64) {
	if isSigned(t.Kind()) {
		return math.MinInt64 >> (64 - t.Bits()), math.MaxInt64 >> (64 - t.Bits())
	}
	return 0, math.MaxInt64 >> max(63-t.Bits(), 0)
}

// sequence is a slice or an array.
type sequence struct {
	goType reflect.Type
	// stride is an element's size. fixed is an array's length, and -1 for a slice.
	stride uintptr
	fixed  int
}

func sequenceOf(t reflect.Type) sequence {
	s := sequence{goType: t, stride: t.Elem().Size(), fixed: -1}
	if t.Kind() == reflect.Array {
		s.fixed = t.Len()
	}
	return s
}

func (s *sequence) elements(p unsafe.Pointer) (first unsafe.Pointer, length int) {
	if s.fixed >= 0 {
		return p, s.fixed
	}
	// Every slice has the same header.
	header := *(*[]struct{})(p)
	return unsafe.Pointer(unsafe.SliceData(header)), len(header)
}

// renew gives a slice new elements. Only the runtime can allocate them, since they may hold pointers.
func (s *sequence) renew(p unsafe.Pointer, length int) (first unsafe.Pointer) {
	if s.fixed >= 0 {
		return p
	}
	slice := reflect.NewAt(s.goType, p).Elem()
	slice.SetZero()
	if length > 0 {
		slice.Grow(length)
		slice.SetLen(length)
	}
	return slice.UnsafePointer()
}

func (s *sequence) at(first unsafe.Pointer, index int) unsafe.Pointer {
	return unsafe.Add(first, uintptr(index)*s.stride)
}
