package arenabot

import "github.com/rally/rally/examples/arena/internal/model"

// mercy spares each rival until it is seen to move or turn, since its player may be reading the rules.
type mercy struct {
	last    rivals
	stirred [model.MaxFighters]bool
}

// sift takes those who are spared out of a sight, and gives their places.
func (m *mercy) sift(seen *sight) (spared []model.Point) {
	for seat, now := range seen.rivals {
		if !seen.taken[seat] {
			m.last[seat], m.stirred[seat] = model.Fighter{}, false
		}
		if now.Health == 0 {
			continue
		}
		was := m.last[seat]
		m.last[seat] = now
		if was.Health > 0 && was.Life == now.Life && (was.Point != now.Point || was.AimX != now.AimX || was.AimY != now.AimY) {
			m.stirred[seat] = true
		}
		if !m.stirred[seat] {
			spared = append(spared, now.Point)
			seen.rivals[seat].Health = 0
		}
	}
	return spared
}

// endangers says whether a shot would pass within a tile of one of the places.
func endangers(from, aim model.Point, places []model.Point) bool {
	aim = aim.Resize(model.Tile)
	for _, place := range places {
		to := place.Sub(from)
		along, aside := (to.X*aim.X+to.Y*aim.Y)/model.Tile, (to.X*aim.Y-to.Y*aim.X)/model.Tile
		if along > -model.Tile && max(aside, -aside) < model.Tile {
			return true
		}
	}
	return false
}
