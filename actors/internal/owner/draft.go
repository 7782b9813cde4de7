package owner

import (
	"slices"

	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// draft is the log entry of the tick in progress, or between ticks that of the last. It reuses its
// parts from one tick to the next.
type draft struct {
	logv1.Entry
	// grantsChanged tells that a seat was granted or freed in this tick.
	grantsChanged bool
	// admits tells that a player's claim was granted in this tick.
	admits bool
}

func (d *draft) reset(tick uint64) {
	d.Entry = logv1.Entry{Tick: tick, Inputs: d.Inputs[:0], Positions: d.Positions[:0], Commands: d.Commands[:0]}
	d.grantsChanged, d.admits = false, false
}

// end makes this tick the last, unless something else already has.
func (d *draft) end(reason logv1.Reason, detail string) {
	if d.Ending == nil {
		d.Ending = &logv1.Ending{Reason: reason, Detail: detail}
	}
}

// extend lengthens a list by one element, reusing the one that was there before.
func extend[T any](list *[]*T) *T {
	n := len(*list)
	*list = slices.Grow(*list, 1)[:n+1]
	if (*list)[n] == nil {
		(*list)[n] = new(T)
	}
	return (*list)[n]
}
