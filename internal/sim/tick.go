package sim

import (
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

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

// Advance is Step for a caller that has applied the entry's Prelude, positions and seat changes already.
func (s *Sim) Advance(entry *logv1.Entry) error {
	s.input.KeepsNotes, s.input.LinesLeft = true, s.lines.left(entry.Tick, s.def.TickRate)
	out, err := s.runGame(entry)
	if err == nil {
		entry.Outcome, err = s.outcomeOf(entry, out)
	}
	if err != nil {
		return err
	}
	entry.Open, entry.Notes = s.listing.relock(out.Open), out.Notes
	if entry.Ending != nil && entry.Ending.Data == nil {
		entry.Ending.Data = s.lastResult(out)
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
	s.input.KeepsNotes = false
	s.prepare(entry)
	out, err := s.runGame(entry)
	if err != nil {
		return false, err
	}
	outcome, err := s.outcomeOf(entry, out)
	if err != nil {
		return false, err
	}
	s.redone, diverged = outcome, !sameOutcome(outcome, entry.Outcome)
	if entry.Hash != nil {
		hash, err := s.Hash()
		if err != nil {
			return false, err
		}
		diverged = diverged || hash != *entry.Hash
	}
	return diverged, s.settle(entry)
}

// Redone is the outcome that the last Replay came to, in place of which the logged one stands.
func (s *Sim) Redone() *logv1.Outcome { return s.redone }

// firstTry gives back to a logged entry all that was taken out of it because the game panicked.
func (s *Sim) firstTry(logged *logv1.Entry) *logv1.Entry {
	entry := proto.CloneOf(logged)
	if entry.Panic == "" {
		return entry
	}
	for _, command := range entry.Commands {
		command.Rejected = command.Rejected && s.schema.CheckCommand(command.Payload) != nil
	}
	for _, failed := range entry.FailedAnswers {
		if at := slices.IndexFunc(entry.Answers, func(a *logv1.Answer) bool { return a.Call == failed.Call }); at >= 0 {
			entry.Answers[at] = failed
		}
	}
	entry.Inputs, entry.RejectedInputs, entry.SkipClose = append(entry.Inputs, entry.FailedInputs...), nil, false
	if entry.Ending.GetReason() == logv1.Reason_REASON_GAME_ERROR {
		entry.Ending = nil
	}
	return entry
}

// Retry runs a logged tick as it was first tried, with the Save and View that may have followed.
func (s *Sim) Retry(logged *logv1.Entry) error {
	entry := s.firstTry(logged)
	entry.Hash = new(uint32)
	if err := s.Step(entry); err != nil {
		return err
	}
	_, err := s.View()
	return err
}

// Prelude applies what comes first in the next entry: the ticks slept, and the reports
// that are stored.
func (s *Sim) Prelude(entry *logv1.Entry) {
	s.tick += entry.Slept
	if entry.ReportsStored != 0 {
		s.reports.stored(entry.ReportsStored)
	}
}

func (s *Sim) prepare(entry *logv1.Entry) {
	s.Prelude(entry)
	for _, position := range entry.Positions {
		s.Acknowledge(position)
	}
	for _, change := range entry.SeatChanges {
		s.Change(change)
	}
}

// runGame moves on to an entry's tick, and runs as much of the game as that calls for.
func (s *Sim) runGame(entry *logv1.Entry) (out *step.Output, err error) {
	if s.ending != nil {
		return nil, errors.New("the match has ended")
	}
	if entry.Tick != s.tick+1 {
		return nil, fmt.Errorf("tick %d cannot follow tick %d", entry.Tick, s.tick)
	}
	s.tick, s.save, s.saved, s.public, s.removed = entry.Tick, nil, false, s.public[:0], nil
	s.sleep.unixMs = entry.UnixMs
	if entry.HoldTicks != nil {
		s.holdTicks = uint64(*entry.HoldTicks)
	}
	if entry.Begin && !s.begun {
		s.begun, s.roundTick = true, s.tick
	}
	s.takeInput(entry)
	s.stepped = s.begun && entry.Ending == nil && s.wakes()
	if out, err = s.stepGame(); err == nil && (out.Ended || entry.Ending != nil) {
		err = s.closeGame(entry, out)
	}
	return out, err
}

func (s *Sim) stepGame() (out *step.Output, err error) {
	if !s.stepped {
		return s.runner.Begin(&s.input), nil
	}
	defer catchPanic(&err)
	s.input.Changes, s.changes, s.timeline.rewound = s.changes, nil, false
	return s.runner.Run(s.state, &s.input), nil
}

func (s *Sim) takeInput(entry *logv1.Entry) {
	s.takeCommands(entry)
	s.takeInputs(entry)
	s.takeAnswers(entry)
	in := &s.input
	in.Seed, in.Number, in.Round, in.Rewound = s.start.Seed, s.tick, s.round, s.timeline.rewound
	in.OpenCalls, in.OpenReports, in.Labels = len(s.calls), len(s.reports.open), s.listing.labels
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
			s.input.Commands = append(s.input.Commands, game.Command{
				Seat: game.Seat(command.Seat), Payload: slices.Clone(command.Payload), ID: seat.commandID(seat.CommandPosition),
			})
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
		Connected: seat.Connected, Data: game.SeatData(seat.Grant.Data), Saw: s.tick,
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
	s.input.Answers, s.answered = s.input.Answers[:0], s.answered[:0]
	for _, answer := range entry.Answers {
		i := slices.IndexFunc(s.calls, func(c *logv1.Call) bool { return c.Id == answer.Call })
		if i < 0 {
			continue
		}
		call := s.calls[i]
		s.calls = slices.Delete(s.calls, i, i+1)
		if !answer.Withheld {
			s.answered = append(s.answered, answered{call, answer})
			s.input.Answers = append(s.input.Answers, game.Answer{
				Call: game.CallID(call.Id), Service: call.Service, Request: slices.Clone(call.Payload),
				Payload: slices.Clone(answer.Payload), Failure: answer.Failure,
			})
		}
	}
}

// answered is an answer as it was logged, where the game cannot have changed it.
type answered struct {
	call   *logv1.Call
	answer *logv1.Answer
}
