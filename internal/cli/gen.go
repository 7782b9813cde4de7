package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/cli/gen"
	"github.com/rally/rally/internal/sim/schema"
)

func init() { register[genCommand]("gen", "Write a game's types for a client.") }

type genCommand struct {
	Game  string `help:"The game. It may be left out if only one declares types."`
	Lang  string `default:"ts" enum:"ts,cs" help:"The client's language: ${enum}."`
	Out   string `short:"o" placeholder:"FILE" help:"Where to write, in place of stdout."`
	Check bool   `help:"Write nothing, and fail unless --out is up to date."`
}

func (c *genCommand) Validate() error {
	if c.Check && c.Out == "" {
		return errors.New("--check needs --out")
	}
	if implied := strings.TrimPrefix(filepath.Ext(c.Out), "."); gen.Languages[implied] != nil && implied != c.Lang {
		return fmt.Errorf("%s needs --lang %s", c.Out, implied)
	}
	return nil
}

func (c *genCommand) Run(env *Env) error {
	definition, err := c.choose(env.Games)
	if err != nil {
		return err
	}
	encoded, err := definition.Schema.Describe()
	if err != nil {
		return fmt.Errorf("the game %s: %w", definition.Name, err)
	}
	parsed, err := schema.Parse(encoded)
	if err != nil {
		return fmt.Errorf("the game %s: %w", definition.Name, err)
	}
	source := gen.Languages[c.Lang](gen.NewModel(definition.Name, parsed))
	if c.Out == "" {
		_, err := env.Stdout.Write(source)
		return err
	}
	return c.bringUpToDate(source)
}

func (c *genCommand) choose(games []game.Definition) (chosen game.Definition, err error) {
	var typed []string
	for _, definition := range games {
		if definition.Schema == nil {
			continue
		}
		typed = append(typed, definition.Name)
		if c.Game == "" || c.Game == definition.Name {
			chosen = definition
		}
	}
	switch {
	case len(typed) == 0:
		err = errors.New("no game in this binary declares types: give its Definition a Schema")
	case chosen.Schema == nil || c.Game == "" && len(typed) > 1:
		err = fmt.Errorf("--game must name a game that declares types: %s", strings.Join(typed, ", "))
	}
	return chosen, err
}

// bringUpToDate leaves a current file alone, so that it sets off no watcher.
func (c *genCommand) bringUpToDate(source []byte) error {
	old, err := os.ReadFile(c.Out)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// Git and editors may add a byte order mark, and change the ends of lines.
	old = bytes.ReplaceAll(bytes.TrimPrefix(old, []byte("\ufeff")), []byte("\r\n"), []byte("\n"))
	switch {
	case bytes.Equal(old, source):
		return nil
	case c.Check:
		return fmt.Errorf("%s is missing or out of date: run this again without --check", c.Out)
	case len(bytes.TrimSpace(old)) > 0 && !bytes.Contains(old, []byte(gen.Mark)):
		return fmt.Errorf("%s was not written by rally gen: delete it, or choose another --out", c.Out)
	}
	if err := os.MkdirAll(filepath.Dir(c.Out), 0o755); err != nil {
		return err
	}
	return os.WriteFile(c.Out, source, 0o644)
}
