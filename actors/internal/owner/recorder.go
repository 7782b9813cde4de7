package owner

import (
	"slices"

	"github.com/rally/rally/internal/sim"
	"github.com/rally/rally/internal/sim/schema"
)

// A replay's checkpoints add at most a tenth to its size.
const (
	entriesPerCheckpoint    = 10
	leastBetweenCheckpoints = 32 << 10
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
	// sinceCheckpoint sums the entries after the last checkpoint that was recorded.
	sinceCheckpoint int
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
	r.sinceCheckpoint += len(entry)
	return slices.Clone(entry)
}

// worth passes a checkpoint that is to follow the tick in progress. Those let a reader skip ahead, and
// show what differs in a divergence.
func (r *recorder) worth(checkpoint []byte) []byte {
	if r.recording == nil || checkpoint == nil || r.sinceCheckpoint < max(entriesPerCheckpoint*len(checkpoint), leastBetweenCheckpoints) {
		return nil
	}
	r.sinceCheckpoint = 0
	return checkpoint
}

// finish ends the recording of a match that is over with its last state, unless that is large.
func (r *recorder) finish(last *sim.Sim, size int) {
	if r.recording != nil && size < largeCheckpoint {
		checkpoint, _ := last.Checkpoint() // A game that cannot save has ended for that.
		r.write(last.Tick(), nil, checkpoint)
	}
	r.close()
}

// write takes what retain and worth returned.
func (r *recorder) write(tick uint64, entry, checkpoint []byte) {
	if r.recording != nil && entry != nil {
		r.recording.Entry(tick, entry)
	}
	if r.recording != nil && checkpoint != nil {
		r.recording.Checkpoint(tick, checkpoint)
	}
}

func (r *recorder) close() {
	if r.recording != nil {
		r.recording.Close()
		r.recording = nil
	}
}
