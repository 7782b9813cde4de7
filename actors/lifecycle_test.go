package actors

import (
	"context"
	"testing"

	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

func TestAPhaseOnlyRisesAndTheFirstEndingStands(t *testing.T) {
	var life lifecycle
	life.init()
	first := new(logv1.Ending)
	for _, move := range []struct {
		to, from phase
		ending   *logv1.Ending
	}{
		{to: finished, ending: first},
		{to: started, from: finished},
		{to: aborted, from: finished, ending: new(logv1.Ending)},
		{to: closed, from: aborted},
		{to: closed, from: closed},
	} {
		if from, moved := life.advance(move.to, move.ending); from != move.from || moved != (move.to > move.from) {
			t.Errorf("the move to %d was from %d, and moved: %v", move.to, from, moved)
		}
	}
	want(t, "the ending", life.ended(), first)
	want(t, "why it serves no more", context.Cause(life.serving), ErrEnded)
}
