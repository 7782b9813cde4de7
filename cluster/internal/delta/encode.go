package delta

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math/bits"
)

const (
	// keySize is the least that is worth copying, and enough to tell one record of a text from the next.
	keySize = 32
	// stride spaces the keys of the base that are indexed. Of any stride places in a row in the
	// target, one lines up with such a key, however far the stretch has moved.
	stride = 128
	// reach is how far a stretch is looked for around its old place, before the index is asked.
	reach = 64
	// maxSkip bounds the leaps through a stretch that is new. What a leap passes over is not lost,
	// since a match is then followed backwards.
	maxSkip = 16 << 10
	// minRun is the mean length of a step below which sending the target whole is cheaper than
	// finding the steps.
	minRun = 96
	// longKeySize tells one part of a map that is mostly empty from another. Such a key is looked for
	// up to longReach away, at first after firstPatience short steps in a row.
	longKeySize   = 1 << 10
	longReach     = 1 << 20
	firstPatience = 16
)

// Encode returns nil unless it finds a delta of at most half the target's size. Both sides must be
// under 4 GiB.
func Encode(base, target []byte) []byte {
	e := encoder{base: base, target: target, patience: firstPatience}
	delta, budget := make([]byte, crc32.Size, 256), len(target)/2
	for steps := 0; e.done < len(target); steps++ {
		at, from, found := e.realign()
		if !found {
			at, from, found = e.findMatch(budget - len(delta))
		}
		if !found {
			at, from = len(target), min(e.next, len(base))
		}
		if len(delta)+at-e.done > budget || steps > len(target)/minRun {
			return nil
		}
		length := commonPrefix(base[from:], target[at:])
		delta = step{target[e.done:at], uint64(length), int64(from - e.expected(at))}.appendTo(delta)
		e.done, e.next = at+length, from+length
		e.shortSteps++
		if length >= 4*longKeySize {
			e.shortSteps = 0
		}
	}
	if len(delta) > budget {
		return nil
	}
	binary.BigEndian.PutUint32(delta, crc32.Checksum(target, castagnoli))
	return delta
}

type encoder struct {
	base, target []byte
	// done is how much of the target the steps cover, and next is where their last copy ended in the base.
	done, next int
	// index has places in the base by the hash of the key there. It is built when first needed.
	index []uint32
	// shortSteps counts the steps since the last long copy. When it reaches patience, realign acts.
	shortSteps, patience int
}

// expected is where a place in the target lies in the base, if nothing has moved since the last step.
func (e *encoder) expected(at int) int { return e.next + at - e.done }

// findMatch finds the start of the next stretch that the base has too. It gives up where the bytes
// before that would be over the budget.
func (e *encoder) findMatch(budget int) (at, from int, found bool) {
	last := min(len(e.target)-keySize, e.done+budget+maxSkip)
	for at = e.done; at <= last; at += stride + min((at-e.done)/4, maxSkip) {
		if at, from, found := e.probe(at, min(at+stride-1, last)); found {
			at, from = e.followBack(at, from)
			return at, from, true
		}
	}
	return 0, 0, false
}

func (e *encoder) followBack(at, from int) (int, int) {
	for at > e.done && from > 0 && e.target[at-1] == e.base[from-1] {
		at, from = at-1, from-1
	}
	return at, from
}

// realign mends a false match. Where most bytes are alike a short key is found anywhere, and then
// every byte that is not costs a step. Patience grows, which bounds the searches.
func (e *encoder) realign() (at, from int, found bool) {
	if e.shortSteps < e.patience {
		return 0, 0, false
	}
	e.shortSteps, e.patience = 0, 2*e.patience
	// A search is quick if the key begins with a rare byte.
	for at = e.done; at < len(e.target) && e.target[at] == e.target[e.done-1]; {
		at++
	}
	if at+longKeySize > len(e.target) {
		return 0, 0, false
	}
	if from, found = e.search(at, longKeySize, longReach); !found {
		e.patience *= 8
		return 0, 0, false
	}
	at, from = e.followBack(at, from)
	return at, from, true
}

// probe looks for a key between two places of the target, in the cheapest way first.
func (e *encoder) probe(first, last int) (at, from int, found bool) {
	for at = first; at <= last; at += keySize / 4 {
		if from = e.expected(at); e.agree(at, from) {
			return at, from, true
		}
	}
	// A number in a text that gains a digit moves the rest by a little.
	for at = first + keySize/4; at <= last && first == e.done; at += keySize {
		if from, found = e.search(at, keySize, reach); found {
			return at, from, true
		}
	}
	if e.index == nil {
		e.buildIndex()
	}
	for at = first; at <= last; at++ {
		if from = int(e.index[e.slot(e.target[at:])]); e.agree(at, from) {
			return at, from, true
		}
	}
	return 0, 0, false
}

func (e *encoder) agree(at, from int) bool {
	return from+keySize <= len(e.base) && binary.LittleEndian.Uint64(e.target[at:]) == binary.LittleEndian.Uint64(e.base[from:]) &&
		bytes.Equal(e.target[at:at+keySize], e.base[from:from+keySize])
}

// search looks for a key of the target within some distance of its old place.
func (e *encoder) search(at, size, within int) (from int, found bool) {
	end := min(e.expected(at)+within+size, len(e.base))
	start := min(max(e.expected(at)-within, 0), end)
	i := bytes.Index(e.base[start:end], e.target[at:at+size])
	return start + i, i >= 0
}

func (e *encoder) buildIndex() {
	e.index = make([]uint32, 2<<bits.Len(uint(len(e.base)/stride)))
	// Backwards, so that of equal keys the first stays, from which a run of them is longest.
	for from := (len(e.base)/stride - 1) * stride; from >= 0; from -= stride {
		e.index[e.slot(e.base[from:])] = uint32(from)
	}
}

func (e *encoder) slot(key []byte) uint64 {
	const odd = 0x9e3779b97f4a7c15
	word := binary.LittleEndian.Uint64
	key = key[:keySize]
	high, low := bits.Mul64(word(key)^bits.RotateLeft64(word(key[8:]), 29)^odd, odd)
	high, low = bits.Mul64(high^low^word(key[16:])^bits.RotateLeft64(word(key[24:]), 29), odd)
	return (high ^ low) & uint64(len(e.index)-1)
}

func commonPrefix(a, b []byte) (n int) {
	const block = 512
	size := min(len(a), len(b))
	for n+block <= size && bytes.Equal(a[n:n+block], b[n:n+block]) {
		n += block
	}
	for ; n+8 <= size; n += 8 {
		if differ := binary.LittleEndian.Uint64(a[n:]) ^ binary.LittleEndian.Uint64(b[n:]); differ != 0 {
			return n + bits.TrailingZeros64(differ)/8
		}
	}
	for n < size && a[n] == b[n] {
		n++
	}
	return n
}
