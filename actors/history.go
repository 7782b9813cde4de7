package actors

import (
	"slices"

	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// keptHistory is the most memory that a history holds on to after a burst.
const keptHistory = 256 << 10

// history is the last checkpoint and the encoded entries since, in one buffer.
type history struct {
	checkpoint []byte
	buffer     []byte
	ends       []int
}

// encode writes an entry just past the end of the history, where keep will find it.
func (h *history) encode(entry *logv1.Entry) []byte {
	size := entry.SizeVT()
	h.buffer = slices.Grow(h.buffer, size)
	encoded := h.buffer[len(h.buffer) : len(h.buffer)+size]
	// Only a buffer of the wrong size can fail.
	_, _ = entry.MarshalToSizedBufferVT(encoded)
	return encoded
}

func (h *history) keep(encoded []byte) {
	h.buffer = h.buffer[:len(h.buffer)+len(encoded)]
	h.ends = append(h.ends, len(h.buffer))
}

func (h *history) restart(checkpoint []byte) {
	if cap(h.buffer) > max(keptHistory, 4*len(h.buffer)) {
		h.buffer = nil
	}
	h.checkpoint, h.buffer, h.ends = checkpoint, h.buffer[:0], h.ends[:0]
}

func (h *history) entries() [][]byte {
	entries, from := make([][]byte, len(h.ends)), 0
	for i, end := range h.ends {
		entries[i], from = h.buffer[from:end], end
	}
	return entries
}

// entryBuilder reuses the parts of an entry from one tick to the next.
type entryBuilder struct {
	logv1.Entry
	// grantsChanged tells that a seat was granted or freed in this tick.
	grantsChanged bool
}

func (b *entryBuilder) reset(tick uint64) {
	b.Entry = logv1.Entry{Tick: tick, Inputs: b.Inputs[:0], Positions: b.Positions[:0], Commands: b.Commands[:0]}
	b.grantsChanged = false
}

// extend lengthens a list by one element, reusing the one that was there before.
func extend[T any](list *[]*T) *T {
	n := len(*list)
	if *list = slices.Grow(*list, 1)[:n+1]; (*list)[n] == nil {
		(*list)[n] = new(T)
	}
	return (*list)[n]
}
