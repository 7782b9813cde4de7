package feed

import (
	"time"

	"github.com/rally/rally/internal/sim"
	"github.com/rally/rally/internal/sim/view"
)

const (
	// MaxBytes bounds the views and messages in a delayed feed. Each has half, and may pass that by one frame's.
	MaxBytes = 64 << 20
	share    = MaxBytes / 2
	// messageOverhead is the memory that a message takes besides its payload.
	messageOverhead = 64
)

// compactor keeps a delayed feed within its limit. Views are thinned evenly, which loses no state.
// Messages cannot be, so a stretch of them is left out, and the frame after it says so.
type compactor struct {
	recorder                view.Recorder
	viewBytes, messageBytes int
	// nextViewAt is when the views so far are paid for, at the rate that fills their share in the longest delay.
	nextViewAt time.Duration
	// skipping lasts until there is room for a good while, so that spectators seldom have to resync.
	skipping bool
}

// startOver makes the next view whole, for a new reader.
func (c *compactor) startOver() { c.recorder, c.nextViewAt = view.Recorder{}, 0 }

func (c *compactor) compact(f *Frame, longest time.Duration) {
	if f.View != nil && c.viewBytes < share && (f.Final || f.Ran >= c.nextViewAt) {
		f.change = c.recorder.Record(f.View)
		cost := time.Duration(float64(longest) * float64(view.ChangeBytes(f.change)) / share)
		// What went unused in the last second is carried over, so that one large view costs no others.
		c.nextViewAt = max(c.nextViewAt, f.Ran-time.Second) + cost
	}
	f.View = nil
	if c.skipping && (c.messageBytes <= share/2 || f.Last) {
		c.skipping, f.Gap = false, true
	}
	c.skipping = c.skipping || c.messageBytes >= share && len(f.Messages)+len(f.State) > 0
	if c.skipping {
		f.Messages, f.State = nil, nil
	}
	c.count(f, 1)
}

func (c *compactor) free(f *Frame) { c.count(f, -1) }

func (c *compactor) count(f *Frame, sign int) {
	if f.change != nil {
		c.viewBytes += sign * view.ChangeBytes(f.change)
	}
	for _, messages := range [][]*sim.Message{f.Messages, f.State} {
		for _, message := range messages {
			c.messageBytes += sign * (len(message.Payload) + messageOverhead)
		}
	}
}
