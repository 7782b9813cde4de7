package sim

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim/step"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// outcomeOf puts what a step asked for in the log's terms. It is nil if that was nothing.
func (s *Sim) outcomeOf(out *step.Output) (*logv1.Outcome, error) {
	if len(out.Events)+len(out.Calls)+len(out.Removed) == 0 && !out.NextRound && !out.Ended {
		return nil, nil //nolint:nilnil // No outcome is the usual outcome.
	}
	outcome := &logv1.Outcome{NextRound: out.NextRound}
	for _, event := range out.Events {
		outcome.Events = append(outcome.Events, s.address(event))
	}
	for _, call := range out.Calls {
		outcome.Calls = append(outcome.Calls, &logv1.Call{Id: uint64(call.ID), Service: call.Service, Payload: call.Payload})
	}
	for _, seat := range out.Removed {
		outcome.Removed = append(outcome.Removed, uint32(seat))
	}
	if out.Ended {
		if err := checkResult(out.Result); err != nil {
			return nil, err
		}
		outcome.Ending = &logv1.Ending{Reason: logv1.Reason_REASON_FINISHED, Data: out.Result}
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

func checkResult(result json.RawMessage) error {
	switch {
	case len(result) == 0:
		return nil
	case len(result) > game.MaxResult:
		return fmt.Errorf("the result has %d bytes, over the limit of %d", len(result), game.MaxResult)
	case !json.Valid(result) || !utf8.Valid(result) || bytes.TrimSpace(result)[0] != '{':
		return errors.New("the result is not a JSON object")
	}
	return nil
}

// report asks the game for a result. The match is ending anyway, so a bad one is left out.
func (s *Sim) report() (result json.RawMessage) {
	reporter, ok := s.state.(game.Reporter)
	if !ok {
		return nil
	}
	var ignored error
	defer catchPanic(&ignored)
	result = reporter.Result()
	if checkResult(result) != nil {
		return nil
	}
	return bytes.Clone(result)
}

// settle applies an entry's outcome to the seats.
func (s *Sim) settle(entry *logv1.Entry) error {
	s.sendRejections(entry)
	if !s.stepped(entry) {
		s.ending = entry.Ending
		return nil
	}
	if s.def.Lockstep {
		s.sendFrame(entry)
	}
	outcome := entry.Outcome
	for _, event := range outcome.GetEvents() {
		s.sendEvent(event)
	}
	s.calls = append(s.calls, outcome.GetCalls()...)
	for _, number := range outcome.GetRemoved() {
		if seat := s.Seat(number); seat != nil {
			s.removed = append(s.removed, seat)
			s.vacate(number)
		}
	}
	if outcome.GetNextRound() {
		s.nextRound()
	}
	s.ending = outcome.GetEnding()
	if s.def.Lockstep {
		return s.sendRepairs(entry)
	}
	return nil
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

// Reject takes out of an entry what players put in, for a second try at a tick that panicked.
func (s *Sim) Reject(entry *logv1.Entry) {
	entry.Inputs, entry.RejectedInputs = nil, nil
	for _, player := range s.input.Players {
		if player.Source != game.Neutral {
			entry.RejectedInputs = append(entry.RejectedInputs, uint32(player.Seat))
		}
	}
	for _, command := range entry.Commands {
		command.Payload, command.Rejected = nil, !command.Skipped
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
