package owner

import (
	"slices"

	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// keptHistory is the most memory that a history holds on to after a burst.
const keptHistory = 256 << 10

// history is the last checkpoint and the encoded entries since, in one buffer.
type history struct {
	checkpoint []byte
	// base is the checkpoint's index.
	base   uint64
	buffer []byte
	ends   []int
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

// add copies in entries that were encoded elsewhere.
func (h *history) add(entries [][]byte) {
	for _, encoded := range entries {
		h.buffer = append(h.buffer, encoded...)
		h.ends = append(h.ends, len(h.buffer))
	}
}

func (h *history) restart(checkpoint []byte) {
	if cap(h.buffer) > max(keptHistory, 4*len(h.buffer)) {
		h.buffer = nil
	}
	h.base, h.checkpoint, h.buffer, h.ends = h.index(), checkpoint, h.buffer[:0], h.ends[:0]
}

// index is that of the last entry.
func (h *history) index() uint64 { return h.base + uint64(len(h.ends)) }

func (h *history) entries() [][]byte {
	entries, from := make([][]byte, len(h.ends)), 0
	for i, end := range h.ends {
		entries[i], from = h.buffer[from:end], end
	}
	return entries
}

// empty tells that the checkpoint is of the last tick.
func (h *history) empty() bool { return len(h.ends) == 0 }
