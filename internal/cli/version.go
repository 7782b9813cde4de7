package cli

import (
	"fmt"
	"runtime"

	"github.com/rally/rally/internal/version"
)

func init() { register[versionCommand]("version", "Print the versions of Rally and of its games.") }

type versionCommand struct{}

func (versionCommand) Run(env *Env) error {
	fmt.Fprintf(env.Stdout, "rally %s (%s, %s/%s)\n", version.String(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	for _, definition := range env.Games {
		fmt.Fprintf(env.Stdout, "game %s, version %d\n", definition.Name, max(definition.Version, 1))
	}
	return nil
}
