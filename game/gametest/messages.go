package gametest

import (
	"bytes"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// Reply is what came of a Request.
type Reply struct {
	// Answered is set once the game has called Tick.Reply or Tick.Refuse.
	Answered bool
	Payload  []byte
	// Refused goes with Tick.Refuse, and Reason is what that was given.
	Refused bool
	Reason  string
	// Rejected tells that the game never saw the command: it does not fit the schema, or the game panicked on it.
	Rejected bool
}

type commandKey struct {
	grant  uint32
	number uint64
}

// Send sends a reliable command.
func (m *Match) Send(seat game.Seat, command []byte) {
	m.t.Helper()
	if len(command) > game.MaxMessage {
		m.t.Fatalf("the command has %d bytes, over the limit of %d", len(command), game.MaxMessage)
	}
	m.next.Commands = append(m.next.Commands, &logv1.Command{
		Seat: m.taken(seat).Grant.Seat, Payload: bytes.Clone(command), Rejected: m.sim.Schema().CheckCommand(command) != nil,
	})
}

// Request sends a command, and runs one tick. If the game answers in a later one, the Reply is filled in then.
func (m *Match) Request(seat game.Seat, command []byte) *Reply {
	m.t.Helper()
	m.Send(seat, command)
	sender, reply := m.taken(seat), new(Reply)
	key := commandKey{sender.Grant.Grant, sender.CommandPosition}
	for _, waiting := range m.next.Commands {
		if waiting.Seat == sender.Grant.Seat {
			key.number++
		}
	}
	m.replies[key] = reply
	m.Step(1)
	return reply
}

// deliver hands every seat its messages, and has it acknowledge them.
func (m *Match) deliver(outcome *logv1.Outcome) {
	for _, event := range outcome.GetEvents() {
		if event.Spectators {
			m.events[game.Spectator] = append(m.events[game.Spectator], event.Payload)
		}
	}
	for _, report := range outcome.GetReports() {
		m.reports = append(m.reports, report.Data)
	}
	for _, seat := range m.sim.Removed() {
		m.read(seat)
	}
	for _, seat := range m.sim.Seats() {
		if seat != nil && seat.Outbox.Last() > seat.Outbox.Position {
			m.read(seat)
			position := &logv1.Position{Seat: seat.Grant.Seat, Position: seat.Outbox.Last()}
			m.sim.Acknowledge(position)
			m.next.Positions = append(m.next.Positions, position)
		}
	}
}

func (m *Match) read(seat *sim.Seat) {
	awaited := func(number uint64) *Reply {
		key := commandKey{seat.Grant.Grant, number}
		defer delete(m.replies, key)
		if reply := m.replies[key]; reply != nil {
			return reply
		}
		return new(Reply)
	}
	_, messages := seat.Outbox.After(0)
	for _, message := range messages {
		var reply wirev1.Reply
		var rejected wirev1.Rejected
		switch kind := message.Kind; {
		case kind == wirev1.MessageKind_MESSAGE_KIND_UNSPECIFIED:
			m.events[game.Seat(seat.Grant.Seat)] = append(m.events[game.Seat(seat.Grant.Seat)], message.Payload)
		case kind == wirev1.MessageKind_MESSAGE_KIND_REJECTED && rejected.UnmarshalVT(message.Payload) == nil:
			for _, number := range rejected.Commands {
				awaited(number).Rejected = true
			}
		case kind != wirev1.MessageKind_MESSAGE_KIND_REPLY || reply.UnmarshalVT(message.Payload) != nil:
		case reply.Refused:
			*awaited(reply.Command) = Reply{Answered: true, Refused: true, Reason: string(reply.Payload)}
		default:
			*awaited(reply.Command) = Reply{Answered: true, Payload: reply.Payload}
		}
	}
}
