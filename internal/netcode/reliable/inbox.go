package reliable

import (
	"bytes"
	"errors"

	"github.com/rally/rally/internal/base/ring"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// Why an Inbox did not keep a message.
var (
	ErrMalformed    = errors.New("malformed message")
	ErrBeyondWindow = errors.New("message beyond the window")
)

const maxFragments = (MaxMessage + FragmentSize - 1) / FragmentSize

// Inbox turns fragments, repeats and early arrivals into each message once, in order. It holds at
// most a window's worth past its position. The zero value expects message 1.
type Inbox struct {
	// position is the last message committed, and only Reset lowers it. The sender forgets what
	// it has passed, so it must never pass a message that could still be lost on this side.
	position uint64
	// popped holds the sizes of the messages that Pop has returned and Commit has not passed, and
	// ready the whole messages that follow those. Together they run from position+1 without a gap,
	// so a lower number is a repeat.
	popped ring.Queue[int]
	ready  ring.Queue[Message]
	// waiting holds the messages that are early or incomplete. Their numbers follow those of ready,
	// and are at most position+WindowMessages. If the next in turn is here, it is incomplete.
	waiting map[uint64]*assembly
	// bytes sums the payloads of all three, and is at most WindowBytes. No message counts for more
	// here than it does at the sender, so one that is within the sender's window always fits.
	bytes int
}

type assembly struct {
	message   Message
	fragments uint32
	missing   uint32
	has       [maxFragments]bool
	// charged is its part of Inbox.bytes: every fragment but the last, and that too once it has come.
	charged int
}

// Reset forgets everything, and expects next as the next message.
func (in *Inbox) Reset(next uint64) { *in = Inbox{position: next - 1} }

// Accept takes the messages of one envelope, and copies those that it keeps. After an error the
// envelope must not be acknowledged, though its other messages were kept.
func (in *Inbox) Accept(messages []*wirev1.Message) error {
	var number uint64
	var failure error
	for i, message := range messages {
		switch {
		case message.Number != 0:
			number = message.Number
		case i == 0:
			return ErrMalformed
		default:
			number++
		}
		if err := in.accept(number, message); err != nil {
			failure = err
		}
	}
	return failure
}

func (in *Inbox) accept(number uint64, m *wirev1.Message) error {
	next := in.expected()
	switch {
	case !wellCut(m):
		return ErrMalformed
	case number < next:
		return nil
	case number-in.position > WindowMessages:
		return ErrBeyondWindow
	}
	if number == next && m.Fragments == 0 && in.waiting[number] == nil {
		if !in.charge(len(m.Payload)) {
			return ErrBeyondWindow
		}
		in.ready.Push(Message{Number: number, Kind: m.Kind, Tick: m.Tick, Payload: bytes.Clone(m.Payload)})
	} else if err := in.assemble(number, m); err != nil {
		return err
	}
	in.promote()
	return nil
}

// promote readies the waiting messages whose turn has come.
func (in *Inbox) promote() {
	for a := in.waiting[in.expected()]; a != nil && a.missing == 0; a = in.waiting[in.expected()] {
		delete(in.waiting, a.message.Number)
		in.ready.Push(a.message)
	}
}

func wellCut(m *wirev1.Message) bool {
	size := len(m.Payload)
	switch {
	case m.Fragments == 0:
		return m.Fragment == 0 && size <= FragmentSize
	case m.Fragments == 1 || m.Fragments > maxFragments || m.Fragment >= m.Fragments:
		return false
	case m.Fragment < m.Fragments-1:
		return size == FragmentSize
	default:
		return size > 0 && size <= FragmentSize && int(m.Fragment)*FragmentSize+size <= MaxMessage
	}
}

func (in *Inbox) assemble(number uint64, m *wirev1.Message) error {
	fragments := max(m.Fragments, 1)
	allButLast := int(fragments-1) * FragmentSize
	a := in.waiting[number]
	if a == nil {
		if !in.charge(allButLast) {
			return ErrBeyondWindow
		}
		a = &assembly{fragments: fragments, missing: fragments, charged: allButLast}
		a.message = Message{Number: number, Kind: m.Kind, Tick: m.Tick, Payload: make([]byte, allButLast)}
		if in.waiting == nil {
			in.waiting = make(map[uint64]*assembly)
		}
		in.waiting[number] = a
	}
	switch {
	case a.fragments != fragments:
		return ErrMalformed
	case a.has[m.Fragment]:
		return nil
	case m.Fragment < fragments-1:
		copy(a.message.Payload[int(m.Fragment)*FragmentSize:], m.Payload)
	case !in.charge(len(m.Payload)):
		return ErrBeyondWindow
	default:
		a.charged += len(m.Payload)
		a.message.Payload = append(a.message.Payload, m.Payload...)
	}
	a.has[m.Fragment] = true
	a.missing--
	return nil
}

func (in *Inbox) charge(size int) bool {
	if in.bytes+size > WindowBytes {
		return false
	}
	in.bytes += size
	return true
}

func (in *Inbox) expected() uint64 {
	return in.position + uint64(in.popped.Len()+in.ready.Len()) + 1
}

// Pop returns the next message, if it is here. It counts against the window until Commit passes it.
func (in *Inbox) Pop() (Message, bool) {
	if in.ready.Len() == 0 {
		return Message{}, false
	}
	message := in.ready.Pop()
	in.popped.Push(len(message.Payload))
	return message, true
}

// Commit moves the position. It skips any message up to there that Pop has not returned, as one
// that came by an earlier link, so later ones may become ready.
func (in *Inbox) Commit(position uint64) {
	for in.position < position && in.popped.Len()+in.ready.Len() > 0 {
		if in.popped.Len() == 0 {
			in.Pop()
		}
		in.bytes -= in.popped.Pop()
		in.position++
	}
	if in.position >= position {
		return
	}
	in.position = position
	for number, a := range in.waiting {
		if number <= position {
			in.bytes -= a.charged
			delete(in.waiting, number)
		}
	}
	in.promote()
}

// Position is the number of the last message committed.
func (in *Inbox) Position() uint64 { return in.position }

// DropWaiting frees early and incomplete messages. Call it only when their link has ended: the
// peer sends them again on the next, but not on one that acknowledged them.
func (in *Inbox) DropWaiting() {
	for _, a := range in.waiting {
		in.bytes -= a.charged
	}
	in.waiting = nil
}
