// Package cli is the command line of every Rally binary. Each command is a kong struct in a file
// of its own, which registers it and gives it a method Run(*Env) error.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/rally/rally/game"
)

// Env is what a command runs with.
type Env struct {
	// Context ends at the first SIGINT or SIGTERM.
	Context context.Context
	// Games are those linked into the binary, probe among them.
	Games          []game.Definition
	Own            Own
	Stdout, Stderr io.Writer
}

var commands = map[string]func() kong.Option{}

// register adds the command C. Call it from init.
func register[C any](name, help string) {
	commands[name] = func() kong.Option { return kong.DynamicCommand(name, help, "", new(C)) }
}

// registerHidden adds a command that only Rally itself runs.
func registerHidden[C any](name string) {
	commands[name] = func() kong.Option { return kong.DynamicCommand(name, "", "", new(C), `hidden:""`) }
}

// Run runs the command that args name, and returns the exit status: 1 if the command failed, and
// 2 if the command line was wrong.
func Run(env *Env, args []string) int {
	helped := false
	options := []kong.Option{
		kong.Name("rally"),
		kong.Description("Rally hosts real-time matches that outlive a bad link, a deploy and a dead node. Start with `rally dev`."),
		env.Own.option(),
		kong.DefaultEnvars("RALLY"),
		kong.Writers(env.Stdout, env.Stderr),
		kong.Exit(func(int) { helped = true }),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
	}
	for _, name := range slices.Sorted(maps.Keys(commands)) {
		options = append(options, commands[name]())
	}
	if len(args) == 0 || args[0] == "help" {
		args = append(slices.Clone(args[min(len(args), 1):]), "--help")
	} else if args[0] == "--version" {
		args = []string{"version"}
	}
	parser, err := kong.New(&struct{}{}, options...)
	if err == nil {
		err = env.Own.clash(parser)
	}
	if err != nil {
		report(env, fmt.Errorf("a flag of this program's own clashes with one of Rally's: %w", err))
		return 2
	}
	parsed, err := parser.Parse(args)
	if helped {
		return 0
	}
	if err == nil {
		err = env.Own.set()
	}
	if err != nil {
		report(env, fmt.Errorf("%w (see `%s --help`)", err, helpTopic(err)))
		return 2
	}
	if env.Own.Setup != nil {
		err = env.Own.Setup(env.Context, strings.Fields(parsed.Command())[0])
	}
	if err == nil {
		err = parsed.Run(env)
	}
	if err != nil {
		report(env, err)
		return 1
	}
	return 0
}

func helpTopic(err error) string {
	if parse, ok := errors.AsType[*kong.ParseError](err); ok && parse.Context != nil && parse.Context.Selected() != nil {
		return parse.Context.Selected().FullPath()
	}
	return "rally"
}

func report(env *Env, err error) {
	fmt.Fprintln(env.Stderr, "rally:", strings.ReplaceAll(strings.TrimSpace(err.Error()), "\n", "; "))
}
