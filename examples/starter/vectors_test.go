package main

import (
	"bytes"
	"encoding/json"
	"flag"
	"math/rand/v2"
	"os"
	"testing"
)

// This file is not part of a new project.

var update = flag.Bool("update", false, "write testdata/moves.json")

// A client's copy of move is tested on these. The ship begins still, in the middle of the field, and each row is a
// stick that is held for some ticks, then the ship after them.
func TestTheMovesForClientsAreCurrent(t *testing.T) {
	type row struct {
		Speed int   `json:"speed"`
		Stun  int   `json:"stun"`
		X     int   `json:"x"`
		Y     int   `json:"y"`
		Dash  bool  `json:"dash"`
		Ticks int   `json:"ticks"`
		After []int `json:"after"` // x, y, vx, vy, cooldown and stun
	}
	random, ship, lines := rand.New(rand.NewPCG(1, 2)), Ship{X: size / 2, Y: size / 2}, [][]byte{}
	for range 100 {
		r := row{Speed: 30 + random.IntN(100), X: random.IntN(21) - 10, Y: random.IntN(21) - 10, Dash: random.IntN(2) == 0, Ticks: 1 + random.IntN(60)}
		if random.IntN(8) == 0 {
			r.Stun = 20
		}
		ship.Stun = r.Stun
		for range r.Ticks {
			ship.move(Stick{r.X, r.Y, r.Dash}, r.Speed)
		}
		r.After = []int{ship.X, ship.Y, ship.VX, ship.VY, ship.Cooldown, ship.Stun}
		line, _ := json.Marshal(r)
		lines = append(lines, line)
	}
	want := []byte("[\n" + string(bytes.Join(lines, []byte(",\n"))) + "\n]\n")
	if *update {
		_ = os.WriteFile("testdata/moves.json", want, 0o600) // It is read back below.
	}
	if got, err := os.ReadFile("testdata/moves.json"); !bytes.Equal(got, want) {
		t.Errorf("run this test with -update, and change each client's copy of move (%v)", err)
	}
}
