//go:build v2

package main

const version = 2

// Each type has a new field, in front of the old one.
type (
	Walker struct {
		Jumps uint16
		X     int
	}
	Stick struct {
		Jump  bool
		Speed uint8
	}
	Pay     struct{ Tip, Gold int }
	Receipt struct{ Tips, Total int }
)

func (w *Walker) move(stick Stick) {
	w.X += int(stick.Speed)
	if stick.Jump {
		w.Jumps++
	}
}
