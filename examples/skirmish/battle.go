package skirmish

import (
	"math/rand/v2"
	"slices"

	"github.com/rally/rally/game"
)

const (
	unitHealth = 40
	marchSpeed = 45
	reach      = 500
	// spread is how far from its squad's flag a unit may stand.
	spread = 400
	// strikeTicks is how often a unit looks for a foe and strikes it. Units take turns, which
	// spreads the cost of the search.
	strikeTicks    = 5
	reinforceTicks = 4
)

var homes = [maxPlayers]point{{1000, 1000}, {9000, 9000}, {9000, 1000}, {1000, 9000}}

type point struct{ X, Y int32 }

func (p point) onField() point {
	return point{min(max(p.X, 0), FieldSize), min(max(p.Y, 0), FieldSize)}
}

// distance is within 7% of the straight line, with no square root.
func (p point) distance(q point) int32 {
	dx, dy := max(p.X-q.X, q.X-p.X), max(p.Y-q.Y, q.Y-p.Y)
	return max(dx, dy) + min(dx, dy)*3/8
}

type army struct {
	// Health is the base's. An army without a base is out of the game.
	Health   int32
	Units    int32
	Recruits int32
	Flags    [Squads]point
}

type unit struct {
	At point
	// Post is the unit's place in its squad, from the flag.
	Post        point
	Seat, Squad uint8
	Health      int16
	Engaged     bool
}

func (s *state) raiseArmy(seat game.Seat, random *rand.Rand) {
	s.head.Joins++
	s.head.Armies[seat] = army{Health: s.params.BaseHealth}
	for squad := range Squads {
		s.head.Armies[seat].Flags[squad] = homes[seat]
	}
	for range s.params.Units {
		s.recruit(int(seat), random)
	}
}

func (s *state) recruit(seat int, random *rand.Rand) {
	army := &s.head.Armies[seat]
	post := point{random.Int32N(2*spread) - spread, random.Int32N(2*spread) - spread}
	s.units = append(s.units, unit{At: homes[seat], Post: post, Seat: uint8(seat), Squad: uint8(army.Recruits % Squads), Health: unitHealth})
	army.Units++
	army.Recruits++
}

func (s *state) reinforce(random *rand.Rand) {
	if s.head.Elapsed%reinforceTicks != 0 {
		return
	}
	for seat, army := range s.head.Armies {
		if army.Health > 0 && army.Units < s.params.Units {
			s.recruit(seat, random)
		}
	}
}

func (s *state) fight(random *rand.Rand) {
	for i := int(s.head.Elapsed % strikeTicks); i < len(s.units); i += strikeTicks {
		u := &s.units[i]
		u.Engaged = s.strike(u, 4+random.Int32N(5))
	}
}

// strike hits the nearest foe in reach, or else a base, and reports whether there was one.
func (s *state) strike(u *unit, damage int32) bool {
	var foe *unit
	nearest := int32(reach)
	for i := range s.units {
		if other := &s.units[i]; other.Seat != u.Seat && other.Health > 0 {
			if distance := u.At.distance(other.At); distance < nearest {
				foe, nearest = other, distance
			}
		}
	}
	if foe != nil {
		foe.Health -= int16(damage)
		return true
	}
	for seat := range s.head.Armies {
		if army := &s.head.Armies[seat]; seat != int(u.Seat) && army.Health > 0 && u.At.distance(homes[seat]) < reach {
			army.Health = max(army.Health-damage, 0)
			return true
		}
	}
	return false
}

func (s *state) clearFallen() {
	s.units = slices.DeleteFunc(s.units, func(u unit) bool {
		army := &s.head.Armies[u.Seat]
		fallen := u.Health <= 0 || army.Health == 0
		if fallen {
			army.Units--
		}
		return fallen
	})
}

func (s *state) march() {
	for i := range s.units {
		u := &s.units[i]
		if u.Engaged {
			continue
		}
		flag := s.head.Armies[u.Seat].Flags[u.Squad]
		goal := point{flag.X + u.Post.X, flag.Y + u.Post.Y}.onField()
		distance := max(u.At.distance(goal), marchSpeed)
		u.At.X += (goal.X - u.At.X) * marchSpeed / distance
		u.At.Y += (goal.Y - u.At.Y) * marchSpeed / distance
	}
}
