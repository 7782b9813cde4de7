package balance

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// fleet is nodes whose moves all succeed at once.
type fleet struct {
	matches  [][]Match
	shedders []Shedder
	moved    []string
}

// newFleet takes the weights of each node's matches.
func newFleet(weights ...[]int) *fleet {
	f := &fleet{matches: make([][]Match, len(weights)), shedders: slices.Repeat([]Shedder{{Tolerance: DefaultSettings().Tolerance}}, len(weights))}
	for node := range weights {
		for i, weight := range weights[node] {
			f.matches[node] = append(f.matches[node], Match{ID: fmt.Sprint(node, "-", i), Weight: weight * 60, Seats: weight})
		}
	}
	return f
}

func alike(count int) []int { return slices.Repeat([]int{5}, count) }

func (f *fleet) node(i int) *Node {
	node := &Node{ID: uint64(i)}
	for _, m := range f.matches[i] {
		node.Usage = node.Plus(Usage{1, m.Weight})
	}
	return node
}

func (f *fleet) run(rounds int) {
	for range rounds {
		for self := range f.matches {
			var pool []*Node
			for other := range f.matches {
				if other != self {
					pool = append(pool, f.node(other))
				}
			}
			for i := range f.matches[self] {
				f.matches[self][i].Pool = pool
			}
			for _, move := range f.shedders[self].Round(*f.node(self), f.matches[self]) {
				i := slices.IndexFunc(f.matches[self], func(m Match) bool { return m.ID == move.ID })
				f.matches[move.To], f.moved = append(f.matches[move.To], f.matches[self][i]), append(f.moved, move.ID)
				f.matches[self] = slices.Delete(f.matches[self], i, i+1)
			}
		}
	}
}

// furthest is how far from the mean any node is, as a share of it.
func (f *fleet) furthest() (share float64) {
	mean := 0.0
	for i := range f.matches {
		mean += float64(f.node(i).Load) / float64(len(f.matches))
	}
	for i := range f.matches {
		off := float64(f.node(i).Load)/mean - 1
		share = max(share, off, -off)
	}
	return share
}

func TestAddedNodesAreWithinAThirdOfTheMeanIn25Rounds(t *testing.T) {
	for _, c := range []struct{ old, added, each int }{{2, 2, 2}, {2, 2, 24}, {2, 2, 500}, {1, 1, 100}, {1, 7, 64}, {10, 1, 30}, {49, 1, 30}} {
		f := newFleet(append(slices.Repeat([][]int{alike(c.each)}, c.old), make([][]int, c.added)...)...)
		f.run(25)
		if f.furthest() > 0.3 {
			t.Errorf("%+v: a node is %.0f%% from the mean", c, 100*f.furthest())
		}
	}
}

func TestRandomLoadsSettleAndThenNothingMoves(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		weights, largest := make([][]int, 2+random.IntN(8)), 1+random.IntN(60)
		for node := range weights {
			for range random.IntN(2) * random.IntN(80) {
				weights[node] = append(weights[node], 1+random.IntN(largest))
			}
		}
		f := newFleet(weights...)
		f.run(100)
		moves := len(f.moved)
		f.run(2 * Patience)
		loads := make([]int, len(weights))
		for i := range loads {
			loads[i] = f.node(i).Load / 60
		}
		if len(f.moved) > moves || f.furthest() > 0.21 && slices.Max(loads)-slices.Min(loads) >= 2*largest {
			t.Errorf("seed %d: the loads are %v, and %d moves came late", seed, loads, len(f.moved)-moves)
		}
	}
}

func TestSmallOrPassingUnevennessMovesNothing(t *testing.T) {
	for name, f := range map[string]*fleet{
		"within the tolerance": newFleet(alike(23), alike(17)),
		"one odd match":        newFleet(alike(2), alike(1), alike(1)),
		"one huge match":       newFleet([]int{100}, alike(2)),
	} {
		if f.run(20); len(f.moved) > 0 {
			t.Errorf("%s: %v moved", name, f.moved)
		}
	}
	f := newFleet(alike(10), nil)
	for range 3 {
		f.run(Patience - 1)
		f.shedders[0].Reset()
	}
	if len(f.moved) > 0 {
		t.Errorf("%v moved before the patience ran out", f.moved)
	}
}

func TestSheddingGoesOnWellPastWhereItBegan(t *testing.T) {
	f := newFleet(alike(25), alike(15))
	if f.run(20); len(f.matches[0]) != 21 {
		t.Errorf("%d of 25 matches stayed", len(f.matches[0]))
	}
}

func TestCheapestGoFirstAndRestingStay(t *testing.T) {
	f := newFleet([]int{8, 2, 2, 4, 2, 30}, nil)
	f.matches[0][1].SaveBytes, f.matches[0][2].Resting = 1<<20, true
	if f.run(20); !slices.Equal(f.moved, []string{"0-4", "0-3", "0-0", "0-1"}) {
		t.Errorf("the order was %v", f.moved)
	}
}

func TestRoundMovesAnEighthOfTheExcessAndAtMost32(t *testing.T) {
	for matches, want := range map[int]int{4: 1, 48: 3, 2000: 32} {
		f := newFleet(alike(matches), nil)
		if f.run(Patience); len(f.moved) != want {
			t.Errorf("of %d matches, %d moved in the first round", matches, len(f.moved))
		}
	}
}

func TestFullNodeDoesNotHoldTheMeanDown(t *testing.T) {
	full, other := &Node{ID: 1, Usage: Usage{1, 60}, MaxMatches: 1}, &Node{ID: 2, Usage: Usage{18, 18 * 60}}
	shedder, matches := Shedder{Tolerance: 0.2}, slices.Repeat([]Match{{Weight: 60, Pool: []*Node{full, other}}}, 20)
	for range 2 * Patience {
		if moves := shedder.Round(Node{Usage: Usage{20, 20 * 60}}, matches); len(moves) > 0 {
			t.Fatalf("between nodes of 20 and 18 matches: %v", moves)
		}
	}
}
