package snapshot

import (
	"encoding/binary"
	"math/bits"
)

// Bits fill each byte from its least significant. A number of order k is the Exp-Golomb code of
// v = (number >> k) + 1: as many zeros as v has bits below its highest, a one, and those bits. The
// number's low k bits follow.

type bitWriter struct {
	out []byte
	// pending holds count bits, fewer than 32, that are not yet in out.
	pending uint64
	count   int
}

// write takes up to 32 bits of a value.
func (w *bitWriter) write(value uint64, count int) {
	w.pending |= value & (1<<count - 1) << w.count
	w.count += count
	if w.count >= 32 {
		w.out = binary.LittleEndian.AppendUint32(w.out, uint32(w.pending))
		w.pending, w.count = w.pending>>32, w.count-32
	}
}

func (w *bitWriter) flag(set bool) {
	if set {
		w.write(1, 1)
	} else {
		w.write(0, 1)
	}
}

// number takes one below 2^32.
func (w *bitWriter) number(number uint64, order int) {
	high := number>>order + 1
	size := bits.Len64(high) - 1
	w.write(0, size)
	w.write(1, 1)
	w.write(high, size)
	w.write(number, order)
}

// align fills the last byte with zeros, and returns all that was written.
func (w *bitWriter) align() []byte {
	for ; w.count > 0; w.count -= 8 {
		w.out, w.pending = append(w.out, byte(w.pending)), w.pending>>8
	}
	w.count = 0
	return w.out
}

func (w *bitWriter) aligned(data []byte) { w.out = append(w.align(), data...) }

// bitReader gives zeros once it has failed.
type bitReader struct {
	data []byte
	// at counts the bits that were read.
	at     int
	failed bool
}

func (r *bitReader) read(count int) uint64 {
	if r.failed || r.at+count > 8*len(r.data) {
		r.failed = true
		return 0
	}
	var window [8]byte
	copy(window[:], r.data[r.at/8:])
	value := binary.LittleEndian.Uint64(window[:]) >> (r.at % 8) & (1<<count - 1)
	r.at += count
	return value
}

// number fails on one above a limit, which is below 2^32.
func (r *bitReader) number(order int, limit uint64) uint64 {
	size := 0
	for r.read(1) == 0 && !r.failed {
		size++
		r.failed = size > 32
	}
	high := (1<<size | r.read(size)) - 1
	if number := high<<order | r.read(order); !r.failed && high <= limit>>order && number <= limit {
		return number
	}
	r.failed = true
	return 0
}

// aligned skips to the next whole byte, and takes some.
func (r *bitReader) aligned(length int) []byte {
	start := (r.at + 7) / 8
	if r.failed || length > len(r.data)-start {
		r.failed = true
		return nil
	}
	r.at = 8 * (start + length)
	return r.data[start : start+length]
}

// done tells that no whole byte is left.
func (r *bitReader) done() bool { return !r.failed && (r.at+7)/8 == len(r.data) }
