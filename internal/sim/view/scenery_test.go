package view

import (
	"slices"
	"strings"
	"testing"

	"github.com/rally/rally/game"
)

func TestSceneryIsBuiltWhenItsVersionChangesAndSeenAmongTheRest(t *testing.T) {
	var b Builder
	shows, tick := 0, uint64(0)
	seen := func(version uint64, radius float64) (ids []uint32) {
		tick++
		b.Begin(tick)
		b.Add(game.Entity{ID: 2})
		b.Add(game.Entity{ID: 5})
		if radius > 0 {
			b.Eye(0, game.At(0, 0), radius)
		}
		b.Scenery(version, func(v game.View) {
			shows++
			v.Add(game.Entity{ID: 4, Position: game.At(100, 0)})
			v.Add(game.Entity{ID: 1, Position: game.At(1, 0)})
			v.Add(game.Entity{ID: 3, Position: game.At(1, 0), VisibleTo: game.Seats(1)})
			v.Add(game.Entity{ID: uint32(10 + version)})
		})
		v, err := b.Build()
		if err != nil {
			t.Fatal(err)
		}
		for _, s := range v.Sightings(nil, Viewer{}) {
			ids = append(ids, v.At(s).ID)
		}
		return ids
	}
	for i, step := range []struct {
		version uint64
		radius  float64
		doubt   bool
		ids     []uint32
		shows   int
	}{
		{0, 10, false, []uint32{1, 2, 5, 10}, 1},
		{0, 200, false, []uint32{1, 2, 4, 5, 10}, 1},
		{1, 0, false, []uint32{1, 2, 4, 5, 11}, 2},
		{1, 10, true, []uint32{1, 2, 5, 11}, 3},
	} {
		if step.doubt {
			b.DoubtScenery()
		}
		if ids := seen(step.version, step.radius); !slices.Equal(ids, step.ids) || shows != step.shows {
			t.Errorf("view %d has %v, after %d builds", i, ids, shows)
		}
	}
}

func TestSceneryThatIsMisusedSaysHow(t *testing.T) {
	one := func(v game.View) { v.Add(game.Entity{ID: 7, Data: make([]byte, game.MaxView/2)}) }
	for want, misuse := range map[string]func(game.View){
		"entity 7 twice": func(v game.View) { v.Scenery(0, one); v.Add(game.Entity{ID: 3}); v.Add(game.Entity{ID: 7}) },
		"scenery twice":  func(v game.View) { v.Scenery(0, one); v.Scenery(1, one) },
		"no eyes":        func(v game.View) { v.Scenery(0, func(v game.View) { v.Eye(0, game.At(0, 0), 1) }) },
		"of its own":     func(v game.View) { v.Scenery(0, func(v game.View) { v.Scenery(0, one) }) },
		"over the limit": func(v game.View) { v.Scenery(0, one); v.Add(game.Entity{Data: make([]byte, game.MaxView/2)}) },
	} {
		var b Builder
		for tick := range uint64(2) {
			b.Begin(tick)
			misuse(&b)
			if _, err := b.Build(); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("want %q, got %v", want, err)
			}
		}
	}
}
