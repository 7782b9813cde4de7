package sim

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"sync"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim/schema"
)

const (
	defaultTickRate     = 60
	defaultSnapshotRate = 30
	maxTickRate         = 120
)

var gameName = regexp.MustCompile(`^[a-z0-9_-]{1,64}$`)

// Normalize checks a game's definition and fills in its defaults.
func Normalize(def game.Definition) (game.Definition, error) {
	def.Version = cmp.Or(def.Version, 1)
	def.OldestSave = cmp.Or(def.OldestSave, def.Version)
	def.TickRate = cmp.Or(def.TickRate, defaultTickRate)
	def.SnapshotRate = cmp.Or(def.SnapshotRate, min(defaultSnapshotRate, def.TickRate))
	def.MinSeats = cmp.Or(def.MinSeats, 1)
	if err := checkDefinition(&def); err != nil {
		return def, fmt.Errorf("game %q: %w", def.Name, err)
	}
	return def, nil
}

func checkDefinition(def *game.Definition) error {
	switch {
	case !gameName.MatchString(def.Name):
		return errors.New("its Name must be 1 to 64 of a-z, 0-9, '-' and '_'")
	case def.New == nil:
		return errors.New("its New is nil")
	case def.OldestSave < 1 || def.OldestSave > def.Version:
		return errors.New("its Version must be positive, and OldestSave no higher")
	case def.TickRate < 1 || def.TickRate > maxTickRate:
		return fmt.Errorf("its TickRate must be from 1 to %d", maxTickRate)
	case def.SnapshotRate < 1 || def.SnapshotRate > def.TickRate:
		return errors.New("its SnapshotRate must be from 1 to the TickRate")
	case def.MinSeats < 1 || def.MaxSeats < def.MinSeats || def.MaxSeats > game.MaxSeats:
		return fmt.Errorf("it needs 1 <= MinSeats <= MaxSeats <= %d", game.MaxSeats)
	case def.WaitForPlayers < 0:
		return errors.New("its WaitForPlayers is negative")
	}
	_, err := SchemaOf(def)
	return cmp.Or(err, lifetimeOf(def).Check())
}

// schemas has each game.Schema's parsed form, which every match of the game shares.
var schemas sync.Map

// SchemaOf is nil for a game that declares none.
func SchemaOf(def *game.Definition) (*schema.Schema, error) {
	if def.Schema == nil {
		return nil, nil //nolint:nilnil // A nil schema declares nothing.
	}
	encoded, err := def.Schema.Describe()
	if err != nil {
		return nil, err
	}
	known, _ := schemas.Load(string(encoded))
	if parsed, ok := known.(*schema.Schema); ok {
		return parsed, nil
	}
	parsed, err := schema.Parse(encoded)
	if err == nil {
		schemas.Store(string(encoded), parsed)
	}
	return parsed, err
}
