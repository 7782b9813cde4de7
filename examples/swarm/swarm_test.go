package swarm

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/rally/rally/game"
	"github.com/rally/rally/game/gametest"
	"github.com/rally/rally/internal/sim"
	"github.com/rally/rally/internal/sim/view"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

func TestPlayersSeeAboutAsManyThingsAsAskedFor(t *testing.T) {
	m := gametest.NewMatch(t, Game, gametest.Options{Params: `{"entities": 5000, "moving": 100, "inView": 50}`, MaxSeats: 32})
	m.Play(2, gametest.Random{})
	seen := 0
	for seat := range game.Seat(32) {
		seen += len(m.View(seat))
	}
	if mean := seen / 32; mean < 45 || mean > 57 {
		t.Errorf("a player sees %d things", mean)
	}
}

func TestItIsDeterministic(t *testing.T) {
	m := gametest.NewMatch(t, Game, gametest.Options{Params: `{"entities": 60, "moving": 20, "inView": 5}`, MaxSeats: 4})
	m.Play(300, gametest.Random{Input: func(r *rand.Rand) []byte { return Sticks.Encode(anyCourse(r)) }})
	m.CheckDeterminism()
}

func TestBadParamsAreRefused(t *testing.T) {
	for _, params := range []string{`{"entities": 0}`, `{"entities": 200001}`, `{"entities": 5, "moving": 6}`, `{"inView": 0}`, `{"moving": "all"}`} {
		if _, err := Game.New(game.Setup{Params: []byte(params)}); err == nil {
			t.Errorf("%s passed", params)
		}
	}
}

// BenchmarkSnapshot is two ticks and the view after them, before any viewer's part.
func BenchmarkSnapshot(b *testing.B) {
	for _, entities := range []int{10_000, 82_000} {
		b.Run(fmt.Sprint(entities), func(b *testing.B) {
			s, err := sim.New(Game, &logv1.Start{MaxSeats: 1, Params: fmt.Appendf(nil, `{"entities": %d}`, entities)})
			for b.Loop() {
				for i := 0; i < 2 && err == nil; i++ {
					err = s.Step(&logv1.Entry{Tick: s.Tick() + 1, Begin: true})
				}
				seen, failure := s.View()
				if err != nil || failure != nil {
					b.Fatal(err, failure)
				}
				seen.Sightings(nil, view.Viewer{Seat: game.Spectator})
			}
		})
	}
}
