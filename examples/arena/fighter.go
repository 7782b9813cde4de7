package arena

import (
	"github.com/rally/rally/examples/arena/internal/model"
	"github.com/rally/rally/game"
)

const (
	fullHealth   = 100
	respawnTicks = 90
	shieldTicks  = 60
	medkitHealth = 50
	medkitTicks  = 10 * model.TickRate
	// trailTicks covers game.MaxRewind, which is 12 ticks.
	trailTicks = 13
)

var medkitTiles = [...]model.Point{{X: 5, Y: 7}, {X: 19, Y: 7}, {X: 11, Y: 3}, {X: 13, Y: 11}}

type fighter struct {
	model.Fighter
	Seat      int
	PlayerID  string
	Name      string
	Connected bool
	// Reload, Charge and Respawn count ticks down.
	Reload, Charge, Respawn uint8
	// Trail holds where the fighter stood after each recent tick, indexed by tick modulo its length.
	Trail [trailTicks]model.Point
	// Born is the tick of the last spawn. The trail means nothing before it.
	Born       uint64
	ThisRound  score
	WholeMatch score
	Rounds     int
	// seatName follows from the seat's data, so it is not saved.
	seatName string
}

type score struct{ Kills, Deaths, Damage int }

func (f *fighter) alive() bool { return f.Health > 0 }

func (f *fighter) aim() model.Point { return model.Point{X: int32(f.AimX), Y: int32(f.AimY)} }

func (s *state) applyChange(tick game.Tick, change game.Change) {
	seat := int(change.Seat)
	switch change.Kind {
	case game.Joined:
		f := &fighter{Seat: seat, PlayerID: change.PlayerID, Name: clip(change.PlayerID, model.MaxName), Connected: true}
		f.AimX = model.FullTilt
		s.spawn(tick, f)
		s.Fighters[seat] = f
		emit(tick, game.Everyone(), model.Event{Type: "join", Seat: seat, Name: f.Name})
	case game.Dropped, game.Returned:
		s.Fighters[seat].Connected = change.Kind == game.Returned
	case game.Left:
		emit(tick, game.Everyone(), model.Event{Type: "leave", Seat: seat, Name: s.Fighters[seat].Name})
		s.Fighters[seat] = nil
	}
}

// spawn takes, of a few random places, the one furthest from any rival.
func (s *state) spawn(tick game.Tick, f *fighter) {
	const tries = 4
	random, best := tick.Rand(), int32(-1)
	for range tries {
		place := model.Centre(model.Point{X: random.Int32N(model.Width/2)*2 + 1, Y: random.Int32N(model.Height/2)*2 + 1})
		room := int32(model.Width * model.Tile)
		for rival := range s.fighters {
			if rival != f && rival.alive() {
				room = min(room, rival.Sub(place).Length())
			}
		}
		if room > best {
			best, f.Body = room, model.Body{Point: place}
		}
	}
	f.Health, f.Shield, f.Respawn, f.Born = fullHealth, shieldTicks, 0, tick.Number()
	f.Life++
}

func (s *state) move(tick game.Tick, f *fighter, input model.Input) {
	if !f.alive() {
		if f.Respawn == 0 {
			s.spawn(tick, f)
		}
		return
	}
	f.Body = model.Move(f.Body, input, s.maze)
	if input.AimX != 0 || input.AimY != 0 {
		f.AimX, f.AimY = input.AimX, input.AimY
	}
}

func (f *fighter) endTick(tick uint64) {
	f.Trail[tick%trailTicks] = f.Point
	for _, timer := range []*uint8{&f.Reload, &f.Charge, &f.Respawn, &f.Shield} {
		if *timer > 0 {
			*timer--
		}
	}
}

func (s *state) handOutMedkits() {
	for i, tile := range medkitTiles {
		s.Medkits[i] = max(s.Medkits[i]-1, 0)
		for f := range s.fighters {
			if s.Medkits[i] == 0 && f.alive() && f.Health < fullHealth && model.TileAt(f.Point) == tile {
				f.Health = min(f.Health+medkitHealth, fullHealth)
				s.Medkits[i] = medkitTicks
			}
		}
	}
}
