// Command rally is the Rally server and its tools, with the bundled games.
package main

import (
	"github.com/rally/rally"
	"github.com/rally/rally/examples/arena"
	"github.com/rally/rally/examples/cards"
	"github.com/rally/rally/examples/skirmish"
	"github.com/rally/rally/examples/swarm"
	"github.com/rally/rally/game"
)

func games() []game.Definition {
	return []game.Definition{arena.Game, skirmish.Game, cards.Game, swarm.Game}
}

func main() { rally.Main(games()...) }
