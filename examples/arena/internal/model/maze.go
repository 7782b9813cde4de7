package model

import "math/rand/v2"

// The size of a maze, in tiles. Both are odd: tiles at two odd coordinates are always floor.
const (
	Width  = 25
	Height = 15
)

// Maze has 1 for a wall and 0 for floor, row by row. Its rim is wall and its floor is connected.
type Maze [Width * Height]byte

// Compass is the four steps between tiles.
var Compass = [4]Point{{1, 0}, {0, 1}, {-1, 0}, {0, -1}}

// NewMaze lays out the maze of one round.
func NewMaze(seed uint64, round int) *Maze {
	random := rand.NewPCG(seed, uint64(round))
	maze := new(Maze)
	for i := range maze {
		maze[i] = 1
	}
	maze.carve(Point{1, 1}, random)
	// A perfect maze is all dead ends. Loops give a way to flank, and halls a place to fight.
	maze.clear(random, 50, func(x, y int32) bool { return (x+y)%2 == 1 })
	maze.clear(random, 80, func(x, y int32) bool { return maze.isPillar(Point{x, y}) })
	return maze
}

func (m *Maze) carve(from Point, random rand.Source) {
	m[Index(from)] = 0
	steps := Compass
	for i := range steps {
		j := i + int(random.Uint64()%uint64(len(steps)-i))
		steps[i], steps[j] = steps[j], steps[i]
		between := from.Add(steps[i])
		if to := between.Add(steps[i]); inside(to) && m.IsWall(to) {
			m[Index(between)] = 0
			m.carve(to, random)
		}
	}
}

func (m *Maze) clear(random rand.Source, percent uint64, eligible func(x, y int32) bool) {
	for y := int32(1); y < Height-1; y++ {
		for x := int32(1); x < Width-1; x++ {
			if eligible(x, y) && random.Uint64()%100 < percent {
				m[Index(Point{x, y})] = 0
			}
		}
	}
}

func (m *Maze) isPillar(tile Point) bool {
	for _, step := range Compass {
		if m.IsWall(tile.Add(step)) {
			return false
		}
	}
	return true
}

func inside(tile Point) bool {
	return tile.X > 0 && tile.X < Width-1 && tile.Y > 0 && tile.Y < Height-1
}

// Index is a tile's place in a Maze.
func Index(tile Point) int32 { return tile.Y*Width + tile.X }

// TileAt is the tile that holds a position.
func TileAt(p Point) Point { return Point{p.X / Tile, p.Y / Tile} }

// Centre is the position in the middle of a tile.
func Centre(tile Point) Point { return Point{tile.X*Tile + Tile/2, tile.Y*Tile + Tile/2} }

// IsWall is true outside the maze too.
func (m *Maze) IsWall(tile Point) bool { return !inside(tile) || m[Index(tile)] != 0 }

func (m *Maze) blocks(p Point) bool {
	for _, corner := range [4]Point{{-Radius, -Radius}, {Radius, -Radius}, {-Radius, Radius}, {Radius, Radius}} {
		if m.IsWall(TileAt(p.Add(corner))) {
			return true
		}
	}
	return false
}

// Sees reports whether no wall lies between two positions.
func (m *Maze) Sees(from, to Point) bool {
	span := to.Sub(from)
	steps := span.Length() / (Tile / 8)
	for i := int32(1); i <= steps; i++ {
		if m.IsWall(TileAt(from.Add(Point{span.X * i / steps, span.Y * i / steps}))) {
			return false
		}
	}
	return true
}
