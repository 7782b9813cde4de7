package view

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rally/rally/game"
)

func mustBuild(t *testing.T, b *Builder) *View {
	t.Helper()
	v, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func idsSeen(v *View, seat game.Seat, fringe bool) (ids []uint32) {
	for _, s := range v.Sightings(nil, Viewer{Seat: seat}) {
		if s.Fringe() == fringe {
			ids = append(ids, v.At(s).ID)
		}
	}
	return ids
}

func TestTheGridFindsWhatAScanWould(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		width, height := math.Pow(10, random.Float64()*6-1), math.Pow(10, random.Float64()*6-1)
		at := func(spread float64) game.Position {
			return game.At((random.Float64()-0.5)*width*spread, (random.Float64()-0.5)*height*spread)
		}
		var b Builder
		eye, radius := at(1.5), float64(float32(random.Float64()*max(width, height)/2))
		b.Eye(3, eye, radius)
		var near, fringe []uint32
		for id := range random.Uint32N(300) {
			e := game.Entity{ID: id, Position: at(1)}
			switch random.IntN(20) {
			case 0:
				e.Position = game.Position{}
			case 1:
				e.VisibleTo = game.Seats(0)
			case 2:
				e.Position = game.At(math.NaN(), math.Inf(1))
			}
			b.Add(e)
			x, y, placed := e.Position.XY()
			eyeX, eyeY, _ := eye.XY()
			switch distance := math.Hypot(float64(x)-float64(eyeX), float64(y)-float64(eyeY)); {
			case e.VisibleTo != game.Everyone():
			case !placed || distance <= radius:
				near = append(near, id)
			case distance <= 1.1*radius:
				fringe = append(fringe, id)
			}
		}
		v := mustBuild(t, &b)
		if !slices.Equal(idsSeen(v, 3, false), near) || !slices.Equal(idsSeen(v, 3, true), fringe) {
			t.Fatalf("seed %d: got %v and %v, want %v and %v", seed, idsSeen(v, 3, false), idsSeen(v, 3, true), near, fringe)
		}
		if got := len(idsSeen(v, 0, false)); got != len(v.Entities) {
			t.Fatalf("seed %d: a viewer with no eye sees %d of %d", seed, got, len(v.Entities))
		}
	}
}

func TestOneViewerSeesAtMost256KiBAndAWorldHas16MiB(t *testing.T) {
	var b Builder
	fill := func(entities uint32) {
		b.Begin(1)
		b.Eye(0, game.At(float64(entities), 0), 300)
		for id := range entities {
			b.Add(game.Entity{ID: id, Data: make([]byte, 1024-8), Position: game.At(float64(id), 0)})
		}
	}
	fill(16<<10 - 1)
	b.Add(game.Entity{ID: 1 << 20, Data: make([]byte, 1024-8)})
	if seen := idsSeen(mustBuild(t, &b), 0, false); len(seen) != 256 || seen[255] != 1<<20 || seen[0] < 16<<10-258 {
		t.Errorf("the viewer sees %d entities: %v", len(seen), seen)
	}
	fill(16<<10 + 1)
	if _, err := b.Build(); err == nil || !strings.Contains(err.Error(), "limit of 16777216") {
		t.Errorf("too large a world gave %v", err)
	}
}

func TestWhatHasNotChangedIsSharedWithTheLastView(t *testing.T) {
	var b Builder
	show := func(tick uint64, second string) *View {
		b.Begin(tick)
		b.Add(game.Entity{ID: 2, Data: []byte(second)})
		b.Add(game.Entity{ID: 1, Data: []byte("still")})
		return mustBuild(t, &b)
	}
	before, after := show(1, "abcd"), show(2, "abXd")
	difference, known := after.Entities[1].Since(1)
	if before.Entities[0] != after.Entities[0] || !known || difference.Bytes != 0b100 {
		t.Errorf("got %+v and %+v", after, difference)
	}
}
