package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/rally/rally/internal/cli/project"
)

func init() {
	register[newCommand]("new", "Start a game of your own, with its page, tests, bot and deployment.")
}

type newCommand struct {
	Dir   string `arg:"" help:"A new or empty folder."`
	Rally string `env:"RALLY_SOURCE" placeholder:"DIR|VERSION" help:"The Rally to build on: a checkout, or a version for Go to fetch. The default is this binary's own."`
}

func (c *newCommand) Validate() error {
	if strings.TrimSpace(c.Dir) == "" {
		return errors.New("name a folder, or . for this one")
	}
	return nil
}

func (c *newCommand) Run(env *Env) error {
	if err := project.Check(c.Dir); err != nil {
		return err
	}
	rally, err := project.Find(env.Context, c.Rally)
	if err != nil {
		return err
	}
	left, err := project.Write(c.Dir, rally)
	if err != nil {
		return err
	}
	if rally.Checkout != "" {
		fmt.Fprintf(env.Stdout, "Made a game in %s, on the Rally in %s.\n", c.Dir, rally.Checkout)
	} else {
		fmt.Fprintf(env.Stdout, "Made a game in %s, on Rally %s.\n", c.Dir, rally.Version)
	}
	if len(left) > 0 {
		fmt.Fprintf(env.Stdout, "Kept the folder's own %s.\n", strings.Join(left, " and "))
	}
	fmt.Fprint(env.Stdout, "\nTo play it:\n\n")
	if dir := filepath.Clean(c.Dir); dir != "." {
		fmt.Fprintf(env.Stdout, "  cd %s\n", forShell(dir))
	}
	fmt.Fprint(env.Stdout, "  go run . dev --watch\n\n")
	return nil
}

var plainWord = regexp.MustCompile(`^[\pL\pN_./:-]+$`)

func forShell(dir string) string {
	if strings.HasPrefix(dir, "-") {
		dir = "./" + dir
	}
	if plainWord.MatchString(dir) {
		return dir
	}
	return "'" + strings.ReplaceAll(dir, "'", `'\''`) + "'"
}
