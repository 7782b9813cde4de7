package sim

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim/step"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// Step runs the next tick from what went into an entry, and writes what came out: the Outcome, the
// data of an Ending, and the Hash if that is not nil.
func (s *Sim) Step(entry *logv1.Entry) error {
	s.prepare(entry)
	return s.Advance(entry)
}

// Advance is Step for a caller that has applied the entry's positions and seat changes already.
func (s *Sim) Advance(entry *logv1.Entry) (err error) {
	entry.Outcome, err = s.stepGame(entry)
	if err != nil {
		return err
	}
	if entry.Ending != nil && entry.Ending.Data == nil {
		entry.Ending.Data = s.report()
	}
	if entry.Hash != nil {
		*entry.Hash, err = s.Hash()
		if err != nil {
			return err
		}
	}
	return s.settle(entry)
}

// Replay runs a logged tick again. If the game now does something else, that is reported, and what
// was logged stands: clients may have been handed it.
func (s *Sim) Replay(entry *logv1.Entry) (diverged bool, err error) {
	s.prepare(entry)
	outcome, err := s.stepGame(entry)
	if err != nil {
		return false, err
	}
	diverged = !sameOutcome(outcome, entry.Outcome)
	if entry.Hash != nil {
		hash, err := s.Hash()
		if err != nil {
			return false, err
		}
		diverged = diverged || hash != *entry.Hash
	}
	return diverged, s.settle(entry)
}

func (s *Sim) prepare(entry *logv1.Entry) {
	for _, position := range entry.Positions {
		s.Acknowledge(position)
	}
	for _, change := range entry.SeatChanges {
		s.Change(change)
	}
}

// stepped tells whether the game takes a step in an entry's tick.
func (s *Sim) stepped(entry *logv1.Entry) bool { return s.begun && entry.Ending == nil }

func (s *Sim) stepGame(entry *logv1.Entry) (*logv1.Outcome, error) {
	if s.ending != nil {
		return nil, errors.New("the match has ended")
	}
	if entry.Tick != s.tick+1 {
		return nil, fmt.Errorf("tick %d cannot follow tick %d", entry.Tick, s.tick)
	}
	s.tick, s.save, s.saved, s.public, s.removed = entry.Tick, nil, false, s.public[:0], nil
	if entry.HoldTicks != nil {
		s.holdTicks = uint64(*entry.HoldTicks)
	}
	if entry.Begin && !s.begun {
		s.begun, s.roundTick = true, s.tick
	}
	in := &s.input
	in.Seed, in.Number, in.Round = s.start.Seed, s.tick, s.round
	s.takeCommands(entry)
	if !s.stepped(entry) {
		return nil, nil //nolint:nilnil // No outcome is the usual outcome.
	}
	s.takeInputs(entry)
	s.takeAnswers(entry)
	in.Changes, s.changes = s.changes, nil
	out, err := s.runGame()
	if err != nil {
		return nil, err
	}
	return s.outcomeOf(out)
}

func (s *Sim) runGame() (out *step.Output, err error) {
	defer catchPanic(&err)
	s.runner.OpenCalls = len(s.calls)
	return s.runner.Run(s.state, &s.input), nil
}

func (s *Sim) takeCommands(entry *logv1.Entry) {
	s.input.Commands = s.input.Commands[:0]
	for _, command := range entry.Commands {
		seat := s.Seat(command.Seat)
		if seat == nil {
			continue
		}
		seat.CommandPosition++
		if !command.Rejected && !command.Skipped {
			// The game gets a copy, so that a game which decodes in place cannot alter the log.
			s.input.Commands = append(s.input.Commands,
				game.Command{Seat: game.Seat(command.Seat), Payload: slices.Clone(command.Payload)})
		}
	}
}

func (s *Sim) takeInputs(entry *logv1.Entry) {
	for _, number := range entry.RejectedInputs {
		if seat := s.Seat(number); seat != nil {
			seat.inputTick = 0
		}
	}
	for _, input := range entry.Inputs {
		if seat := s.Seat(input.Seat); seat != nil && uint64(input.Late) < s.tick {
			seat.input = append(seat.input[:0], input.Payload...)
			seat.inputTick, seat.viewLag = s.tick-uint64(input.Late), input.Behind
		}
	}
	s.input.Players = s.input.Players[:0]
	for _, seat := range s.seats {
		if seat != nil && seat.Joined() {
			s.input.Players = append(s.input.Players, s.playerOf(seat))
		}
	}
}

func (s *Sim) playerOf(seat *Seat) game.Player {
	player := game.Player{
		Seat: game.Seat(seat.Grant.Seat), ID: seat.Grant.PlayerId, Team: int(seat.Grant.Team),
		Connected: seat.Connected, Saw: s.tick,
	}
	age := s.tick - seat.inputTick
	if seat.inputTick == 0 || age > s.holdTicks {
		return player
	}
	player.Input, player.Source = seat.input, game.Held
	if age == 0 {
		player.Source = game.Fresh
	}
	player.Saw -= min(age+uint64(seat.viewLag), s.Ticks(game.MaxRewind), s.tick-1)
	return player
}

func (s *Sim) takeAnswers(entry *logv1.Entry) {
	s.input.Answers = s.input.Answers[:0]
	for _, answer := range entry.Answers {
		if i := slices.IndexFunc(s.calls, func(c *logv1.Call) bool { return c.Id == answer.Call }); i >= 0 {
			s.calls = slices.Delete(s.calls, i, i+1)
			s.input.Answers = append(s.input.Answers,
				game.Answer{Call: game.CallID(answer.Call), Payload: slices.Clone(answer.Payload), Failure: answer.Failure})
		}
	}
}
