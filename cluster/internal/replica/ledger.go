package replica

import (
	"slices"
	"sync"
	"sync/atomic"

	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
)

// Ledger is the part of an Owner that a match's tick touches: the log, who must confirm it, and
// how far it has committed. It has a lock of its own, so its exported methods may be called at any
// time, beside calls into the Node.
type Ledger struct {
	sender Sender
	// touched is set when the log changes, and cleared when the owner has looked at it.
	touched atomic.Bool

	mu  sync.Mutex
	log Log
	// covered has the entries up to the log's checkpoint that a stream may yet need.
	covered [][]byte
	// committed never falls, and never passes the log's head.
	//
	// The commit rule: it rises only as far as every stream that is required has confirmed. Every
	// node that the record names as standby, or may have come to name, has such a stream. So
	// whichever node takes the match next has every tick up to committed.
	committed uint64
	// streams go to the standby and to the candidate. A stream joins before its peer can be named,
	// and leaves only once it cannot be, so no Append sees the list without a stream that the
	// commit rule needs.
	streams []*stream
	// match is nil until the record exists, and again once it is no longer this owner's. Nothing
	// commits while it is nil.
	match   Match
	closed  bool
	scratch peerv1.Message
}

// stream is how far one peer has come with the log. Only the Node changes it, with the ledger
// locked, so the Node may read it without the lock.
type stream struct {
	to NodeID
	id uint64
	// confirmed is the last tick that the peer holds. It never falls, and counts only with hasLog.
	confirmed uint64
	hasLog    bool
	// target is the owner's head when the peer was last sent what it lacked. Reaching it is catching up.
	// It stays as it is once the stream is required.
	target uint64
	// named is set once the record names the peer as standby.
	named bool
	// missing means that the peer has no such log. It may have taken the match, so the stream is
	// never repaired: only a change of the record lets commits go on.
	missing bool

	// takesPieces is false for a node of the first release, which is sent each checkpoint whole.
	takesPieces bool
	// awaitsCheckpoint means that the peer is sent no entries until a transfer has brought it one.
	awaitsCheckpoint bool
	// startsAt is the tick of the checkpoint that the peer was last sent, or is being sent.
	startsAt uint64
	// batchEnd, unless 0, is the last entry sent to a peer that is behind. The next batch waits for it.
	batchEnd  uint64
	batchSize int
}

func (s *stream) reached(tick uint64) bool { return s.hasLog && s.confirmed >= tick }

// required includes a candidate that has caught up, since from then on a write may name it.
func (s *stream) required() bool { return s.named || s.reached(s.target) }

// Append takes the entry of the next tick, and keeps it.
func (l *Ledger) Append(tick uint64, entry []byte, urgent bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed || !l.log.add(tick, entry) {
		return
	}
	l.touched.Store(true)
	for _, s := range l.streams {
		if s.live() {
			l.send(s, peerv1.Kind_KIND_ENTRY, tick, entry, urgent)
		}
	}
	l.applyCommitRule()
}

// Stepping tells the standby that the game is about to run the next tick, and waits for that word to
// leave. The caller appends that tick as urgent, and then calls Flush.
func (l *Ledger) Stepping() {
	l.tellStandby(&peerv1.Message{Stepping: true})
	l.Flush()
}

// Stuck tells the standby that the game is slow to return, and so may be about to kill this node.
func (l *Ledger) Stuck() { l.tellStandby(&peerv1.Message{Stuck: true}) }

func (l *Ledger) tellStandby(probe *peerv1.Message) {
	l.locked(func() {
		for _, s := range l.streams {
			if s.named && !s.missing {
				probe.Kind, probe.Stream, probe.Tick, probe.Urgent = peerv1.Kind_KIND_PROBE, s.id, l.log.Head(), true
				l.sender.Send(s.to, probe)
			}
		}
	})
}

// Flush waits a moment for what is queued for the standby to leave the process.
func (l *Ledger) Flush() {
	var standby NodeID
	l.locked(func() {
		if i := slices.IndexFunc(l.streams, func(s *stream) bool { return s.named }); i >= 0 {
			standby = l.streams[i].to
		}
	})
	if standby != 0 {
		l.sender.Flush(standby)
	}
}

// Checkpoint takes the match as it is after a tick, and keeps it. One comes before any entry.
func (l *Ledger) Checkpoint(tick uint64, checkpoint []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return
	}
	l.rebase(tick, checkpoint)
	l.touched.Store(true)
	for _, s := range l.streams {
		if !s.awaitsCheckpoint && !l.inPieces(s) {
			l.send(s, peerv1.Kind_KIND_CHECKPOINT, tick, checkpoint, false)
		}
	}
}

// CheckpointSize is the length of the last checkpoint: the game's save, with the seats and their
// outboxes. It is what a move or a new standby has to copy.
func (l *Ledger) CheckpointSize() (bytes int) {
	l.locked(func() { bytes = len(l.log.Checkpoint) })
	return bytes
}

func (l *Ledger) applyCommitRule() {
	tick := l.log.Head()
	for _, s := range l.streams {
		if s.required() {
			tick = min(tick, s.confirmed)
		}
	}
	if l.match != nil && tick > l.committed {
		l.committed = tick
		l.match.Commit(tick)
	}
}

func (l *Ledger) send(s *stream, kind peerv1.Kind, tick uint64, data []byte, urgent bool) {
	if !s.missing {
		m := &l.scratch
		m.Kind, m.Stream, m.Tick, m.Data, m.Urgent = kind, s.id, tick, data, urgent
		l.sender.Send(s.to, m)
		m.Data = nil
	}
}

// The methods that follow are the Node's.

func (l *Ledger) locked(do func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	do()
}

// open lets ticks commit.
func (l *Ledger) open(match Match) { l.locked(func() { l.match = match }) }

// close comes before the streams are taken away, or the commit rule would wait for nobody.
func (l *Ledger) close() { l.locked(func() { l.match, l.closed = nil, true }) }

// commit applies the commit rule, and tells where that leaves the log.
func (l *Ledger) commit() (committed, head uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.applyCommitRule()
	return l.committed, l.log.Head()
}

func (l *Ledger) head() (tick uint64) {
	l.locked(func() { tick = l.log.Head() })
	return tick
}

func (l *Ledger) empty() (empty bool) {
	l.locked(func() { empty = l.log.empty() })
	return empty
}

func (l *Ledger) copyOfLog() (log Log) {
	l.locked(func() { log = l.log.clone() })
	return log
}

// add starts a stream, with all of the log that its peer lacks.
func (l *Ledger) add(s *stream) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s.target = l.log.Head()
	l.streams = append(l.streams, s)
	l.sendUnconfirmed(s)
}

func (l *Ledger) remove(s *stream) {
	l.locked(func() { l.streams = slices.DeleteFunc(l.streams, func(other *stream) bool { return other == s }) })
}

// hasAllCommitted reports whether a candidate may be named. Once true it stays so, since the
// stream is required from then on.
func (l *Ledger) hasAllCommitted(s *stream) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return s.required() && s.reached(l.committed)
}

// endIn ends the log in a checkpoint, unless it has gone past that.
func (l *Ledger) endIn(tick uint64, checkpoint []byte) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if tick != l.log.Head() {
		return false
	}
	l.rebase(tick, checkpoint)
	return true
}
