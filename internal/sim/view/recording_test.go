package view

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rally/rally/game"
)

func seenBySpectators(v *View) (seen []*Entity) {
	for _, s := range v.Sightings(nil, Viewer{Seat: game.Spectator}) {
		seen = append(seen, v.At(s))
	}
	return seen
}

func TestARecordingPlaysBackWhatSpectatorsSawAndNothingElse(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		var live, played Builder
		var recorder Recorder
		world := map[uint32]game.Entity{}
		for tick := range uint64(60) {
			for range random.IntN(8) {
				e := game.Entity{ID: uint32(random.IntN(30)) - 2, Data: []byte{0, byte(random.IntN(3))}, Priority: game.Priority(random.IntN(3) - 1)}
				if random.IntN(4) > 0 {
					e.Position = game.At(random.Float64()*100, 0)
				}
				if random.IntN(4) == 0 {
					e.VisibleTo, e.Data = game.Seats(0), []byte("secret")
				}
				world[e.ID] = e
				delete(world, uint32(random.IntN(60)))
			}
			live.Begin(tick)
			for _, e := range world {
				live.Add(e)
			}
			if seed%2 == 0 {
				live.Eye(game.Spectator, game.At(float64(tick), 0), 30)
			}
			v, _ := live.Build()
			switch random.IntN(10) {
			case 0, 1:
				continue
			case 2:
				recorder = Recorder{}
			}
			change := recorder.Record(v)
			again, err := played.Play(change)
			if err != nil || !Playable(change) || bytes.Contains(change.Data, []byte("secret")) {
				t.Fatalf("seed %d, tick %d: %v, of %v", seed, tick, err, change)
			}
			if !slices.EqualFunc(seenBySpectators(v), seenBySpectators(again), func(a, b *Entity) bool { return a.ID == b.ID && a.looksLike(b) }) {
				t.Fatalf("seed %d, tick %d: the views differ", seed, tick)
			}
		}
	}
}
