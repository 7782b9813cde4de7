//go:build linux

package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rally/rally/internal/testcluster"
)

// releasePlayers leaves both cores room to spare, even with three nodes.
const releasePlayers = 200

// againstRelease compares the cost of a player with that in the last release. The same clients play on both.
func (b *bench) againstRelease() error {
	released, err := testcluster.Released()
	if errors.Is(err, testcluster.ErrNoHistory) {
		fmt.Println("\nSKIPPED the comparison with the last release:", err)
		return nil
	} else if err != nil {
		return err
	}
	for _, nodes := range []int{1, 3} {
		title := fmt.Sprintf("%d players on one node, against the last release", releasePlayers)
		if nodes > 1 {
			title = fmt.Sprintf("%d players on %d nodes with standbys, summed, against the last release", releasePlayers, nodes)
		}
		if err := b.compareBuilds(title, probe(releasePlayers, nodes), released.Binary); err != nil {
			return err
		}
	}
	return nil
}

// compareBuilds takes a ratio within each round, since the machine's speed drifts between them.
func (b *bench) compareBuilds(title string, current setup, releasedBinary string) error {
	released := current
	released.binary = releasedBinary
	table := newTable(title, "round\treleased, µs per player-second\tcurrent\tcurrent over released\t")
	var ratios []float64
	for round := range b.rounds {
		order := []setup{released, current}
		if round%2 == 1 {
			slices.Reverse(order)
		}
		taken := map[setup]sample{}
		for _, s := range order {
			err := testcluster.Run(func(t testcluster.T) { taken[s] = b.measureRally(t, s) })
			if err := errors.Join(err, taken[s].fault); err != nil {
				return err
			}
		}
		was, is := taken[released], taken[current]
		ratio, caveat := is.cost()/was.cost(), ""
		switch {
		case is.caveat() != "":
			caveat = "current is " + is.caveat()
		case was.caveat() != "":
			caveat = "released is " + was.caveat()
		default:
			ratios = append(ratios, ratio)
		}
		fmt.Fprintf(table, "%d\t%.0f\t%.0f\t%.3f\t%s\n", round+1, was.cost(), is.cost(), ratio, caveat)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	if len(ratios) == 0 {
		fmt.Println("No round kept pace, so there is no ratio.")
		return nil
	}
	slices.Sort(ratios)
	last := len(ratios) - 1
	fmt.Printf("Current over released: %.3f, the median of %d rounds from %.3f to %.3f.\n",
		(ratios[last/2]+ratios[(last+1)/2])/2, len(ratios), ratios[0], ratios[last])
	return nil
}
