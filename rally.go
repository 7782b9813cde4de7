// Package rally turns games into a server for real-time multiplayer matches.
//
// A studio's binary is a main function that calls [Main] with its games. [Start] runs one node
// inside another program, or a test. Package game has the contract that a game implements, and
// package client is what players connect with.
package rally

import (
	"context"
	"flag"
	"io/fs"
	"slices"

	"github.com/rally/rally/examples/probe"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/cli"
)

// Main runs the rally command line with the given games, and exits. It adds the probe game, which
// `rally load` tests a cluster with.
func Main(games ...game.Definition) { Program{Games: games}.Main() }

// Program is a binary that has a web page, or flags of its own, such as the address of a database for its games' Services.
type Program struct {
	Games []game.Definition
	// Web, if set, is the game's page, with index.html at its top. Nodes serve it on the players' port, unless
	// --web names a folder. For an embed.FS, use [fs.Sub].
	Web fs.FS
	// Flags are taken by every command, as --name or as the variable RALLY_NAME. `rally dev` hands them on
	// to its nodes. None may have the name of one of Rally's.
	Flags *flag.FlagSet
	// Setup, if set, runs once the flags are set, before a command such as "node". An error ends the program.
	Setup func(ctx context.Context, command string) error
}

// Main is [Main] for the program.
func (p Program) Main() {
	cli.Main(withProbe(p.Games), cli.Own{Flags: p.Flags, Setup: p.Setup, Web: p.Web})
}

func withProbe(games []game.Definition) []game.Definition {
	if slices.ContainsFunc(games, func(given game.Definition) bool { return given.Name == probe.Game.Name }) {
		return games
	}
	return append(slices.Clone(games), probe.Game)
}
