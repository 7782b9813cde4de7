// Package feed holds the ticks that a match's spectators have yet to be shown. However many
// spectators there are, and whatever their delays, a tick is held once.
package feed

import (
	"time"

	"github.com/rally/rally/internal/base/ring"
	"github.com/rally/rally/internal/sim"
	"github.com/rally/rally/internal/sim/schema"
	"github.com/rally/rally/internal/sim/view"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// Frame is one tick.
type Frame struct {
	// Index is that of the tick's entry in the log. It is 0 for a former owner's, which has committed.
	Index, Tick uint64
	Ran, Due    time.Duration
	// View is nil unless a snapshot is due.
	View *view.View
	// State is a checkpoint, for the lockstep spectators who are owed one.
	Messages, State []*sim.Message
	Round           *logv1.FeedRound
	Asleep          bool
	// Final tells that no view may follow for long, so this one must not be left out.
	Final bool
	// Last stands for the end of the match, and is shown with the frame before it.
	Last bool
	// Gap tells that messages before this frame were left out.
	Gap bool

	// change stands in for View in a feed that is compact.
	change *logv1.ViewChange
}

// Feed is a queue of frames, with one reader for each delay.
type Feed struct {
	schema *schema.Schema
	// compactor is nil for a feed whose frames wait only for their commit, and can keep their views.
	compactor *compactor
	frames    ring.Queue[Frame]
	// first is the number of the oldest frame. No reader's next is below it.
	first   uint64
	readers map[time.Duration]*reader
}

type reader struct {
	next    uint64
	builder view.Builder
	// shown is the last view that was built from the changes.
	shown *view.View
}

// NewLive returns a feed for spectators with no delay.
func NewLive() *Feed { return &Feed{readers: map[time.Duration]*reader{}} }

// NewDelayed returns a feed that stays within MaxBytes. The schema may be nil.
func NewDelayed(types *schema.Schema) *Feed {
	return &Feed{schema: types, compactor: new(compactor), readers: map[time.Duration]*reader{}}
}

// Open adds the reader for a delay, unless there is one. It begins with the next frame.
func (f *Feed) Open(delay time.Duration) {
	if f.readers[delay] != nil {
		return
	}
	f.open(delay, f.first+uint64(f.frames.Len()))
	if f.compactor != nil {
		f.compactor.startOver()
	}
}

func (f *Feed) open(delay time.Duration, next uint64) *reader {
	r := &reader{next: next}
	r.builder.SetSchema(f.schema)
	f.readers[delay] = r
	return r
}

// Close removes a reader.
func (f *Feed) Close(delay time.Duration) {
	delete(f.readers, delay)
	f.trim()
}

// Push adds a frame, if anyone is to read it.
func (f *Feed) Push(frame Frame) {
	if len(f.readers) == 0 {
		return
	}
	if f.compactor != nil {
		f.compactor.compact(&frame, f.Longest())
	}
	f.frames.Push(frame)
}

// Longest is the greatest delay of any reader.
func (f *Feed) Longest() (longest time.Duration) {
	for delay := range f.readers {
		longest = max(longest, delay)
	}
	return longest
}

// DueAt is when a reader is to show its next frame. It reports false until that has committed.
func (f *Feed) DueAt(delay time.Duration, committed uint64) (time.Duration, bool) {
	at := int(f.readers[delay].next - f.first)
	if at == f.frames.Len() || f.frames.At(at).Index > committed {
		return 0, false
	}
	return f.frames.At(at).Ran + delay, true
}

// Read returns a reader's next frame, which there must be.
func (f *Feed) Read(delay time.Duration) Frame {
	r := f.readers[delay]
	frame := *f.frames.At(int(r.next - f.first))
	if frame.change != nil {
		frame.View = r.play(frame.change)
	}
	r.next++
	if r.next == f.first+1 {
		f.trim()
	}
	return frame
}

// play gives nil for a view over the limits, which cannot come of what a Recorder wrote.
func (r *reader) play(change *logv1.ViewChange) *view.View {
	built, err := r.builder.Play(change)
	if err == nil {
		r.shown = built
	}
	return built
}

// trim drops the frames that every reader has passed.
func (f *Feed) trim() {
	least := f.first + uint64(f.frames.Len())
	for _, r := range f.readers {
		least = min(least, r.next)
	}
	for ; f.first < least; f.first++ {
		if frame := f.frames.Pop(); f.compactor != nil {
			f.compactor.free(&frame)
		}
	}
}
