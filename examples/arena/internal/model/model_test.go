package model

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"flag"
	"math/rand/v2"
	"os"
	"testing"
)

var update = flag.Bool("update", false, "write the movement vectors again")

func wander(random *rand.Rand) Input {
	axis := func() int8 { return []int8{-128, -127, 0, 127, int8(random.Int32())}[random.IntN(5)] }
	return Input{MoveX: axis(), MoveY: axis(), Buttons: uint8(random.IntN(8))}
}

// The browser's copy of Move is tested against the same file.
func TestMovementVectorsAreCurrent(t *testing.T) {
	type step struct {
		Input string   `json:"input"`
		After [3]int32 `json:"after"`
	}
	type walk struct {
		Maze  string   `json:"maze"`
		Start [3]int32 `json:"start"`
		Steps []step   `json:"steps"`
	}
	var walks []walk
	for seed := range uint64(3) {
		random, maze := rand.New(rand.NewPCG(seed, 0)), NewMaze(seed, 1)
		body, input := Body{Point: Centre(Point{11, 7})}, Input{}
		w := walk{Maze: hex.EncodeToString(maze.Append(nil)), Start: [3]int32{body.X, body.Y, 0}}
		for tick := range 300 {
			if tick%15 == 0 {
				input = wander(random)
			}
			body = Move(body, input, maze)
			w.Steps = append(w.Steps, step{hex.EncodeToString(input.Encode()), [3]int32{body.X, body.Y, int32(body.Dash)}})
		}
		walks = append(walks, w)
	}
	want, err := json.Marshal(walks)
	if err != nil {
		t.Fatal(err)
	}
	const path = "../../testdata/movement.json"
	if *update {
		if err := os.WriteFile(path, want, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("%s is stale (%v): run this test with -update", path, err)
	}
}

func TestAFighterNeverEntersAWallOrJumps(t *testing.T) {
	for seed := range uint64(20) {
		random, maze := rand.New(rand.NewPCG(seed, 0)), NewMaze(seed, 1)
		body := Body{Point: Centre(Point{1, 1})}
		for range 200 {
			input := wander(random)
			for range 20 {
				next := Move(body, input, maze)
				if maze.blocks(next.Point) || next.Sub(body.Point).Length() > DashSpeed+1 {
					t.Fatalf("seed %d: %+v took %+v to %+v", seed, input, body, next)
				}
				body = next
			}
		}
	}
}

func TestAllFloorIsConnected(t *testing.T) {
	for seed := range uint64(200) {
		maze := NewMaze(seed, 1)
		var fill func(Point)
		fill = func(tile Point) {
			if !maze.IsWall(tile) {
				maze[Index(tile)] = 1
				for _, step := range Compass {
					fill(tile.Add(step))
				}
			}
		}
		fill(Point{1, 1})
		if i := bytes.IndexByte(maze[:], 0); i >= 0 {
			t.Fatalf("seed %d: tile %d cannot be reached", seed, i)
		}
	}
}
