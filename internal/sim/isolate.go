package sim

import (
	"slices"

	"github.com/rally/rally/game"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

const (
	// maxCulprits bounds the search in one tick. All that is still in doubt after that is left out too.
	maxCulprits = 8
	// panickedOnAnswer is the failure that a game is given in place of an answer that it panicked on.
	panickedOnAnswer = "the game panicked on the answer"
)

// Culprit is one thing in an entry that made its tick fail.
type Culprit struct {
	// Call is set for an answer. Otherwise it is a command or the input of a seat.
	Call  uint64
	Seat  uint32
	Input bool
	Fault error
}

// Isolation takes out of an entry whatever makes its tick fail, and no more. It runs the tick again
// with half of what is in doubt, and so on, which costs a few runs for each culprit.
type Isolation struct {
	// Run takes the match back, and runs the entry as it is now. A fault is the game's. An error
	// means that the match could not be taken back, and ends the search.
	Run func() (fault, err error)
	// Convict is told each culprit. If it returns true, nothing else from that seat runs either.
	Convict func(Culprit) (banned bool)

	entry *logv1.Entry
	// inputs are those that the entry had at first.
	inputs []*logv1.Input
	// suspects are in the order in which they are let in. Of two that fail only together, the later is
	// blamed, so commands come last.
	suspects []suspect
}

type suspect struct {
	// At most one of these is set. With neither, the suspect is the seat's input.
	answer  *logv1.Answer
	command *logv1.Command
	seat    uint32

	guilty bool
	// asFailure lets a guilty answer reach the game as a failure.
	asFailure bool
}

// Isolate is for a sim whose step has just failed on an entry. If it reports a cure, the tick has run
// as the entry now stands. If not, the tick fails with no suspect in it, as the entry is then left.
func (s *Sim) Isolate(entry *logv1.Entry, fault error, in Isolation) (cured bool, err error) {
	in.entry, in.inputs = entry, slices.Clone(entry.Inputs)
	for _, answer := range entry.Answers {
		in.suspects = append(in.suspects, suspect{answer: answer})
	}
	for _, player := range s.input.Players {
		if player.Source != game.Neutral {
			in.suspects = append(in.suspects, suspect{seat: uint32(player.Seat)})
		}
	}
	for _, command := range entry.Commands {
		if !command.Skipped && !command.Rejected {
			in.suspects = append(in.suspects, suspect{command: command, seat: command.Seat})
		}
	}
	if len(in.suspects) == 0 {
		return false, nil
	}
	if bare, err := in.try(0); bare != nil || err != nil {
		return false, err
	}
	cleared, err := in.search(fault)
	if err != nil {
		return false, err
	}
	return in.finish(cleared)
}

// search returns how many of the suspects the tick runs with, the guilty aside.
func (in *Isolation) search(fault error) (cleared int, err error) {
	for range maxCulprits {
		// The tick runs with the first cleared of the suspects, and fails with the first failing.
		for failing := len(in.suspects); failing-cleared > 1; {
			half := (cleared + failing) / 2
			switch failure, err := in.try(half); {
			case err != nil:
				return 0, err
			case failure != nil:
				failing, fault = half, failure
			default:
				cleared = half
			}
		}
		in.convict(&in.suspects[cleared], fault)
		cleared++
		if cleared == len(in.suspects) {
			break
		}
		if fault, err = in.try(len(in.suspects)); fault == nil || err != nil {
			return len(in.suspects), err
		}
	}
	return cleared, nil
}

func (in *Isolation) convict(found *suspect, fault error) {
	if found.guilty {
		return
	}
	found.guilty = true
	culprit := Culprit{Call: found.answer.GetCall(), Seat: found.seat, Input: found.answer == nil && found.command == nil, Fault: fault}
	if !in.Convict(culprit) {
		return
	}
	for i := range in.suspects {
		if other := &in.suspects[i]; other.answer == nil && other.seat == found.seat {
			other.guilty = true
		}
	}
}

// finish runs the tick for good. A game that waits for an answer is better off with a failure than with none.
func (in *Isolation) finish(cleared int) (cured bool, err error) {
	for _, asFailure := range []bool{true, false} {
		for i := range in.suspects {
			in.suspects[i].asFailure = asFailure
		}
		if fault, err := in.try(cleared); fault == nil || err != nil {
			return err == nil, err
		}
	}
	// The game is not deterministic.
	in.admit(0)
	return false, nil
}

func (in *Isolation) try(count int) (fault, err error) {
	in.admit(count)
	return in.Run()
}

// admit leaves in the entry the first so many of the suspects, but for the guilty.
func (in *Isolation) admit(count int) {
	entry := in.entry
	entry.Answers, entry.FailedAnswers, entry.RejectedInputs = nil, nil, nil
	for i, s := range in.suspects {
		admitted := i < count && !s.guilty
		switch {
		case s.command != nil:
			s.command.Rejected = !admitted
		case s.answer != nil && admitted:
			entry.Answers = append(entry.Answers, s.answer)
		case s.answer != nil:
			entry.FailedAnswers = append(entry.FailedAnswers, s.answer)
			entry.Answers = append(entry.Answers, &logv1.Answer{Call: s.answer.Call, Failure: panickedOnAnswer, Withheld: !s.asFailure})
		case !admitted:
			entry.RejectedInputs = append(entry.RejectedInputs, s.seat)
		}
	}
	entry.Inputs, entry.FailedInputs = nil, nil
	for _, input := range in.inputs {
		if slices.Contains(entry.RejectedInputs, input.Seat) {
			entry.FailedInputs = append(entry.FailedInputs, input)
		} else {
			entry.Inputs = append(entry.Inputs, input)
		}
	}
}
