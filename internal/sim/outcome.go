package sim

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim/step"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// outcomeOf puts what the game asked for in the log's terms. It is nil if that was nothing.
func (s *Sim) outcomeOf(entry *logv1.Entry, out *step.Output) (*logv1.Outcome, error) {
	sleepUntil, ends := s.sleepAskedFor(out.SleepUntil), out.Ended && entry.Ending == nil
	lists := len(out.Events) + len(out.Calls) + len(out.Removed) + len(out.Replies) + len(out.Reports)
	if lists == 0 && !out.NextRound && !ends && out.Labels == nil && sleepUntil == 0 {
		return nil, nil //nolint:nilnil // No outcome is the usual outcome.
	}
	outcome := &logv1.Outcome{NextRound: out.NextRound, SleepUntil: sleepUntil}
	for _, event := range out.Events {
		outcome.Events = append(outcome.Events, s.address(event))
	}
	for _, call := range out.Calls {
		outcome.Calls = append(outcome.Calls, &logv1.Call{Id: uint64(call.ID), Service: call.Service, Payload: call.Payload, Timeline: s.timeline.number})
	}
	for _, seat := range out.Removed {
		outcome.Removed = append(outcome.Removed, uint32(seat))
	}
	for _, reply := range out.Replies {
		outcome.Replies = append(outcome.Replies, &logv1.Reply{Command: uint64(reply.To), Payload: reply.Payload, Refused: reply.Refused})
	}
	for i, data := range out.Reports {
		outcome.Reports = append(outcome.Reports, &logv1.Report{Number: s.reports.last + uint64(i) + 1, Tick: s.tick, Round: uint32(s.round), Data: data})
	}
	if out.Labels != nil {
		outcome.Labels = s.listing.changesTo(out.Labels)
	}
	if ends {
		outcome.Ending = &logv1.Ending{Reason: logv1.Reason_REASON_FINISHED, Data: out.Result}
		return outcome, step.CheckResult(out.Result)
	}
	return outcome, nil
}

// address turns an audience into the seats that are in it now.
func (s *Sim) address(event step.Event) *logv1.Event {
	var seats [2]uint64
	for number, seat := range s.seats {
		if seat != nil && seat.Joined() && event.To.Includes(game.Seat(number), int(seat.Grant.Team)) {
			seats[number/64] |= 1 << (number % 64)
		}
	}
	return &logv1.Event{
		Payload: event.Payload, SeatsLow: seats[0], SeatsHigh: seats[1], Spectators: event.To.Includes(game.Spectator, 0),
	}
}

func sameOutcome(a, b *logv1.Outcome) bool { return a == nil && b == nil || proto.Equal(a, b) }

// settle applies an entry's outcome.
func (s *Sim) settle(entry *logv1.Entry) error {
	s.sendRejections(entry)
	s.lines.spend(len(entry.Notes.GetLines()), s.tick, s.def.TickRate)
	framed := s.stepped && s.def.Lockstep
	if framed {
		s.sendFrame(entry)
	}
	if s.stepped {
		s.sleep.until = entry.Outcome.GetSleepUntil()
	}
	if entry.Open != nil {
		s.listing.locked = !*entry.Open
	}
	if entry.Outcome != nil {
		s.apply(entry.Outcome)
	}
	s.ending = cmp.Or(entry.Ending, entry.Outcome.GetEnding())
	if framed {
		return s.sendRepairs(entry)
	}
	return nil
}

func (s *Sim) apply(outcome *logv1.Outcome) {
	for _, event := range outcome.Events {
		s.sendEvent(event)
	}
	for _, reply := range outcome.Replies {
		s.sendReply(reply)
	}
	s.calls = append(s.calls, outcome.Calls...)
	s.reports.add(outcome.Reports)
	s.listing.relabel(outcome.Labels)
	for _, number := range outcome.Removed {
		if seat := s.Seat(number); seat != nil {
			s.removed = append(s.removed, seat)
			s.vacate(number, game.Removed)
		}
	}
	if outcome.NextRound {
		s.nextRound()
	}
}

func (s *Sim) sendEvent(event *logv1.Event) {
	message := &Message{Tick: s.tick, Payload: event.Payload}
	seats := [2]uint64{event.SeatsLow, event.SeatsHigh}
	for number, seat := range s.seats {
		if seat != nil && seats[number/64]&(1<<(number%64)) != 0 {
			seat.Outbox.Add(message)
		}
	}
	if event.Spectators {
		s.public = append(s.public, message)
	}
}

func (s *Sim) nextRound() {
	s.round, s.roundTick = s.round+1, s.tick+1
	for _, seat := range s.seats {
		if seat != nil {
			seat.inputTick = 0
		}
	}
}

// sendRejections tells players which of their commands and inputs the game never saw.
func (s *Sim) sendRejections(entry *logv1.Entry) {
	if len(entry.RejectedInputs) == 0 && !slices.ContainsFunc(entry.Commands, (*logv1.Command).GetRejected) {
		return
	}
	for number, seat := range s.seats {
		if seat == nil {
			continue
		}
		notice, position := &wirev1.Rejected{Tick: s.tick}, seat.CommandPosition
		for _, command := range slices.Backward(entry.Commands) {
			if int(command.Seat) == number {
				if command.Rejected {
					notice.Commands = slices.Insert(notice.Commands, 0, position)
				}
				position--
			}
		}
		if len(notice.Commands) > 0 || slices.Contains(entry.RejectedInputs, uint32(number)) {
			seat.Outbox.Add(&Message{Kind: wirev1.MessageKind_MESSAGE_KIND_REJECTED, Tick: s.tick, Payload: encode(notice)})
		}
	}
}

// encode has no error to give: the generated codecs fail only on a buffer that is too small.
func encode(message interface{ MarshalVT() ([]byte, error) }) []byte {
	encoded, _ := message.MarshalVT()
	return encoded
}
