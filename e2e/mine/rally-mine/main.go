// Command rally-mine is Rally with the games that the console's tests play.
package main

import (
	"github.com/rally/rally"
	"github.com/rally/rally/e2e/mine"
	"github.com/rally/rally/examples/arena"
	"github.com/rally/rally/examples/cards"
)

func main() { rally.Main(arena.Game, cards.Game, mine.Game) }
