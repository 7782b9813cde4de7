package snapshot

import (
	"slices"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim/view"
)

const (
	// pieceSize fits the least that a link allows a snapshot.
	pieceSize = 224
	// largeRecord is the size above which an entity that does not fit a snapshot goes in pieces. A
	// smaller one waits for its turn, and travels alone.
	largeRecord = 4 * pieceSize
	// maxTransfers bounds the entities that are on their way in pieces, and so a viewer's buffers.
	maxTransfers = 4
	// lostAfter snapshots, a piece counts as lost although no later snapshot has been acknowledged.
	lostAfter = 32
)

func piecesIn(length int) int { return (length + pieceSize - 1) / pieceSize }

func pieceOf(data []byte, index int) []byte {
	return data[index*pieceSize : min((index+1)*pieceSize, len(data))]
}

// transfer sends one version of an entity in pieces, each until a snapshot that held it is acknowledged.
// Nothing else is sent of that entity meanwhile, but for its removal.
type transfer struct {
	entity *view.Entity
	// tick is that of the view which the version is from.
	tick uint64
	// tag differs from that of the last transfer of the same entity.
	tag    uint16
	pieces []piece
	// chosen has the pieces of the snapshot being made.
	chosen []int
}

type piece struct {
	// sent has bit n set if the nth last snapshot held the piece.
	sent    uint64
	arrived bool
}

// settle takes the acknowledgements, and reports whether every piece has arrived.
func (t *transfer) settle(h *history) (complete bool) {
	complete = true
	for i := range t.pieces {
		p := &t.pieces[i]
		p.arrived = p.arrived || p.sent&h.acked != 0
		complete = complete && p.arrived
	}
	return complete
}

// choose picks the pieces that are not on their way, as far as there is room, and returns the room left.
func (t *transfer) choose(room int, h *history) int {
	// The snapshots after the newest that was acknowledged may yet be.
	inFlight := (h.acked&-h.acked - 1) & (1<<lostAfter - 1)
	t.chosen = t.chosen[:0]
	for i := range t.pieces {
		p := &t.pieces[i]
		wanted := !p.arrived && p.sent&inFlight == 0 && room >= pieceSize
		p.sent <<= 1
		if wanted {
			p.sent |= 1
			t.chosen, room = append(t.chosen, i), room-pieceSize-2
		}
	}
	return room
}

// arrival is a viewer's end of a transfer. It stays when complete, to tell the repeats of its pieces.
type arrival struct {
	id      uint32
	tag     uint16
	data    []byte
	have    []bool
	missing int
}

// maxArrivals leaves room for transfers that are complete beside those that are not.
const maxArrivals = 2 * maxTransfers

// arrivals are a viewer's, the one that last had a piece first.
type arrivals []*arrival

// readPieces returns the entity's data if this record completes it.
func (all *arrivals) readPieces(id uint32, r *bitReader) (data []byte, complete bool) {
	tag, length := uint16(r.read(tagBits)), int(r.number(orderLength, game.MaxView))+1
	total := piecesIn(length)
	indexes := make([]int, r.number(0, uint64(total-1))+1)
	next, order := 0, orderIndex
	for i := range indexes {
		indexes[i] = next + int(r.number(order, uint64(total)))
		next, order = indexes[i]+1, 0
	}
	if r.failed || next > total {
		r.failed = true
		return nil, false
	}
	a := all.open(id, tag, length)
	before := a.missing
	for _, index := range indexes {
		piece := r.aligned(min(pieceSize, length-index*pieceSize))
		if !r.failed && !a.have[index] {
			copy(a.data[index*pieceSize:], piece)
			a.have[index] = true
			a.missing--
		}
	}
	return a.data, before > 0 && a.missing == 0
}

func (all *arrivals) open(id uint32, tag uint16, length int) *arrival {
	a := all.forget(id)
	if a == nil || a.tag != tag || len(a.data) != length {
		a = &arrival{id: id, tag: tag, data: make([]byte, length), have: make([]bool, piecesIn(length)), missing: piecesIn(length)}
	}
	if len(*all) == maxArrivals {
		// One that is complete goes first. Only a server that breaks the limit can push out another.
		last := maxArrivals - 1
		for i, other := range *all {
			if other.missing == 0 {
				last = i
			}
		}
		*all = slices.Delete(*all, last, last+1)
	}
	*all = slices.Insert(*all, 0, a)
	return a
}

func (all *arrivals) forget(id uint32) (forgotten *arrival) {
	if i := slices.IndexFunc(*all, func(a *arrival) bool { return a.id == id }); i >= 0 {
		forgotten = (*all)[i]
		*all = slices.Delete(*all, i, i+1)
	}
	return forgotten
}
