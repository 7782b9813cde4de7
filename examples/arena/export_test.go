package arena

import (
	"github.com/rally/rally/examples/arena/internal/model"
	"github.com/rally/rally/game"
)

// Stage leaves the given walls alone in the maze, and stands the fighters on tiles, unshielded.
func Stage(of game.State, walls []model.Point, tiles ...model.Point) {
	s := of.(*state)
	s.maze = new(model.Maze)
	for _, wall := range walls {
		s.maze[model.Index(wall)] = 1
	}
	for seat, tile := range tiles {
		s.Fighters[seat].Point, s.Fighters[seat].Shield = model.Centre(tile), 0
	}
}
