package feed

import (
	"slices"
	"time"

	"github.com/rally/rally/internal/base/ring"
	"github.com/rally/rally/internal/sim"
	"github.com/rally/rally/internal/sim/view"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// Export describes the feed for the match's next owner, as of a time. It shares only what never changes.
func (f *Feed) Export(now time.Duration) *logv1.Feed {
	exported := &logv1.Feed{Gap: f.compactor != nil && f.compactor.skipping}
	for i := range f.frames.Len() {
		frame := f.frames.At(i)
		exported.Frames = append(exported.Frames, &logv1.FeedFrame{
			Tick: frame.Tick, RanNsAgo: int64(now - frame.Ran), DueNsAgo: int64(now - frame.Due), Asleep: frame.Asleep, Gap: frame.Gap,
			View: frame.change, Messages: sim.StoreMessages(frame.Messages), State: sim.StoreMessages(frame.State), Round: frame.Round,
		})
	}
	for delay, r := range f.readers {
		place := &logv1.FeedReader{DelayNs: int64(delay), Next: uint32(r.next - f.first)}
		if r.shown != nil {
			place.View = new(view.Recorder).Record(r.shown)
		}
		exported.Readers = append(exported.Readers, place)
	}
	return exported
}

// Importable reports whether an exported feed is well formed.
func Importable(exported *logv1.Feed) bool {
	return !slices.ContainsFunc(exported.GetFrames(), func(frame *logv1.FeedFrame) bool { return !view.Playable(frame.GetView()) }) &&
		!slices.ContainsFunc(exported.GetReaders(), func(r *logv1.FeedReader) bool {
			return int(r.GetNext()) > len(exported.GetFrames()) || !view.Playable(r.GetView())
		})
}

// Import puts the former owner's frames ahead of this feed's, none of which has been read, and takes
// its readers in place of this one's. Their ages count back from a time.
func (f *Feed) Import(exported *logv1.Feed, from time.Duration) {
	own := f.frames
	f.frames, f.first = ring.Queue[Frame]{}, 0
	for _, stored := range exported.GetFrames() {
		frame := Frame{
			Tick: stored.Tick, Ran: from - time.Duration(stored.RanNsAgo), Due: from - time.Duration(stored.DueNsAgo), Asleep: stored.Asleep, Gap: stored.Gap,
			Messages: sim.LoadMessages(stored.Messages), State: sim.LoadMessages(stored.State), Round: stored.Round,
		}
		if f.compactor != nil {
			frame.change = stored.View
			f.compactor.count(&frame, 1)
		}
		f.frames.Push(frame)
	}
	if exported.GetGap() && own.Len() > 0 {
		own.At(0).Gap = true
	} else if exported.GetGap() && f.compactor != nil {
		f.compactor.skipping = true
	}
	for own.Len() > 0 {
		f.frames.Push(own.Pop())
	}
	clear(f.readers)
	for _, place := range exported.GetReaders() {
		if r := f.open(time.Duration(place.DelayNs), uint64(place.Next)); place.View != nil {
			r.play(place.View)
		}
	}
	f.trim()
}
