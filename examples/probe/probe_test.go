package probe_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/rally/rally/examples/probe"
	"github.com/rally/rally/game"
	"github.com/rally/rally/game/gametest"
)

func TestCommandsAreEchoedAndCountedByPlayer(t *testing.T) {
	m := gametest.NewMatch(t, probe.Game, gametest.Options{MaxSeats: 2})
	ada, bob := m.Join("ada"), m.Join("bob")
	m.Send(ada, []byte("one"))
	m.Send(ada, make([]byte, game.MaxMessage))
	m.Step(1)
	if got := m.Events(bob); len(got) != 2 || string(got[0]) != "one" || len(got[1]) != game.MaxMessage {
		t.Errorf("bob got %d events", len(got))
	}
	m.Leave(ada)
	m.Send(m.Join("cy"), []byte("from the same seat"))
	m.Step(1)
	if got := m.State().(game.Reporter).Result(); string(got) != `{"commands":{"ada":2,"bob":0,"cy":1}}` {
		t.Errorf("the result is %s", got)
	}
}

func TestTheWholeViewChangesEachTick(t *testing.T) {
	m := gametest.NewMatch(t, probe.Game, gametest.Options{})
	m.Step(1)
	before := m.View(game.Spectator)[1]
	m.Step(1)
	after := m.View(game.Spectator)[1]
	for at := 0; at < 100; at += 10 {
		if bytes.Equal(before[at:at+10], after[at:at+10]) {
			t.Errorf("bytes %d to %d stayed the same", at, at+10)
		}
	}
}

func TestDeterminism(t *testing.T) {
	m := gametest.NewMatch(t, probe.Game, gametest.Options{MaxSeats: 8})
	word := func(r *rand.Rand) []byte { return fmt.Appendf(nil, "%08x", r.Uint32()) }
	m.Play(500, gametest.Random{Input: word, Command: word})
	m.CheckDeterminism()
}

func TestBadParamsAndInputsAreRefused(t *testing.T) {
	for _, params := range []string{`{"snapshotHz":61}`, `{"snapshotHz":-1}`, `{"snapshotHz":"fast"}`} {
		if _, err := probe.Game.New(game.Setup{MaxSeats: 1, Params: []byte(params)}); err == nil {
			t.Errorf("%s was accepted", params)
		}
	}
	if probe.Game.ValidateInput(make([]byte, 7)) == nil {
		t.Error("a short input was accepted")
	}
}
