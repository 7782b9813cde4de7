package arenabot

import (
	"math/rand/v2"
	"testing"

	"github.com/rally/rally/examples/arena/internal/model"
)

func TestABotSparesARivalUntilItStirs(t *testing.T) {
	standing := func(x, y int32) model.Fighter {
		return model.Fighter{Body: model.Body{Point: model.Centre(model.Point{X: x, Y: y})}, Health: 100, Life: 1}
	}
	b := &brain{random: rand.New(rand.NewPCG(1, 1))}
	seen := sight{own: own{self: standing(2, 2), maze: new(model.Maze), phase: model.Playing}}
	shoots := func() (fired bool) {
		for range 3 * model.TickRate {
			fired = b.decide(seen).Buttons&(model.Fire|model.Rail) != 0 || fired
		}
		return fired
	}
	seat := func(seat int, f model.Fighter) { seen.rivals[seat], seen.taken[seat] = f, f.Life > 0 }

	seat(0, standing(8, 2))
	if shoots() {
		t.Error("it shot a newcomer")
	}
	seat(1, standing(5, 2))
	b.decide(seen)
	seen.rivals[1].X++
	if shoots() {
		t.Error("it shot at another, with the newcomer behind")
	}
	seat(1, model.Fighter{})
	seen.rivals[0].Life, seen.rivals[0].X = 2, 6*model.Tile
	if shoots() {
		t.Error("it took a new round's place for a move")
	}
	seen.rivals[0].AimY = 50
	if !shoots() {
		t.Error("it spared one who had turned")
	}
	seat(0, model.Fighter{})
	b.decide(seen)
	seat(0, standing(8, 2))
	if shoots() {
		t.Error("it shot the next to take that seat")
	}
}
