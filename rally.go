// Package rally turns games into a server for real-time multiplayer matches.
//
// A studio's binary is a main function that calls [Main] with its games. [Start] runs one node
// inside another program, or a test. Package game has the contract that a game implements, and
// package client is what players connect with.
package rally

import (
	"slices"

	"github.com/rally/rally/examples/probe"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/cli"
)

// Main runs the rally command line with the given games, and exits. It adds the probe game, which
// `rally load` tests a cluster with.
func Main(games ...game.Definition) { cli.Main(withProbe(games)) }

func withProbe(games []game.Definition) []game.Definition {
	if slices.ContainsFunc(games, func(given game.Definition) bool { return given.Name == probe.Game.Name }) {
		return games
	}
	return append(slices.Clone(games), probe.Game)
}
