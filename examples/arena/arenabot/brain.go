package arenabot

import (
	"math/rand/v2"

	"github.com/rally/rally/examples/arena/internal/model"
)

// The bot is slow and shaky on purpose, so that a newcomer can beat it. Times are in frames.
const (
	fireReaction = 36
	railReaction = 150
	// It fires for one burst, and rests for the next.
	burst = 30
	// shake is the most by which an aim of length 127 is off, on each axis.
	shake     = 16
	duelRange = 5 * model.Tile
	lowHealth = 40
)

type brain struct {
	random *rand.Rand
	mercy  mercy
	// watched counts the frames for which some rival has been in the open.
	watched int
	// haunt is the tile to search when no rival is known.
	haunt     model.Point
	clockwise bool
}

func (b *brain) decide(seen sight) model.Input {
	spared := b.mercy.sift(&seen)
	if seen.self.Health == 0 {
		b.watched = 0
		return model.Input{}
	}
	var input model.Input
	rival, known, exposed := seen.prey()
	toRival := rival.Sub(seen.self.Point)
	var heading model.Point
	switch {
	case seen.self.Health <= lowHealth && len(seen.medkits) > 0:
		heading = headingTo(seen.maze, seen.self.Point, nearest(seen.medkits, seen.self.Point))
		input.Buttons |= model.Dash
	case exposed && toRival.Length() < duelRange:
		heading = b.circle(toRival)
	case known:
		heading = headingTo(seen.maze, seen.self.Point, rival)
	default:
		heading = headingTo(seen.maze, seen.self.Point, b.roam(seen))
	}
	input.MoveX, input.MoveY = stick(heading)
	input.AimX, input.AimY = input.MoveX, input.MoveY
	b.watched++
	if !exposed {
		b.watched = 0
		return input
	}
	tremor := model.Point{X: b.random.Int32N(2*shake+1) - shake, Y: b.random.Int32N(2*shake+1) - shake}
	input.AimX, input.AimY = stick(toRival.Resize(model.FullTilt).Add(tremor))
	ready := b.watched > fireReaction && (b.watched-fireReaction)/burst%2 == 0
	aim := model.Point{X: int32(input.AimX), Y: int32(input.AimY)}
	if ready && seen.phase == model.Playing && !endangers(seen.self.Point, aim, spared) {
		input.Buttons |= model.Fire
		if b.watched > railReaction {
			input.Buttons |= model.Rail
		}
	}
	return input
}

// prey is the nearest rival in the open, or else the nearest one known.
func (s *sight) prey() (at model.Point, known, exposed bool) {
	var open, hidden []model.Point
	for _, rival := range s.rivals {
		switch {
		case rival.Health == 0:
		case s.maze.Sees(s.self.Point, rival.Point):
			open = append(open, rival.Point)
		default:
			hidden = append(hidden, rival.Point)
		}
	}
	if len(open) > 0 {
		return nearest(open, s.self.Point), true, true
	}
	return nearest(hidden, s.self.Point), len(hidden) > 0, false
}

func (b *brain) circle(toRival model.Point) model.Point {
	if b.random.IntN(40) == 0 {
		b.clockwise = !b.clockwise
	}
	if b.clockwise {
		return model.Point{X: toRival.Y, Y: -toRival.X}
	}
	return model.Point{X: -toRival.Y, Y: toRival.X}
}

func (b *brain) roam(seen sight) model.Point {
	for seen.maze.IsWall(b.haunt) || b.haunt == model.TileAt(seen.self.Point) {
		b.haunt = model.Point{X: b.random.Int32N(model.Width), Y: b.random.Int32N(model.Height)}
	}
	return model.Centre(b.haunt)
}

func nearest(places []model.Point, from model.Point) model.Point {
	var best model.Point
	for i, place := range places {
		if i == 0 || place.Sub(from).Length() < best.Sub(from).Length() {
			best = place
		}
	}
	return best
}

// headingTo points at the next tile of a shortest path, found breadth first from the goal.
func headingTo(maze *model.Maze, from, goal model.Point) model.Point {
	var reached [len(maze)]bool
	here := model.TileAt(from)
	for queue := []model.Point{model.TileAt(goal)}; len(queue) > 0 && queue[0] != here; queue = queue[1:] {
		for _, step := range model.Compass {
			tile := queue[0].Add(step)
			if tile == here {
				return model.Centre(queue[0]).Sub(from)
			}
			if !maze.IsWall(tile) && !reached[model.Index(tile)] {
				reached[model.Index(tile)] = true
				queue = append(queue, tile)
			}
		}
	}
	return goal.Sub(from)
}

// stick is a direction at full tilt.
func stick(direction model.Point) (x, y int8) {
	tilted := direction.Resize(model.FullTilt)
	return int8(tilted.X), int8(tilted.Y)
}
