package arena

import (
	"github.com/rally/rally/examples/arena/internal/model"
	"github.com/rally/rally/game"
)

// earshot is how near a fighter must be to be noticed through walls.
const earshot = 8 * model.Tile

func (s *state) View(view game.View) {
	// Add copies, so one buffer serves every entity.
	buffer := make([]byte, 0, 2+len(s.maze))
	match := model.Match{
		Phase:       s.Phase,
		Round:       uint8(s.Round),
		SecondsLeft: uint16((s.TicksLeft + model.TickRate - 1) / model.TickRate),
		Winner:      int8(s.Winner),
		KillsToWin:  uint8(s.params.KillsToWin),
		RoundsToWin: uint8(s.params.RoundsToWin),
	}
	view.Add(game.Entity{ID: model.MatchID, Data: match.Append(buffer), Priority: game.High})
	view.Add(game.Entity{ID: model.MazeID, Data: s.maze.Append(buffer), Priority: game.High})
	for f := range s.fighters {
		seat := uint32(f.Seat)
		view.Add(game.Entity{ID: model.FighterID + seat, Data: f.Append(buffer), VisibleTo: s.witnesses(f), Priority: game.High})
		view.Add(game.Entity{ID: model.ScoreID + seat, Data: f.appendScore(buffer), Priority: game.Low})
		view.Add(game.Entity{ID: model.GearID + seat, Data: []byte{f.Charge, f.Respawn}, VisibleTo: game.Seats(game.Seat(seat))})
	}
	for i, tile := range medkitTiles {
		if s.Medkits[i] == 0 {
			view.Add(game.Entity{ID: model.MedkitID + uint32(i), Data: model.Centre(tile).Append(buffer), Priority: game.Low})
		}
	}
	for _, b := range s.Bullets {
		view.Add(game.Entity{ID: model.BulletID + uint32(b.ID), Data: append(b.Velocity.Append(b.At.Append(buffer)), byte(b.Owner))})
	}
}

func (f *fighter) appendScore(data []byte) []byte {
	var connected byte
	if f.Connected {
		connected = 1
	}
	data = append(data, byte(f.ThisRound.Kills), byte(min(f.ThisRound.Deaths, 255)), byte(f.Rounds), connected)
	return append(data, f.shownName()...)
}

// witnesses is who may know where a fighter is. The others are never sent it, so no altered
// client can show it.
func (s *state) witnesses(f *fighter) game.Audience {
	if !s.params.Fog || s.Phase != model.Playing {
		return game.Everyone()
	}
	audience := game.Seats(game.Spectator)
	for other := range s.fighters {
		if other.Sub(f.Point).Length() <= earshot || s.maze.Sees(other.Point, f.Point) {
			audience = audience.Plus(game.Seats(game.Seat(other.Seat)))
		}
	}
	return audience
}
