package gametest

import (
	"errors"
	"os"
	"testing"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim"
	"github.com/rally/rally/internal/sim/replay"
)

// Replay is a real match, stopped just ahead of one of its ticks.
type Replay struct {
	t     testing.TB
	place replay.Place
}

// OpenReplay runs a file from `rally match replay` up to a tick, and not that one. Set your breakpoints
// once it has returned.
func OpenReplay(t testing.TB, def game.Definition, path string, tick uint64) *Replay {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	place, err := replay.SeekBefore(t.Context(), file, []game.Definition{def}, tick)
	if err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	return &Replay{t, place}
}

// State is the game itself.
func (r *Replay) State() game.State { return r.place.Match.State() }

// Step runs the tick, once, as it was first tried: with the commands, inputs and answers that were left
// out because the game panicked on them. A panic fails the test, with its stack.
func (r *Replay) Step() {
	r.t.Helper()
	err := r.place.Match.Retry(r.place.Next)
	if fault, panicked := errors.AsType[*sim.Fault](err); panicked {
		r.t.Fatalf("tick %d: %v\n%s", r.place.Next.Tick, err, fault.Stack)
	} else if err != nil {
		r.t.Fatal(err)
	}
}
