package actors

import (
	"sync"
	"sync/atomic"

	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// matchLog is a match's owner.Log. Entries go out to the Journal, and commits come back from any
// goroutine, without waking the actor unless someone is waiting for them.
type matchLog struct {
	life *lifecycle
	// mu keeps the Journal's calls apart when the watchdog and a slow actor both reach for it.
	mu      sync.Mutex
	journal Journal

	// last is the last tick that ran, for when the actor cannot be asked.
	last atomic.Uint64
	// stepping is the tick in progress. Only the actor uses it.
	stepping  uint64
	committed atomic.Uint64
	// awaited is the index whose commit is to wake the actor, or 0. Each side stores its own number
	// before it loads the other's, so at least one sees both, and the swap lets only one act on it.
	awaited atomic.Uint64
}

// commit reports whether the actor must be woken.
func (l *matchLog) commit(index uint64) (wake bool) {
	for known := l.committed.Load(); index > known && !l.committed.CompareAndSwap(known, index); {
		known = l.committed.Load()
	}
	return l.takeAwaited()
}

// await reports whether the actor must be woken at once, because the commit came first.
func (l *matchLog) await(index uint64) (wake bool) {
	l.awaited.Store(index)
	return l.takeAwaited()
}

func (l *matchLog) takeAwaited() bool {
	awaited := l.awaited.Load()
	return awaited != 0 && awaited <= l.committed.Load() && l.awaited.CompareAndSwap(awaited, 0)
}

func (l *matchLog) Committed() uint64 { return l.committed.Load() }

func (l *matchLog) Stepping(entry *logv1.Entry) {
	l.stepping = entry.Tick
	l.use(func(j Journal) { j.Stepping(entry) })
}

func (l *matchLog) Append(index uint64, entry []byte, urgent bool) {
	l.last.Store(l.stepping)
	l.use(func(j Journal) { j.Append(index, entry, urgent) })
}

func (l *matchLog) Checkpoint(index uint64, checkpoint []byte) {
	l.use(func(j Journal) { j.Checkpoint(index, checkpoint) })
}

func (l *matchLog) SeatsChanged() { l.use(Journal.SeatsChanged) }

func (l *matchLog) Report(report *logv1.Report) { l.use(func(j Journal) { j.Report(report) }) }

func (l *matchLog) CanSkip() (can bool) {
	l.use(func(j Journal) { can = j.CanSkip() })
	return can
}

func (l *matchLog) resting(resting bool) { l.use(func(j Journal) { j.Resting(resting) }) }

func (l *matchLog) ended(ending *logv1.Ending) {
	l.use(func(j Journal) { j.Ended(l.last.Load(), ending) })
}

func (l *matchLog) use(call func(Journal)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.life.closed() {
		call(l.journal)
	}
}
