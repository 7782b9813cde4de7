package replica

import (
	"math"

	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
)

// This file is the part of a Ledger that brings a stream up to the head of the log.

const (
	// maxInline is the largest checkpoint that travels among the entries. A larger one waits its turn
	// in the peer's lane.
	maxInline = 4 << 10
	// A stream that is behind is sent its entries a batch at a time. Each batch is twice the last, so
	// that the stream gains on a match that logs quickly.
	firstBatch, lastBatch = minWindow, 16 << 20
)

// checkpoint is the encoded match after a tick.
type checkpoint struct {
	tick  uint64
	bytes []byte
}

func (c checkpoint) large() bool { return len(c.bytes) > maxInline }

// inPieces reports whether the last checkpoint reaches a peer by way of its lane.
func (l *Ledger) inPieces(s *stream) bool { return s.takesPieces && len(l.log.Checkpoint) > maxInline }

// live means that the peer has been sent all of the log, and gets each new entry.
func (s *stream) live() bool { return !s.awaitsCheckpoint && s.batchEnd == 0 }

// needsAfter is the tick after which the peer may yet have to be sent entries.
func (s *stream) needsAfter() uint64 {
	switch {
	case s.missing:
		return math.MaxUint64
	case s.hasLog && !s.awaitsCheckpoint:
		return s.confirmed
	default:
		return s.startsAt
	}
}

// rebase takes a checkpoint. Of the entries that it covers, those that a stream may need are kept,
// so that no commit has to wait for a checkpoint to be sent.
func (l *Ledger) rebase(tick uint64, checkpoint []byte) {
	if tick < l.log.Base {
		return
	}
	needed := tick
	for _, s := range l.streams {
		needed = min(needed, s.needsAfter())
	}
	var covered [][]byte
	if tick <= l.log.Head() {
		for t := max(needed, l.oldest()) + 1; t <= tick; t++ {
			covered = append(covered, l.entry(t))
		}
	}
	l.covered = covered
	l.log.rebase(tick, checkpoint)
}

// oldest is the tick after which the ledger has every entry.
func (l *Ledger) oldest() uint64 { return l.log.Base - uint64(len(l.covered)) }

func (l *Ledger) entry(tick uint64) []byte {
	if tick <= l.log.Base {
		return l.covered[tick-l.oldest()-1]
	}
	return l.log.Entries[tick-l.log.Base-1]
}

// repair sends again what a peer has not confirmed.
func (l *Ledger) repair(s *stream) {
	l.locked(func() {
		if !s.awaitsCheckpoint {
			s.batchSize = 0
			l.sendUnconfirmed(s)
		}
	})
}

func (l *Ledger) sendUnconfirmed(s *stream) {
	log := &l.log
	switch {
	case s.hasLog && s.confirmed >= l.oldest():
		l.sendBatch(s, s.confirmed)
	case l.inPieces(s):
		s.awaitsCheckpoint, s.startsAt, s.batchEnd = true, math.MaxUint64, 0
	default:
		s.startsAt = log.Base
		l.send(s, peerv1.Kind_KIND_CHECKPOINT, log.Base, log.Checkpoint, log.Base == log.Head())
		l.sendBatch(s, log.Base)
	}
}

func (l *Ledger) sendBatch(s *stream, after uint64) {
	head := l.log.Head()
	if !s.required() {
		s.target = head
	}
	s.batchEnd, s.batchSize = 0, min(max(2*s.batchSize, firstBatch), lastBatch)
	for tick, room := after+1, s.batchSize; tick <= head && s.batchEnd == 0; tick++ {
		entry := l.entry(tick)
		room -= len(entry)
		if room <= 0 && tick < head {
			s.batchEnd = tick
		}
		l.send(s, peerv1.Kind_KIND_ENTRY, tick, entry, tick == head || tick == s.batchEnd)
	}
}

// confirm reports whether that was news.
func (l *Ledger) confirm(s *stream, tick uint64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if s.reached(tick) || tick > l.log.Head() {
		return false
	}
	if s.awaitsCheckpoint && !s.required() {
		// The peer is not required until it has the ticks that ran while its checkpoint was on the way.
		s.target = l.log.Head()
	}
	s.confirmed, s.hasLog = tick, true
	if s.awaitsCheckpoint && tick >= l.oldest() || s.batchEnd != 0 && tick >= s.batchEnd {
		s.awaitsCheckpoint = false
		l.sendUnconfirmed(s)
	}
	return true
}

func (l *Ledger) latest() (latest checkpoint) {
	l.locked(func() { latest = checkpoint{l.log.Base, l.log.Checkpoint} })
	return latest
}

// beginTransfer returns the checkpoint to send, and keeps the entries after it for a peer that will
// start from there.
func (l *Ledger) beginTransfer(s *stream) checkpoint {
	l.mu.Lock()
	defer l.mu.Unlock()
	s.startsAt = l.log.Base
	return checkpoint{l.log.Base, l.log.Checkpoint}
}
