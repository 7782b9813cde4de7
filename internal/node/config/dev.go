package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/matchmaker"
)

// DevYAML is the config of `rally dev`. Each game has a queue of its own name, in which whoever
// comes first gets a match at once, and those who come later join it.
func DevYAML(games []game.Definition) string {
	var text strings.Builder
	text.WriteString("queues:\n")
	has := func(name string) bool {
		return slices.ContainsFunc(games, func(def game.Definition) bool { return def.Name == name })
	}
	for _, def := range games {
		switch {
		case def.Name == "probe":
			text.WriteString("  probe: {game: probe, teams: 2, teamSize: 2}\n")
		case def.MaxSeats > 0 && def.MinSeats <= matchmaker.MaxSeats:
			fmt.Fprintf(&text, "  %q: {game: %[1]q, teams: %d, teamSize: 1, minPlayers: 1, backfill: true}\n", def.Name, min(def.MaxSeats, matchmaker.MaxSeats))
		}
	}
	if has("arena") && !has("duel") {
		text.WriteString("  duel: {game: arena, teams: 2, teamSize: 1}\n")
	}
	return text.String()
}
