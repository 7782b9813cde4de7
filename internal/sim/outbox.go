package sim

import (
	"github.com/rally/rally/game"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// An outbox over either limit is emptied, and its client gets a resync. The limits are part of
// what makes a log replay the same way, so they are not settings.
const (
	MaxOutboxMessages = 16384
	MaxOutboxBytes    = 2 << 20
)

// Message is a reliable message from the server. Many outboxes share one, so it never changes.
type Message struct {
	Kind    wirev1.MessageKind
	Tick    uint64
	Payload []byte
}

// StoreMessages gives messages in the form that the log has.
func StoreMessages(messages []*Message) (stored []*logv1.Message) {
	for _, m := range messages {
		stored = append(stored, &logv1.Message{Kind: int32(m.Kind), Tick: m.Tick, Payload: m.Payload})
	}
	return stored
}

// LoadMessages undoes StoreMessages.
func LoadMessages(stored []*logv1.Message) (messages []*Message) {
	for _, m := range stored {
		messages = append(messages, &Message{Kind: wirev1.MessageKind(m.Kind), Tick: m.Tick, Payload: m.Payload})
	}
	return messages
}

// Outbox holds the messages that a client has not acknowledged. Its zero value is empty.
//
// Messages are numbered from 1 without gaps, and no number is used twice. At all times
// Lost <= Position <= Last(), and none of the three goes back. So a client that has everything up
// to n can be sent all the rest if n >= Position, and has missed something for good if n < Lost.
type Outbox struct {
	// Position is the number of the last message that has left the outbox, acknowledged or lost.
	Position uint64
	// Lost is the number of the last message that left it unacknowledged, or 0.
	Lost uint64

	// messages are numbered from Position+1. An element is never overwritten, since slices of them
	// wait for commits and cross to other goroutines.
	messages []*Message
	// These sum the payloads in messages, and pass their limits by at most one message. Lockstep
	// checkpoints are counted apart, as one alone can be larger than the limit for events.
	eventBytes, checkpointBytes int
}

// Last is the number of the newest message.
func (o *Outbox) Last() uint64 { return o.Position + uint64(len(o.messages)) }

// After lists the messages above a number. The outbox never overwrites what it returns.
func (o *Outbox) After(number uint64) (first uint64, messages []*Message) {
	number = min(max(number, o.Position), o.Last())
	return number + 1, o.messages[number-o.Position : len(o.messages) : len(o.messages)]
}

// Add numbers a message. If that overflows the outbox, the older messages are lost.
func (o *Outbox) Add(message *Message) {
	if len(o.messages) >= MaxOutboxMessages || o.eventBytes > MaxOutboxBytes || o.checkpointBytes > 2*game.MaxSave {
		o.discard()
	}
	o.messages = append(o.messages, message)
	*o.bytesOf(message) += len(message.Payload)
}

// Acknowledge frees the messages up to a number.
func (o *Outbox) Acknowledge(number uint64) {
	for o.Position < number && len(o.messages) > 0 {
		*o.bytesOf(o.messages[0]) -= len(o.messages[0].Payload)
		o.messages = o.messages[1:]
		o.Position++
	}
	// An empty slice would keep its array, and the messages in it, alive.
	if len(o.messages) == 0 && cap(o.messages) > 64 {
		o.messages = nil
	}
}

func (o *Outbox) discard() {
	if len(o.messages) > 0 {
		*o = Outbox{Position: o.Last(), Lost: o.Last()}
	}
}

func (o *Outbox) bytesOf(message *Message) *int {
	if message.Kind == wirev1.MessageKind_MESSAGE_KIND_CHECKPOINT {
		return &o.checkpointBytes
	}
	return &o.eventBytes
}
