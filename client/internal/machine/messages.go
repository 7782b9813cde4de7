package machine

import (
	"bytes"
	"fmt"
	"time"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/netcode/reliable"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// maxJoined bounds a frame or checkpoint that comes in pieces.
const maxJoined = 4 * game.MaxSave

// lockstep joins the pieces of frames and checkpoints, and knows which tick to aim commands at.
type lockstep struct {
	frame, checkpoint []byte
	nextChunk         uint32
	aim               uint64
}

func (l *lockstep) forgetPieces() { *l = lockstep{aim: l.aim} }

// Send queues a copy of a command, and returns its number.
func (m *Machine) Send(payload []byte, now time.Duration) (uint64, error) {
	if len(payload) > game.MaxMessage {
		return 0, fmt.Errorf("%w: a command of %d bytes is over the limit of %d", ErrTooLarge, len(payload), game.MaxMessage)
	}
	return m.push(reliable.Message{Tick: m.lockstep.aim, Payload: bytes.Clone(payload)}, now)
}

// ReportHash gives the server a lockstep state's hash to check.
func (m *Machine) ReportHash(tick uint64, hash uint32, now time.Duration) error {
	payload, err := (&wirev1.HashReport{Tick: tick, Hash: hash}).MarshalVT()
	if err == nil {
		_, err = m.push(reliable.Message{Kind: wirev1.MessageKind_MESSAGE_KIND_HASH_REPORT, Payload: payload}, now)
	}
	return err
}

func (m *Machine) push(message reliable.Message, now time.Duration) (uint64, error) {
	switch {
	case !m.active() || m.welcome == nil:
		return 0, ErrClosed
	case m.welcome.Spectator:
		return 0, ErrSpectator
	case m.outbox.Len() >= m.settings.MaxBacklog || m.outbox.Bytes()+len(message.Payload) > m.settings.MaxBacklogBytes:
		return 0, ErrBacklog
	}
	number, err := m.outbox.Push(message)
	m.transmit(now)
	return number, err
}

// Backlog is the number of commands that are not known to have committed.
func (m *Machine) Backlog() int { return m.outbox.Len() }

// Deliver hands over the messages that were held back while the app was busy.
func (m *Machine) Deliver(now time.Duration) {
	m.drainInbox(false)
	if m.current != nil {
		m.current.SetPosition(m.inbox.Position(), now)
	}
}

// drainInbox passes messages on. With force it ignores a busy app, which the inbox's window bounds.
func (m *Machine) drainInbox(force bool) {
	for force || !m.app.Busy() {
		message, ok := m.inbox.Pop()
		if !ok {
			return
		}
		m.inbox.Commit(message.Number)
		if !m.dispatch(message) {
			// The message cannot be had again, and there is never a silent gap.
			m.lockstep.forgetPieces()
			m.stats.Resyncs++
			m.app.Resync()
		}
	}
}

// dispatch reports false if a message makes no sense. One of an unknown kind is skipped.
func (m *Machine) dispatch(message reliable.Message) bool {
	switch message.Kind {
	case wirev1.MessageKind_MESSAGE_KIND_UNSPECIFIED:
		m.app.Event(message.Tick, message.Payload)
	case wirev1.MessageKind_MESSAGE_KIND_REJECTED:
		var rejected wirev1.Rejected
		if rejected.UnmarshalVT(message.Payload) != nil {
			return false
		}
		if len(rejected.Commands) == 0 {
			m.app.Rejected(0)
		}
		for _, command := range rejected.Commands {
			m.app.Rejected(command)
		}
	case wirev1.MessageKind_MESSAGE_KIND_FRAME_PIECE:
		m.lockstep.frame = append(m.lockstep.frame, message.Payload...)
		return len(m.lockstep.frame) <= maxJoined
	case wirev1.MessageKind_MESSAGE_KIND_FRAME:
		return m.takeFrame(message.Payload)
	case wirev1.MessageKind_MESSAGE_KIND_CHECKPOINT:
		return m.takeChunk(message.Payload)
	default:
	}
	return true
}

func (m *Machine) takeFrame(payload []byte) bool {
	l, frame := &m.lockstep, new(wirev1.Frame)
	if l.frame != nil {
		payload, l.frame = append(l.frame, payload...), nil
	}
	if frame.UnmarshalVT(payload) != nil {
		return false
	}
	l.aim = frame.Tick + uint64(frame.InputDelay)
	m.stats.Snapshots++
	m.app.Frame(frame)
	return true
}

func (m *Machine) takeChunk(payload []byte) bool {
	l := &m.lockstep
	var chunk wirev1.CheckpointChunk
	if chunk.UnmarshalVT(payload) != nil {
		return false
	}
	if chunk.Index == 0 {
		l.checkpoint, l.nextChunk = nil, 0
	}
	if chunk.Index != l.nextChunk {
		// The rest of a checkpoint whose start a resync skipped. Another follows.
		return true
	}
	l.checkpoint = append(l.checkpoint, chunk.Data...)
	if l.nextChunk++; l.nextChunk < chunk.Count {
		return len(l.checkpoint) <= maxJoined
	}
	checkpoint := new(wirev1.LockstepCheckpoint)
	if checkpoint.UnmarshalVT(l.checkpoint) != nil {
		return false
	}
	l.checkpoint, l.nextChunk = nil, 0
	m.app.Checkpoint(checkpoint)
	return true
}
