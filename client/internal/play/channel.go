package play

import (
	"github.com/rally/rally/internal/netcode/reliable"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// maxBacklog and maxBacklogBytes bound the commands that have not committed.
const (
	maxBacklog      = 8192
	maxBacklogBytes = 4 << 20
)

// Receiver is the part of an App that takes reliable messages: each once, in order, or else a Resync.
type Receiver interface {
	// Busy holds back messages until Session.Deliver is called.
	Busy() bool
	Event(tick uint64, payload []byte)
	Rejected(command uint64)
	Reply(*wirev1.Reply)
	Frame(*wirev1.Frame)
	Checkpoint(*wirev1.LockstepCheckpoint)
	Resync()
}

// channel is a session's reliable messages, in both directions. It outlives links and owners.
type channel struct {
	app Receiver
	// outbox holds the commands that are not known to have committed, within the backlog's bounds.
	outbox reliable.Outbox
	// inbox's position is the last message handed to the app. What a busy app has not taken stays
	// within its window, and the server keeps the rest.
	inbox  reliable.Inbox
	joiner joiner
	// commandTick is the tick that a command is meant for, from the newest lockstep frame.
	commandTick uint64

	// result is one that was too large for the match's end.
	result []byte

	frames, resyncs uint64
}

// push queues a message for the server, and keeps its payload.
func (c *channel) push(message reliable.Message) (uint64, error) {
	if c.outbox.Len() >= maxBacklog || c.outbox.Bytes()+len(message.Payload) > maxBacklogBytes {
		return 0, ErrBacklog
	}
	return c.outbox.Push(message)
}

// align takes up where a welcome says that the seat stands, and reports whether messages were lost
// either way. The request is the resume that it answers, or nil for a hello.
func (c *channel) align(w *wirev1.Welcome, request *wirev1.Resume) (gap bool) {
	// Positions that do not meet mean a gap, whether or not the server has said so.
	first := request == nil
	skipped := func() bool { return w.NextMessage > c.inbox.Position()+1 }
	rewound := !first && w.NextCommand < request.FirstPending
	gap = w.Resync || rewound || (!first && skipped())
	if gap {
		// What a busy app has not taken comes before the gap, and may close it.
		c.flush()
	}
	if first || w.Resync || skipped() {
		c.inbox.Reset(w.NextMessage)
		c.joiner = joiner{}
	}
	c.inbox.DropWaiting()
	if first || rewound {
		c.outbox.Renumber(w.NextCommand)
	}
	c.outbox.Release(w.NextCommand - 1)
	return gap
}

// deliver hands on messages for as long as the app takes them.
func (c *channel) deliver() {
	for !c.app.Busy() && c.deliverNext() {
	}
}

// flush hands on all messages, also to a busy app. The inbox's window bounds them.
func (c *channel) flush() {
	for c.deliverNext() {
	}
}

func (c *channel) deliverNext() bool {
	message, ok := c.inbox.Pop()
	if !ok {
		return false
	}
	c.inbox.Commit(message.Number)
	if c.dispatch(message) != nil {
		// The message cannot be had again, and there is never a silent gap.
		c.joiner = joiner{}
		c.resync()
	}
	return true
}

func (c *channel) resync() {
	c.resyncs++
	c.app.Resync()
}

// dispatch fails if a message makes no sense. One of an unknown kind is skipped.
func (c *channel) dispatch(message reliable.Message) error {
	switch message.Kind {
	case wirev1.MessageKind_MESSAGE_KIND_UNSPECIFIED:
		c.app.Event(message.Tick, message.Payload)
	case wirev1.MessageKind_MESSAGE_KIND_REJECTED:
		var rejected wirev1.Rejected
		if err := rejected.UnmarshalVT(message.Payload); err != nil {
			return err
		}
		if len(rejected.Commands) == 0 {
			c.app.Rejected(0)
		}
		for _, command := range rejected.Commands {
			c.app.Rejected(command)
		}
	case wirev1.MessageKind_MESSAGE_KIND_REPLY:
		reply := new(wirev1.Reply)
		if err := reply.UnmarshalVT(message.Payload); err != nil {
			return err
		}
		c.app.Reply(reply)
	case wirev1.MessageKind_MESSAGE_KIND_RESULT:
		c.result = message.Payload
	case wirev1.MessageKind_MESSAGE_KIND_FRAME_PIECE:
		return c.joiner.addFramePiece(message.Payload)
	case wirev1.MessageKind_MESSAGE_KIND_FRAME:
		frame, err := c.joiner.endFrame(message.Payload)
		if err != nil {
			return err
		}
		c.commandTick = frame.Tick + uint64(frame.InputDelay)
		c.frames++
		c.app.Frame(frame)
	case wirev1.MessageKind_MESSAGE_KIND_CHECKPOINT:
		checkpoint, err := c.joiner.addChunk(message.Payload)
		if checkpoint != nil {
			c.app.Checkpoint(checkpoint)
		}
		return err
	default:
	}
	return nil
}
