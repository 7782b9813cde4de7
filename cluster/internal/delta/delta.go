// Package delta describes some bytes, the target, as changes to others, the base.
//
// A delta is the target's CRC-32C in four bytes, then steps. Each step is the length of a literal,
// the literal, the length of a stretch to copy from the base, and how far that stretch lies from
// where the base would have gone on. Lengths are uvarints, and the distance is a varint.
//
// General delta and compression libraries hash every byte of both sides, which costs more than
// sending the target whole. This one compares at the speed of memory for as long as the two agree,
// and only samples a target that has nothing in common with its base.
package delta

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	errMalformed = errors.New("the delta is malformed")
	errChecksum  = errors.New("the delta is for another base")
)

// Apply rebuilds a target of a known size.
func Apply(base, delta []byte, size int) ([]byte, error) {
	if len(delta) < crc32.Size {
		return nil, errMalformed
	}
	target, next := make([]byte, 0, size), int64(0)
	for steps := delta[crc32.Size:]; len(steps) > 0; {
		s, rest, ok := readStep(steps)
		// A distance so great that the sum overflows makes it negative.
		from := next + int64(len(s.literal)) + s.distance
		if !ok || from < 0 || from > int64(len(base)) || s.length > uint64(len(base))-uint64(from) ||
			uint64(len(s.literal))+s.length > uint64(size-len(target)) {
			return nil, errMalformed
		}
		steps, next = rest, from+int64(s.length)
		target = append(append(target, s.literal...), base[from:next]...)
	}
	if len(target) != size || crc32.Checksum(target, castagnoli) != binary.BigEndian.Uint32(delta) {
		return nil, errChecksum
	}
	return target, nil
}

type step struct {
	literal  []byte
	length   uint64
	distance int64
}

func (s step) appendTo(delta []byte) []byte {
	delta = append(binary.AppendUvarint(delta, uint64(len(s.literal))), s.literal...)
	return binary.AppendVarint(binary.AppendUvarint(delta, s.length), s.distance)
}

func readStep(steps []byte) (s step, rest []byte, ok bool) {
	literal, n := binary.Uvarint(steps)
	if n <= 0 || literal > uint64(len(steps)-n) {
		return s, nil, false
	}
	s.literal, steps = steps[n:n+int(literal)], steps[n+int(literal):]
	if s.length, n = binary.Uvarint(steps); n <= 0 {
		return s, nil, false
	}
	steps = steps[n:]
	if s.distance, n = binary.Varint(steps); n <= 0 {
		return s, nil, false
	}
	return s, steps[n:], true
}
