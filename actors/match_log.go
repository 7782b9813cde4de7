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
	last      atomic.Uint64
	committed atomic.Uint64
	// awaited is the tick whose commit is to wake the actor, or 0. Each side stores its own number
	// before it loads the other's, so at least one sees both, and the swap lets only one act on it.
	awaited atomic.Uint64
}

// commit reports whether the actor must be woken.
func (l *matchLog) commit(tick uint64) (wake bool) {
	for known := l.committed.Load(); tick > known && !l.committed.CompareAndSwap(known, tick); {
		known = l.committed.Load()
	}
	return l.takeAwaited()
}

// await reports whether the actor must be woken at once, because the commit came first.
func (l *matchLog) await(tick uint64) (wake bool) {
	l.awaited.Store(tick)
	return l.takeAwaited()
}

func (l *matchLog) takeAwaited() bool {
	awaited := l.awaited.Load()
	return awaited != 0 && awaited <= l.committed.Load() && l.awaited.CompareAndSwap(awaited, 0)
}

func (l *matchLog) Committed() uint64 { return l.committed.Load() }

func (l *matchLog) Stepping(entry *logv1.Entry) { l.use(func(j Journal) { j.Stepping(entry) }) }

func (l *matchLog) Append(tick uint64, entry []byte, urgent bool) {
	l.last.Store(tick)
	l.use(func(j Journal) { j.Append(tick, entry, urgent) })
}

func (l *matchLog) Checkpoint(tick uint64, checkpoint []byte) {
	l.last.Store(tick)
	l.use(func(j Journal) { j.Checkpoint(tick, checkpoint) })
}

func (l *matchLog) SeatsChanged() { l.use(Journal.SeatsChanged) }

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
