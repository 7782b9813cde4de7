package reliable

import (
	"fmt"

	"github.com/rally/rally/internal/base/ring"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// ErrTooLarge is returned for a payload over MaxMessage.
var ErrTooLarge = fmt.Errorf("message is over the limit of %d bytes", MaxMessage)

// Message is a whole reliable message. Its payload is shared, and never changed.
type Message struct {
	Number  uint64
	Kind    wirev1.MessageKind
	Tick    uint64
	Payload []byte
}

// Outbox holds the messages that the peer's position has not passed. The caller bounds it, by Len
// and Bytes. The zero value is empty, and numbers its messages from 1.
type Outbox struct {
	// position is the last message released. Only the peer's position moves it, and never a
	// packet's acknowledgement: a peer that has a message may still die before it commits.
	position uint64
	// messages are numbered from position+1 without a gap. Nothing in them says what has been
	// sent, which each Conn keeps for itself, so a new link starts again from the first.
	messages ring.Queue[Message]
	// bytes is the sum of their payloads' lengths.
	bytes int
}

// Push adds a message under the next number, which it returns. It keeps the payload.
func (o *Outbox) Push(message Message) (uint64, error) {
	if len(message.Payload) > MaxMessage {
		return 0, ErrTooLarge
	}
	message.Number = o.Next()
	o.messages.Push(message)
	o.bytes += len(message.Payload)
	return message.Number, nil
}

// Release forgets the messages up to position. It ignores the part of a position that is past them all.
func (o *Outbox) Release(position uint64) {
	for o.position < position && o.messages.Len() > 0 {
		o.bytes -= len(o.messages.Pop().Payload)
		o.position++
	}
}

// Renumber makes next the number of the first message held, or of the first to come. No Conn may
// have sent from the outbox yet.
func (o *Outbox) Renumber(next uint64) {
	o.position = next - 1
	for i := range o.messages.Len() {
		o.messages.At(i).Number = next + uint64(i)
	}
}

// Position is the number of the last message released.
func (o *Outbox) Position() uint64 { return o.position }

// Next is the number that Push will give.
func (o *Outbox) Next() uint64 { return o.position + uint64(o.messages.Len()) + 1 }

// Len is the number of messages held.
func (o *Outbox) Len() int { return o.messages.Len() }

// Bytes is the size of their payloads.
func (o *Outbox) Bytes() int { return o.bytes }

// Get returns a message that lies between Position and Next.
func (o *Outbox) Get(number uint64) Message {
	return *o.messages.At(int(number - o.position - 1))
}
