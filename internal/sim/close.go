package sim

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim/step"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// ReasonName is how games and clients are told a reason.
func ReasonName(reason logv1.Reason) string {
	return strings.ToLower(strings.TrimPrefix(reason.String(), "REASON_"))
}

// Closes tells whether the game takes a last step.
func (s *Sim) Closes() bool {
	_, closes := s.state.(game.Closer)
	return closes
}

// closeGame has the game take its last step, in a tick that ends the match.
func (s *Sim) closeGame(entry *logv1.Entry, out *step.Output) (err error) {
	closer, closes := s.state.(game.Closer)
	if !closes || entry.SkipClose {
		return nil
	}
	in, reason := s.input, game.Finished
	in.Commands = nil
	if entry.Ending != nil {
		in.Changes, reason = s.changes, game.EndReason(ReasonName(entry.Ending.Reason))
	} else {
		in.Answers, in.Changes, in.Rewound = nil, nil, false
		in.Players = slices.DeleteFunc(slices.Clone(in.Players), func(player game.Player) bool {
			removed := slices.Contains(out.Removed, player.Seat)
			if removed {
				in.Changes = append(in.Changes, leaveOf(s.seats[player.Seat].Grant, game.Removed))
			}
			return removed
		})
	}
	defer func() {
		if fault, ok := err.(*Fault); ok { //nolint:errorlint // catchPanic has just made it.
			fault.InClose = true
		}
	}()
	defer catchPanic(&err)
	s.runner.Close(closer, &in, reason)
	return nil
}

// lastResult is the data for an ending that came from outside the game. The match is ending anyway,
// so a bad one is left out.
func (s *Sim) lastResult(out *step.Output) (result json.RawMessage) {
	var ignored error
	defer catchPanic(&ignored)
	data := out.Result
	if reporter, ok := s.state.(game.Reporter); ok && !out.Ended {
		data = reporter.Result()
	}
	if step.CheckResult(data) != nil {
		return nil
	}
	return bytes.Clone(data)
}
