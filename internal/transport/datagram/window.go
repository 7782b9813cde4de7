package datagram

// windowSize is how many packets may overtake one that is still accepted: four seconds' worth at
// the rate limit.
const windowSize = 1024

// window remembers which recent packet numbers were seen. The zero value is ready.
type window struct {
	// next is one more than the highest number seen.
	next uint64
	seen [windowSize / 64]uint64
}

// expand gives the number nearest to the expected one that ends in the given bits.
func (w *window) expand(low uint32) uint64 {
	distance := int64(int32(low - uint32(w.next)))
	if distance < 0 && uint64(-distance) > w.next {
		return uint64(low)
	}
	return w.next + uint64(distance)
}

// admit records a number, unless it was seen before or is too old to tell.
func (w *window) admit(number uint64) bool {
	word, bit := w.slot(number)
	switch {
	case number >= w.next+windowSize:
		clear(w.seen[:])
	case number >= w.next:
		for skipped := w.next; skipped < number; skipped++ {
			word, bit := w.slot(skipped)
			*word &^= bit
		}
	case w.next-number > windowSize || *word&bit != 0:
		return false
	}
	*word |= bit
	w.next = max(w.next, number+1)
	return true
}

func (w *window) slot(number uint64) (word *uint64, bit uint64) {
	return &w.seen[number%windowSize/64], 1 << (number % 64)
}
