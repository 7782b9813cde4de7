package main

// The page predicts its own ship with a copy of this file, web/move.js. Change the two together. They use
// integers, so that they agree exactly.

const (
	size   = 8000
	margin = 200
	// A dash lasts for the first dashTicks of its cooldown.
	dashCooldown = 90
	dashTicks    = 14
)

// move runs one tick. Division rounds towards zero.
func (s *Ship) move(stick Stick, speed int) {
	x, y := stick.X, stick.Y
	if x*x+y*y > 120 { // A diagonal is no faster.
		x, y = x*7/10, y*7/10
	}
	s.Cooldown, s.Stun = max(s.Cooldown-1, 0), max(s.Stun-1, 0)
	if s.Stun > 0 {
		x, y = 0, 0
	}
	if stick.Dash && s.Cooldown == 0 && (x != 0 || y != 0) {
		s.VX, s.VY, s.Cooldown = x*speed*4/10, y*speed*4/10, dashCooldown
	}
	s.X, s.VX = bounce(s.X, (s.VX*9+x*speed/10)/10)
	s.Y, s.VY = bounce(s.Y, (s.VY*9+y*speed/10)/10)
}

func (s *Ship) isDashing() bool { return s.Cooldown > dashCooldown-dashTicks }

// bounce moves along one axis, and turns back at a wall.
func bounce(position, velocity int) (int, int) {
	position += velocity
	if position < margin || position > size-margin {
		return min(max(position, margin), size-margin), -velocity
	}
	return position, velocity
}
