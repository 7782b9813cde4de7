//go:build unix

package testcluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/cli"
	"github.com/rally/rally/internal/lab/child"
	"github.com/rally/rally/internal/store/etcdembed"
)

const gamesVariable = "RALLY_TEST_GAMES"

var (
	gameSets  = map[string][]game.Definition{}
	selfHosts bool
)

// Games registers a set of games under a name, and returns the name for Options.Games. Call it
// from a package-level variable, so that it also runs in the nodes. The set is all that they host.
func Games(name string, games ...game.Definition) string {
	gameSets[name] = games
	return name
}

// Main makes this program its own Rally binary, which saves a build and lets the race detector see
// into nodes. Call it first in TestMain, with the default games. In a child it never returns.
func Main(games ...game.Definition) {
	gameSets[""], selfHosts = games, true
	if config := os.Getenv(etcdVariable); config != "" {
		child.ExitWithParent()
		fmt.Fprintln(os.Stderr, etcdembed.Serve(config))
		os.Exit(1)
	}
	if set, isChild := os.LookupEnv(gamesVariable); isChild {
		cli.Main(gameSets[set], cli.Own{})
	}
}

// Root is the folder of the Rally module.
func Root() (string, error) {
	root, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/rally/rally").Output()
	if err != nil {
		return "", fmt.Errorf("find the Rally module: %w", err)
	}
	return strings.TrimSpace(string(root)), nil
}

var build = sync.OnceValues(func() (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	return compile(root)
})

// compile builds a source tree's bin/rally.
func compile(root string, flags ...string) (string, error) {
	command := exec.Command("go", slices.Concat([]string{"build", "-o", "bin/rally"}, flags, []string{"./cmd/rally"})...)
	command.Dir = root
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build cmd/rally in %s: %w\n%s", root, err, output)
	}
	return filepath.Join(root, "bin", "rally"), nil
}

// Binary is the Rally binary to run: this program if it called Main, and otherwise bin/rally,
// built once.
func Binary(t T) string {
	t.Helper()
	find := build
	if selfHosts {
		find = os.Executable
	}
	path, err := find()
	if err != nil {
		t.Fatalf("%v", err)
	}
	return path
}

// Command prepares a run of Binary that inherits no RALLY_ or OTEL_ variable.
func Command(t T, args ...string) *exec.Cmd {
	t.Helper()
	return CommandWith(t, "", args...)
}

// CommandWith is Command with a set of games, by its name from Games.
func CommandWith(t T, games string, args ...string) *exec.Cmd {
	t.Helper()
	return command(Binary(t), games, args)
}

func command(binary, games string, args []string) *exec.Cmd {
	prepared := exec.Command(binary, args...)
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "RALLY_") && !strings.HasPrefix(variable, "OTEL_") {
			prepared.Env = append(prepared.Env, variable)
		}
	}
	prepared.Env = append(prepared.Env, gamesVariable+"="+games, "GORACE=atexit_sleep_ms=0")
	return prepared
}
