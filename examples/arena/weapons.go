package arena

import (
	"github.com/rally/rally/examples/arena/internal/model"
	"github.com/rally/rally/game"
)

const (
	// hitRadius is a little more than a fighter's size, so that a graze counts.
	hitRadius    = 400
	reloadTicks  = 11
	bulletSpeed  = 240
	bulletDamage = 20
	chargeTicks  = 90
	railDamage   = 55
	railStep     = model.Tile / 16
)

type bullet struct {
	ID           uint16
	Owner        int
	At, Velocity model.Point
}

func (s *state) fire(tick game.Tick, f *fighter, input model.Input, saw uint64) {
	// One who fell earlier in this very tick still gets the shot off.
	if !f.alive() && f.Respawn < respawnTicks {
		return
	}
	if input.Buttons&model.Fire != 0 && f.Reload == 0 {
		f.Reload, f.Shield = reloadTicks, 0
		s.LastBullet++
		s.Bullets = append(s.Bullets, bullet{s.LastBullet, f.Seat, f.Point, f.aim().Resize(bulletSpeed)})
	}
	if input.Buttons&model.Rail != 0 && f.Charge == 0 {
		f.Charge, f.Shield = chargeTicks, 0
		if !s.params.LagCompensation {
			saw = tick.Number()
		}
		s.fireRail(tick, f, saw)
	}
}

// fireRail judges the shot against where the others stood at the tick that the shooter saw.
func (s *state) fireRail(tick game.Tick, shooter *fighter, saw uint64) {
	direction := shooter.aim().Resize(model.Tile)
	end := shooter.Point
	var target *fighter
	for reach := int32(0); target == nil && !s.maze.IsWall(model.TileAt(end)); reach += railStep {
		end = shooter.Add(model.Point{X: direction.X * reach / model.Tile, Y: direction.Y * reach / model.Tile})
		target = s.fighterAt(end, shooter.Seat, saw, tick.Number())
	}
	struck := model.Nobody
	if target != nil {
		struck = target.Seat
	}
	beam := []int32{shooter.X, shooter.Y, end.X, end.Y}
	emit(tick, game.Everyone(), model.Event{Type: "rail", Seat: shooter.Seat, Target: &struck, Beam: beam})
	if target != nil {
		s.hurt(tick, target, shooter, "rail", railDamage)
	}
}

// fighterAt finds who, other than the given seat, stood at a place at the tick then.
func (s *state) fighterAt(place model.Point, except int, then, now uint64) *fighter {
	for f := range s.fighters {
		if f.Seat == except || !f.alive() || then < f.Born {
			continue
		}
		stood := f.Point
		if then < now {
			stood = f.Trail[then%trailTicks]
		}
		if stood.Sub(place).Length() <= hitRadius {
			return f
		}
	}
	return nil
}

func (s *state) flyBullets(tick game.Tick) {
	flying := s.Bullets[:0]
	for _, b := range s.Bullets {
		b.At = b.At.Add(b.Velocity)
		owner := s.Fighters[b.Owner]
		if owner == nil || s.maze.IsWall(model.TileAt(b.At)) {
			continue
		}
		if target := s.fighterAt(b.At, b.Owner, tick.Number(), tick.Number()); target != nil {
			s.hurt(tick, target, owner, "bullet", bulletDamage)
			continue
		}
		flying = append(flying, b)
	}
	s.Bullets = flying
}

func (s *state) hurt(tick game.Tick, target, attacker *fighter, weapon string, damage uint8) {
	if s.Phase != model.Playing || target.Shield > 0 {
		return
	}
	damage = min(damage, target.Health)
	target.Health -= damage
	attacker.ThisRound.Damage += int(damage)
	event := model.Event{Type: "hit", Seat: attacker.Seat, Target: &target.Seat, Weapon: weapon, Damage: int(damage)}
	emit(tick, game.Seats(game.Seat(attacker.Seat), game.Seat(target.Seat)), event)
	if target.alive() {
		return
	}
	target.Respawn = respawnTicks
	target.ThisRound.Deaths++
	target.WholeMatch.Deaths++
	attacker.ThisRound.Kills++
	attacker.WholeMatch.Kills++
	emit(tick, game.Everyone(), model.Event{Type: "kill", Seat: attacker.Seat, Target: &target.Seat, Weapon: weapon})
}
