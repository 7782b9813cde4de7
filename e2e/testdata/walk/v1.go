//go:build !v2

package main

const version = 1

type (
	Walker  struct{ X int }
	Stick   struct{ Speed uint8 }
	Pay     struct{ Gold int }
	Receipt struct{ Total int }
)

func (w *Walker) move(stick Stick) { w.X += int(stick.Speed) }
