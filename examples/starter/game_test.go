package main

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/rally/rally/game/gametest"
	"github.com/rally/rally/game/typed"
)

// start seats Ann and Bob side by side, with the gems and mines out of their way.
func start(t *testing.T) (match *gametest.Match, w *world, ann, bob *Ship) {
	match = gametest.NewMatch(t, Gems, gametest.Options{})
	match.JoinWith("ann", 0, `{"name": "Ann"}`)
	match.JoinWith("bob", 1, `{"name": "Bob"}`)
	w = typed.Of[world](match.State())
	clear(w.gems[:])
	clear(w.mines[:])
	match.Step(1)
	ann, bob = w.ships[0], w.ships[1]
	ann.X, ann.Y, ann.Score = 4000, 4000, 0
	bob.X, bob.Y, bob.Score = 4000+2*reach, 4000, 0
	return match, w, ann, bob
}

func TestAGemScoresAndTheBestScoreWins(t *testing.T) {
	match, w, ann, _ := start(t)
	w.gems[0] = Gem{X: ann.X, Y: ann.Y}
	match.Step(1)
	if ann.Score != gemValue {
		t.Errorf("Ann has %d points", ann.Score)
	}
	clear(w.gems[:])
	match.Step(roundTicks)
	if reports := match.Reports(); len(reports) != 1 || !strings.Contains(string(reports[0]), `"winner":"Ann"`) {
		t.Errorf("the rounds' results are %s", reports)
	}
}

func TestADashTakesPointsFromARival(t *testing.T) {
	match, _, ann, bob := start(t)
	bob.Score = 100
	match.SetInput(0, sticks.Encode(Stick{X: 10, Dash: true}))
	match.Step(dashTicks)
	if ann.Score != ramValue || bob.Score != 100-ramValue || bob.Stun == 0 {
		t.Errorf("Ann is %+v, and Bob %+v", ann, bob)
	}
}

func TestAMineCostsPoints(t *testing.T) {
	match, w, ann, _ := start(t)
	ann.Score, w.mines[0] = 100, Mine{X: ann.X + 100, Y: ann.Y}
	match.Step(10)
	if ann.Score != 100-minePrice {
		t.Errorf("Ann has %d points", ann.Score)
	}
}

// Random players come, go and lag. The same ticks are then run again, with a save and a load before each.
func TestDeterminism(t *testing.T) {
	match := gametest.NewMatch(t, Gems, gametest.Options{Seed: 1})
	match.Play(1000, gametest.Random{Input: func(r *rand.Rand) []byte {
		return sticks.Encode(Stick{X: r.IntN(21) - 10, Y: r.IntN(21) - 10, Dash: r.IntN(10) == 0})
	}})
	match.CheckDeterminism()
}
