package sim

import (
	"github.com/rally/rally/game"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// A game.CommandID is the low bits of its seat's grant above the command's number. So a match keeps
// no table of the commands that await a reply, and a seat's next holder gets none of the last one's.
const (
	commandNumberBits = 40
	commandNumberMask = 1<<commandNumberBits - 1
)

func (seat *Seat) commandID(number uint64) game.CommandID {
	return game.CommandID(uint64(seat.Grant.Grant)<<commandNumberBits | number&commandNumberMask)
}

// CommandID is that of a seat's command with a number.
func CommandID(grant *logv1.Grant, number uint64) uint64 {
	return uint64((&Seat{Grant: grant}).commandID(number))
}

// GrantOf is the grant whose holder sent a command.
func GrantOf(commandID uint64) uint64 { return commandID >> commandNumberBits }

func (s *Sim) sendReply(reply *logv1.Reply) {
	number := reply.Command & commandNumberMask
	for _, seat := range s.seats {
		// A command that has not run cannot be answered, or its own answer would be taken for a repeat.
		if seat != nil && seat.commandID(number) == game.CommandID(reply.Command) && number != 0 && number <= seat.CommandPosition {
			payload := encode(&wirev1.Reply{Command: number, Payload: reply.Payload, Refused: reply.Refused})
			seat.Outbox.Add(&Message{Kind: wirev1.MessageKind_MESSAGE_KIND_REPLY, Tick: s.tick, Payload: payload})
		}
	}
}
