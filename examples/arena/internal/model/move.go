// Package model is what the arena's server and clients share: the maze, movement, and the layout
// of inputs, entities and messages. All arithmetic fits in 32 bits and divides towards zero, so a
// client in another language can predict exactly.
package model

import (
	"errors"
	"fmt"
	"math"
)

// Lengths are in units of 1/1024 of a tile, with y pointing down. Times are in ticks.
const (
	TickRate = 60
	Tile     = 1024
	// Radius is half the side of the square with which a fighter meets walls.
	Radius    = 320
	WalkSpeed = 64
	DashSpeed = 192
	// A dash sets Body.Dash to DashPeriod, and lasts for the first DashTicks of the count down.
	DashPeriod = 90
	DashTicks  = 10
	// FullTilt is the length of a movement vector that gives full speed.
	FullTilt  = 127
	InputSize = 5
)

// The bits of Input.Buttons.
const (
	Fire uint8 = 1 << iota
	Rail
	Dash
	allButtons = Fire | Rail | Dash
)

// Input is one tick of a player's controls. A zero aim keeps the last one.
type Input struct {
	MoveX, MoveY, AimX, AimY int8
	Buttons                  uint8
}

// Encode gives the fields in order, a byte each.
func (in Input) Encode() []byte {
	return []byte{byte(in.MoveX), byte(in.MoveY), byte(in.AimX), byte(in.AimY), in.Buttons}
}

// ValidateInput rejects what Encode cannot have made.
func ValidateInput(data []byte) error {
	if len(data) != InputSize {
		return fmt.Errorf("an arena input is %d bytes, not %d", InputSize, len(data))
	}
	if data[4]&^allButtons != 0 {
		return errors.New("unknown button")
	}
	return nil
}

// DecodeInput reads an empty input as hands off the controls.
func DecodeInput(data []byte) Input {
	if len(data) != InputSize {
		return Input{}
	}
	return Input{int8(data[0]), int8(data[1]), int8(data[2]), int8(data[3]), data[4]}
}

// Point is a position or a direction.
type Point struct{ X, Y int32 }

// Add is p + q.
func (p Point) Add(q Point) Point { return Point{p.X + q.X, p.Y + q.Y} }

// Sub is p - q.
func (p Point) Sub(q Point) Point { return Point{p.X - q.X, p.Y - q.Y} }

// Length rounds down. IEEE 754 square roots are exact to the last bit, so it is the same everywhere.
func (p Point) Length() int32 { return int32(math.Sqrt(float64(p.X*p.X + p.Y*p.Y))) }

// Resize keeps the direction and sets the length. Zero stays zero.
func (p Point) Resize(length int32) Point {
	was := max(p.Length(), 1)
	return Point{p.X * length / was, p.Y * length / was}
}

// Body is the part of a fighter that its own client predicts.
type Body struct {
	Point
	Dash uint8
}

// Move advances a living fighter by one tick. It slides along walls, first in x and then in y.
func Move(body Body, in Input, maze *Maze) Body {
	stick := Point{int32(in.MoveX), int32(in.MoveY)}
	if body.Dash > 0 {
		body.Dash--
	}
	if body.Dash == 0 && in.Buttons&Dash != 0 && stick != (Point{}) {
		body.Dash = DashPeriod
	}
	speed := int32(WalkSpeed)
	if body.Dash > DashPeriod-DashTicks {
		speed = DashSpeed
	}
	tilt := max(stick.Length(), FullTilt)
	dx, dy := stick.X*speed/tilt, stick.Y*speed/tilt
	body.X += dx
	if maze.blocks(body.Point) {
		body.X = againstWall(body.X, dx)
	}
	body.Y += dy
	if maze.blocks(body.Point) {
		body.Y = againstWall(body.Y, dy)
	}
	return body
}

// againstWall backs a coordinate out of the wall that a step took it into.
func againstWall(at, step int32) int32 {
	if step > 0 {
		return (at+Radius)/Tile*Tile - Radius - 1
	}
	return ((at-Radius)/Tile+1)*Tile + Radius
}
