package cluster

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// keeper is where the journal and the drainer leave word for the keeping of a match that may park, and
// where that shows how it fares. None of its methods blocks.
type keeper struct {
	news chan struct{}
	// changed is set from an entry until a checkpoint is taken that covers it.
	changed atomic.Bool
	// restingSince is nil while the match is not resting.
	restingSince atomic.Pointer[time.Time]
	// leisure ends when the match is stranded: its node must stop, and no other can take it.
	leisure    context.Context
	endLeisure context.CancelFunc
	// failure is why the last checkpoint was not stored, or nil.
	failure atomic.Pointer[error]
	// stored is the newest checkpoint that storage is known to have, or nil.
	stored atomic.Pointer[storev1.Position]
}

func newKeeper(owned context.Context) *keeper {
	k := &keeper{news: make(chan struct{}, 1)}
	k.leisure, k.endLeisure = context.WithCancel(owned)
	return k
}

func (k *keeper) noteChange() {
	if k != nil && !k.changed.Load() {
		k.changed.Store(true)
		poke(k.news)
	}
}

func (k *keeper) noteResting(resting bool) {
	if k == nil {
		return
	}
	k.restingSince.Store(nil)
	if resting {
		k.restingSince.Store(new(time.Now()))
		poke(k.news)
	}
}

func (k *keeper) strand() {
	k.endLeisure()
	poke(k.news)
}

func (k *keeper) stranded() bool { return k.leisure.Err() != nil }

// problem is empty unless the last checkpoint was not stored.
func (k *keeper) problem() string {
	if k == nil || k.failure.Load() == nil {
		return ""
	}
	return strings.ToValidUTF8((*k.failure.Load()).Error(), "?")
}
