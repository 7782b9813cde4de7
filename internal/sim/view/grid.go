package view

import "math"

// maxSide bounds a grid's columns and rows.
const maxSide = 256

// grid sorts a view's entities into square cells.
type grid struct {
	left, top, perUnit float64
	columns, rows      int
	// The cell at a column and row has spots[starts[i]:starts[i+1]], where i is row*columns+column.
	starts []int32
	spots  []spot
	// unplaced has the entities that have no position.
	unplaced []Sighting
}

type spot struct {
	x, y     float32
	sighting Sighting
}

// build makes cells of about a side. An entity whose position is not finite is near nobody.
func (g *grid) build(entities []*Entity, side float64) {
	spots := make([]spot, 0, len(entities))
	var left, top, right, bottom float32 = math.MaxFloat32, math.MaxFloat32, -math.MaxFloat32, -math.MaxFloat32
	for i, e := range entities {
		switch x, y, placed := e.Position.XY(); {
		case !placed:
			g.unplaced = append(g.unplaced, sightingOf(e.ID, i))
		case x-x == 0 && y-y == 0: // Only a finite number less itself is zero.
			spots = append(spots, spot{x, y, sightingOf(e.ID, i)})
			left, top, right, bottom = lesser(left, x), lesser(top, y), -lesser(-right, -x), -lesser(-bottom, -y)
		}
	}
	if len(spots) == 0 {
		return
	}
	g.left, g.top = float64(left), float64(top)
	width, height := float64(right)-g.left, float64(bottom)-g.top
	// More cells than entities would cost more to clear than they save.
	cells := min(math.Sqrt(float64(len(spots))), maxSide-1)
	g.perUnit = 1 / max(side, width/cells, height/cells, math.SmallestNonzeroFloat32)
	g.columns, g.rows = int(width*g.perUnit)+1, int(height*g.perUnit)+1

	g.starts, g.spots = make([]int32, g.columns*g.rows+2), make([]spot, len(spots))
	for _, s := range spots {
		g.starts[g.cellOf(s)+2]++
	}
	for i := 2; i < len(g.starts); i++ {
		g.starts[i] += g.starts[i-1]
	}
	for _, s := range spots {
		next := &g.starts[g.cellOf(s)+1]
		g.spots[*next] = s
		*next++
	}
}

// lesser is min without its care for NaN, which is slow.
func lesser(a, b float32) float32 {
	if b < a {
		return b
	}
	return a
}

func (g *grid) cellOf(s spot) int {
	return int((float64(s.y)-g.top)*g.perUnit)*g.columns + int((float64(s.x)-g.left)*g.perUnit)
}

// around calls visit with the spots of each row of cells that lies within a distance of a point.
func (g *grid) around(x, y, distance float64, visit func([]spot)) {
	span := func(from, to float64, count int) (first, last int) {
		return int(min(max(from*g.perUnit, 0), float64(count))), int(min(max(to*g.perUnit, 0), float64(count-1)))
	}
	if len(g.spots) == 0 || math.IsNaN(x+y+distance) || math.IsInf(x+y, 0) {
		return
	}
	firstColumn, lastColumn := span(x-distance-g.left, x+distance-g.left, g.columns)
	firstRow, lastRow := span(y-distance-g.top, y+distance-g.top, g.rows)
	for row := firstRow; row <= lastRow && firstColumn <= lastColumn; row++ {
		visit(g.spots[g.starts[row*g.columns+firstColumn]:g.starts[row*g.columns+lastColumn+1]])
	}
}
