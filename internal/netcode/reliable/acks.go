package reliable

const (
	ackBits = 32
	// replayWindow is how far behind the highest seq a packet may still arrive.
	replayWindow = 256
)

// received remembers which recent packets were kept. The zero value is ready.
type received struct {
	highest uint64
	// Bit n is the packet highest-1-n.
	before [replayWindow / 64]uint64
}

// isNew is false for a repeat, and for a packet too old to tell.
func (r *received) isNew(seq uint64) bool {
	if seq >= r.highest {
		return seq > r.highest
	}
	n := r.highest - 1 - seq
	return seq != 0 && n < replayWindow && r.before[n/64]&(1<<(n%64)) == 0
}

// add records a seq for which isNew holds.
func (r *received) add(seq uint64) {
	if seq > r.highest {
		r.shift(seq - r.highest)
		seq, r.highest = r.highest, seq
	}
	if n := r.highest - 1 - seq; seq != 0 && n < replayWindow {
		r.before[n/64] |= 1 << (n % 64)
	}
}

func (r *received) shift(by uint64) {
	words, bits := int(min(by, replayWindow)/64), by%64
	for i := len(r.before) - 1; i >= 0; i-- {
		var word uint64
		if from := i - words; from >= 0 {
			word = r.before[from] << bits
			if from > 0 {
				word |= r.before[from-1] >> (64 - bits)
			}
		}
		r.before[i] = word
	}
}

func (r *received) ack() (highest uint64, bits uint32) {
	return r.highest, uint32(r.before[0])
}

// acknowledges reports whether an envelope's ack and ack bits cover seq.
func acknowledges(ack uint64, bits uint32, seq uint64) bool {
	return seq == ack || seq < ack && ack-seq <= ackBits && bits&(1<<(ack-1-seq)) != 0
}
