package skirmish_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/rally/rally/examples/skirmish"
	"github.com/rally/rally/game"
	"github.com/rally/rally/game/gametest"
)

func order(squad int, x, y int32) []byte {
	encoded, _ := json.Marshal(skirmish.Order{Squad: squad, X: x, Y: y})
	return encoded
}

func TestDeterminism(t *testing.T) {
	m := gametest.NewMatch(t, skirmish.Game, gametest.Options{Seed: 1, MaxSeats: 3})
	m.Play(400, gametest.Random{Command: func(r *rand.Rand) []byte {
		return order(r.IntN(skirmish.Squads+2)-1, 4000+r.Int32N(2000), 4000+r.Int32N(2000))
	}})
	if m.Ended() {
		t.Errorf("the match ended at tick %d", m.Tick())
	}
	m.CheckDeterminism()
}

func TestAnArmyTakesAnUndefendedBase(t *testing.T) {
	m := gametest.NewMatch(t, skirmish.Game, gametest.Options{Params: `{"units":50,"baseHealth":500}`})
	ada, bob := m.Join("ada"), m.Join("bob")
	m.Step(1)
	goal := skirmish.Bases(m.State())[ada]
	for squad := range skirmish.Squads {
		m.Send(bob, order(squad, goal.X, goal.Y))
		m.Send(ada, order(squad, math.MinInt32, math.MaxInt32))
	}
	m.Send(ada, []byte("junk"))
	m.Step(600)
	if string(m.Result()) != `{"winner":"bob"}` || len(skirmish.Bases(m.State())) != 1 {
		t.Errorf("at tick %d the result is %s, with the bases %v", m.Tick(), m.Result(), skirmish.Bases(m.State()))
	}
}

func TestBadParamsAndSavesAreRefused(t *testing.T) {
	for params, want := range map[string]string{`{"units":501}`: "units", `{"secs":1}`: "secs", `{"seconds":0}`: "seconds"} {
		if _, err := skirmish.Game.New(game.Setup{Params: []byte(params)}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gave %v", params, err)
		}
	}
	m := gametest.NewMatch(t, skirmish.Game, gametest.Options{})
	m.Play(1, gametest.Random{})
	save, err := m.State().Save()
	if err != nil {
		t.Fatal(err)
	}
	if m.State().Load(save[:len(save)-1], 1) == nil || m.State().Load(save[:3], 1) == nil {
		t.Error("a truncated save was loaded")
	}
}
