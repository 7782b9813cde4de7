// Command rally is the Rally server and its tools, with the bundled games.
package main

import (
	"github.com/rally/rally"
	"github.com/rally/rally/examples/arena"
	"github.com/rally/rally/examples/skirmish"
)

func main() { rally.Main(arena.Game, skirmish.Game) }
