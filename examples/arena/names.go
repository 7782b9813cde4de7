package arena

import (
	"cmp"
	"strings"

	"github.com/rally/rally/examples/arena/internal/model"
	"github.com/rally/rally/game"
)

// readSeatNames takes names from the seats' data. They go into the view alone, and never into a save
// or an event, which must come out the same on every release of this version of the game.
func (s *state) readSeatNames(tick game.Tick) {
	for _, player := range tick.Players() {
		f := s.Fighters[player.Seat]
		if f.seatName == "" {
			name, _ := player.Data.Name()
			f.seatName = clip(cmp.Or(strings.TrimSpace(name), f.PlayerID), model.MaxName)
		}
	}
}

// shownName is the one that a command chose, or else the seat's, or else the player's id.
func (f *fighter) shownName() string {
	if f.seatName != "" && f.Name == clip(f.PlayerID, model.MaxName) {
		return f.seatName
	}
	return f.Name
}

func clip(text string, characters int) string {
	runes := []rune(text)
	return string(runes[:min(len(runes), characters)])
}
