package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"

	"github.com/rally/rally/game"
)

// The rules. Under `go run . dev --watch`, change one and save: the running match goes on with it.
const (
	gemValue   = 1  // points for a gem
	ramValue   = 3  // points taken from a ship that you dash into
	minePrice  = 2  // points lost to a mine
	speed      = 60 // of a ship, in units a tick. The field is 8000 units across.
	roundTicks = 60 * second
	breakTicks = 4 * second
	stunTicks  = 1 * second
)

const (
	second   = 60 // ticks
	maxSeats = 8
	// reach is how near two things must be to touch.
	reach = 380
)

// world is one match. Rally saves and loads it, so that a match can move to another node or to new code.
type world struct {
	ships [maxSeats]*Ship // by seat
	gems  [7]Gem
	mines [4]Mine
	// clock counts the ticks of this round, and then of the break.
	clock  int
	winner string
}

func newWorld(setup game.Setup) (*world, error) {
	w, random := new(world), rand.New(rand.NewPCG(setup.Seed, 0))
	for i := range w.gems {
		w.gems[i].X, w.gems[i].Y = anywhere(random)
	}
	for i := range w.mines {
		x, y := anywhere(random)
		w.mines[i] = Mine{X: x, Y: y, VX: 12 + 5*i, VY: 27 - 5*i}
	}
	return w, nil
}

// Step runs 60 times a second. It must be deterministic: no clock, no I/O, and random numbers only from the tick.
func (w *world) Step(tick game.Tick) {
	w.seat(tick)
	for _, player := range tick.Players() {
		ship := w.ships[player.Seat]
		ship.Away = !player.Connected
		ship.move(sticks.Of(player), speed)
	}
	for i := range w.mines {
		mine := &w.mines[i]
		mine.X, mine.VX = bounce(mine.X, mine.VX)
		mine.Y, mine.VY = bounce(mine.Y, mine.VY)
	}
	if w.clock < roundTicks {
		// Who goes first changes each tick, so that no seat wins every tie.
		for i := range maxSeats {
			w.collide(tick, (i+w.clock)%maxSeats)
		}
	}
	w.keepTime(tick)
}

func (w *world) seat(tick game.Tick) {
	for _, change := range tick.Changes() {
		switch change.Kind {
		case game.Joined:
			name, _ := change.Data.Name()
			x, y := anywhere(tick.Rand())
			w.ships[change.Seat] = &Ship{X: x, Y: y, Name: cmp.Or(name, fmt.Sprint("Player ", change.Seat+1))}
		case game.Left:
			w.ships[change.Seat] = nil
		}
	}
}

func (w *world) collide(tick game.Tick, seat int) {
	ship := w.ships[seat]
	if ship == nil || ship.Away || ship.Stun > 0 {
		return
	}
	for i, gem := range w.gems {
		if ship.touches(gem.X, gem.Y) {
			w.score(tick, seat, gemValue)
			w.gems[i].X, w.gems[i].Y = anywhere(tick.Rand())
		}
	}
	for _, mine := range w.mines {
		if ship.touches(mine.X, mine.Y) {
			w.score(tick, seat, -min(minePrice, ship.Score))
			ship.knock(mine.X, mine.Y)
		}
	}
	for other, rival := range w.ships {
		if other != seat && rival != nil && rival.Stun == 0 && ship.isDashing() && ship.touches(rival.X, rival.Y) {
			loot := min(ramValue, rival.Score)
			w.score(tick, other, -loot)
			w.score(tick, seat, loot)
			rival.knock(ship.X, ship.Y)
		}
	}
}

func (w *world) score(tick game.Tick, seat, points int) {
	ship := w.ships[seat]
	ship.Score += points
	// An event that cannot be sent costs only some sparks.
	_ = scores.Emit(tick, game.Everyone(), Scored{Seat: seat, Points: points, X: ship.X, Y: ship.Y})
}

func (w *world) keepTime(tick game.Tick) {
	w.clock++
	if w.clock >= roundTicks && w.winner == "" {
		best := &Ship{Name: "Nobody"}
		for _, ship := range w.ships {
			if ship != nil && ship.Score > best.Score {
				best = ship
			}
		}
		w.winner = best.Name
		// A backend can read these with ListResults.
		result, _ := json.Marshal(map[string]any{"winner": best.Name, "score": best.Score})
		_ = tick.Report(result)
	}
	if w.clock >= roundTicks+breakTicks {
		w.clock, w.winner = 0, ""
		for _, ship := range w.ships {
			if ship != nil {
				ship.Score = 0
			}
		}
	}
}

// View lists what players see. Each entity needs an id of its own, and only what has changed is sent.
func (w *world) View(view game.View) {
	for seat, ship := range w.ships {
		if ship != nil {
			ships.Add(view, uint32(seat), ship)
		}
	}
	left := max(roundTicks-w.clock+second-1, 0) / second
	boards.Add(view, 999, &Board{SecondsLeft: left, Winner: w.winner, Speed: speed, GemValue: gemValue})
	for i := range w.gems {
		gems.Add(view, uint32(1000+i), &w.gems[i])
	}
	for i := range w.mines {
		mines.Add(view, uint32(2000+i), &w.mines[i])
	}
}

func anywhere(random *rand.Rand) (x, y int) {
	return reach + random.IntN(size-2*reach), reach + random.IntN(size-2*reach)
}

func (s *Ship) touches(x, y int) bool { return distanceSquared(s, x, y) < reach*reach }

func distanceSquared(s *Ship, x, y int) int { return (s.X-x)*(s.X-x) + (s.Y-y)*(s.Y-y) }

// knock sends a ship flying away from a point.
func (s *Ship) knock(x, y int) { s.VX, s.VY, s.Stun = (s.X-x)/2, (s.Y-y)/2, stunTicks }
