package owner

import (
	"slices"

	"github.com/rally/rally/internal/sim/schema"
)

// recorder feeds a Recording, if the node keeps them.
type recorder struct {
	record func() Recording
	// A recording begins before the takeover, to cover what a dead owner had not written out. This
	// is what it begins with, kept until start.
	firstTick  uint64
	checkpoint []byte
	entries    []recorded

	// recording is set from start until close.
	recording Recording
}

type recorded struct {
	tick    uint64
	encoded []byte
}

// start takes the game's schema, which may be nil.
func (r *recorder) start(types *schema.Schema) {
	if r.record != nil {
		r.recording = r.record()
		r.recording.Checkpoint(r.firstTick, r.checkpoint)
		if types != nil {
			r.recording.Schema(types.Encoded)
		}
		for _, entry := range r.entries {
			r.recording.Entry(entry.tick, entry.encoded)
		}
	}
	r.checkpoint, r.entries = nil, nil
}

// retain copies an entry until its commit. It returns nil if there is no use for it.
func (r *recorder) retain(entry []byte) []byte {
	if r.recording == nil {
		return nil
	}
	return slices.Clone(entry)
}

// write takes what retain returned.
func (r *recorder) write(tick uint64, entry []byte) {
	if r.recording != nil && entry != nil {
		r.recording.Entry(tick, entry)
	}
}

func (r *recorder) close() {
	if r.recording != nil {
		r.recording.Close()
		r.recording = nil
	}
}
