package snapshot

import (
	"math/bits"

	"github.com/rally/rally/internal/netcode/reliable"
)

// remembered is how many snapshots can await their acknowledgement: over a second at 60 Hz.
const remembered = 64

// history maps acknowledgements to recent snapshots.
type history struct {
	// stamps has each snapshot's, by count modulo its length.
	stamps [remembered]Stamp
	count  uint64
	// newest is the stamp of the last snapshot, and base that of the newest one acknowledged.
	newest, base Stamp
	// acked has bit n set if the nth last snapshot was acknowledged.
	acked uint64
	// acks counts the snapshots acknowledged.
	acks uint64
}

func (h *history) add(stamp Stamp) {
	h.stamps[h.count%remembered] = stamp
	h.count++
	h.newest = stamp
	h.acked <<= 1
}

func (h *history) ack(stamp Stamp) {
	if stamp <= h.base || stamp > h.newest {
		return
	}
	for age := range min(h.count, remembered) {
		if h.stamps[(h.count-1-age)%remembered] == stamp {
			h.acked |= 1 << age
			h.base = stamp
			h.acks++
			return
		}
	}
}

// newestOf gives the tick of the newest of some snapshots, which are given as acked is.
func (h *history) newestOf(snapshots uint64) uint64 {
	return h.stamps[(h.count-1-uint64(bits.TrailingZeros64(snapshots)))%remembered].Tick()
}

// window shrinks snapshots that rarely arrive whole. One lost fragment voids a snapshot, so on a
// lossy link a few small ones deliver more than many large ones.
type window struct {
	// limit is the bound in force, or zero.
	limit int
	// largest is the longest snapshot of this period, which began at these counts.
	largest     int
	count, acks uint64
}

// period is the number of snapshots over which a window judges the link.
const period = 16

func (w *window) sent(size int) { w.largest = max(w.largest, size) }

// bound returns the smaller of the link's budget and the window. Zero means no bound.
func (w *window) bound(budget int, h *history) int {
	if h.count-w.count >= period {
		switch acks := h.acks - w.acks; {
		case acks < period/2 && w.largest > reliable.FragmentSize:
			w.limit = max(w.largest/4, reliable.FragmentSize)
		case acks >= period*3/4 && w.limit > 0:
			w.limit += w.limit / 2
			if w.limit > maxBody {
				w.limit = 0
			}
		}
		w.largest, w.count, w.acks = 0, h.count, h.acks
	}
	if budget <= 0 || (w.limit > 0 && w.limit < budget) {
		return w.limit
	}
	return budget
}
