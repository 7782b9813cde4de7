package replay

import (
	"cmp"
	"fmt"
	"io"
	"sync"
)

// keptBuffer is the most memory that a segment holds on to between writes.
const keptBuffer = 16 << 10

// Segment is one owner's stretch of a match. Its methods never wait for the disk, and keep none of
// the bytes that they are given. After a failure they do nothing.
type Segment struct {
	recorder *Recorder
	matchID  string
	epoch    uint64

	mu      sync.Mutex
	pending []byte
	size    int64
	queued  bool
	stopped bool
	failure error

	// The rest is the writer's alone.
	file     io.WriteCloser
	spare    []byte
	finished bool
}

// Checkpoint records the state after a tick. A segment must open with one.
func (s *Segment) Checkpoint(tick uint64, checkpoint []byte) {
	s.add(record{kindCheckpoint, tick, checkpoint})
}

// Schema records what the game's bytes mean. It follows the opening checkpoint.
func (s *Segment) Schema(encoded []byte) { s.add(record{kind: kindSchema, data: encoded}) }

// Entry records a tick that has committed.
func (s *Segment) Entry(tick uint64, entry []byte) { s.add(record{kindEntry, tick, entry}) }

// Close finishes the segment, and has it written at once, since its replay may be asked for next.
func (s *Segment) Close() {
	s.add(record{kind: kindClose})
	signal(s.recorder.hurry)
}

func (s *Segment) add(r record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped || s.size == 0 && r.kind == kindClose {
		return
	}
	settings, length := &s.recorder.config.Settings, int64(len(r.data))
	switch {
	case s.size+length > settings.MaxSegmentBytes:
		s.failure = fmt.Errorf("the segment has reached its limit of %d bytes", settings.MaxSegmentBytes)
	case s.recorder.pending.Load()+length > settings.MaxPendingBytes:
		s.failure = fmt.Errorf("the disk is behind by the limit of %d bytes", settings.MaxPendingBytes)
	default:
		before := len(s.pending)
		if s.size == 0 {
			s.pending = appendRecord(appendPreamble(s.pending), record{kindOwner, s.epoch, []byte(s.recorder.config.Node)})
		}
		s.pending = appendRecord(s.pending, r)
		added := int64(len(s.pending) - before)
		s.size += added
		s.recorder.pending.Add(added)
	}
	s.stopped = s.failure != nil || r.kind == kindClose
	if !s.queued {
		s.queued = true
		s.recorder.enqueue(s)
	}
}

// flush returns the error that stopped the recording, once.
func (s *Segment) flush() error {
	s.mu.Lock()
	data, last, failure := s.pending, s.stopped, s.failure
	s.pending, s.spare, s.queued = s.spare, nil, false
	s.mu.Unlock()
	defer s.recorder.pending.Add(-int64(len(data)))
	if s.finished {
		return nil
	}
	err := s.write(data)
	if err == nil && !last {
		if cap(data) <= keptBuffer {
			s.spare = data[:0]
		}
		return nil
	}
	s.finished = true
	s.mu.Lock()
	s.stopped = true
	s.mu.Unlock()
	if s.file != nil {
		err = cmp.Or(err, s.file.Close())
	}
	return cmp.Or(failure, err)
}

func (s *Segment) write(data []byte) error {
	if len(data) == 0 {
		return nil
	}
	if s.file == nil {
		file, err := s.recorder.create(s.matchID, s.epoch)
		if err != nil {
			return err
		}
		s.file = file
	}
	_, err := s.file.Write(data)
	return err
}
