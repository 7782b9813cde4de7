//go:build unix

// Conformance holds clients to one suite of scenarios, against real nodes. See docs/conformance.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/rally/rally/conformance/internal/games"
	"github.com/rally/rally/conformance/internal/scenarios"
	"github.com/rally/rally/conformance/internal/stage"
	"github.com/rally/rally/internal/cli"
	"github.com/rally/rally/internal/testcluster"
)

const (
	exitFailed = 1
	exitUsage  = 2
	// briefTranscript is how many of a failed scenario's lines are shown without -v.
	briefTranscript = 25
)

func main() {
	testcluster.Main(games.All...)
	if len(os.Args) > 1 && os.Args[1] == "gen" {
		cli.Main(games.All, cli.Own{})
	}
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

type options struct {
	clients   []stage.Client
	run, skip *regexp.Regexp
	patience  time.Duration
	verbose   bool
}

func (o *options) addClient(text string) error {
	name, command, _ := strings.Cut(text, "=")
	if name == "" || command == "" || strings.Contains(name, " ") {
		return errors.New("write NAME=COMMAND, with no space in the name")
	}
	if slices.ContainsFunc(o.clients, func(c stage.Client) bool { return c.Name == name }) {
		return errors.New("another client has that name")
	}
	o.clients = append(o.clients, stage.Client{Name: name, Command: command})
	return nil
}

// parse has said what is wrong if it returns an error.
func parse(args []string, stderr io.Writer) (o options, err error) {
	compile := func(into **regexp.Regexp) func(string) error {
		return func(text string) (err error) {
			*into, err = regexp.Compile(text)
			return err
		}
	}
	flags := flag.NewFlagSet("conformance", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.Func("client", "a driver, as `NAME=COMMAND`; give several to run them side by side", o.addClient)
	flags.Func("run", "run only the scenarios whose names match a `REGEXP`", compile(&o.run))
	flags.Func("skip", "leave out the scenarios whose names match a `REGEXP`", compile(&o.skip))
	flags.DurationVar(&o.patience, "patience", time.Minute, "how long to wait for any one thing")
	flags.BoolVar(&o.verbose, "v", false, "list the scenarios that pass too, and show all the lines of a failed one, and the logs of nodes that it had to itself")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	chosen := slices.DeleteFunc(slices.Clone(scenarios.All), func(s stage.Scenario) bool {
		return o.run != nil && !o.run.MatchString(s.Name) || o.skip != nil && o.skip.MatchString(s.Name)
	})
	for i := range o.clients {
		o.clients[i].Scenarios = chosen
	}
	switch {
	case flags.NArg() > 0:
		err = fmt.Errorf("%q is not a flag: quote a command that has spaces", flags.Arg(0))
	case len(o.clients) == 0:
		err = errors.New("give a driver, as in: -client 'mine=./my-driver'")
	case len(chosen) == 0:
		err = errors.New("-run and -skip leave no scenario: docs/conformance.md lists their names")
	case o.patience < time.Second:
		err = errors.New("-patience must be at least 1s")
	default:
		return o, nil
	}
	fmt.Fprintln(stderr, err)
	return o, err
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) (status int) {
	o, err := parse(args, stderr)
	if errors.Is(err, flag.ErrHelp) {
		return 0
	} else if err != nil {
		return exitUsage
	}
	began, passed, shown := time.Now(), map[string]int{}, map[string]bool{}
	suite := stage.Suite{Clients: o.clients, Patience: o.patience, Log: io.Discard, Report: func(result stage.Result) {
		if result.Err == nil {
			passed[result.Client]++
		}
		if !o.verbose {
			result.Transcript = result.Transcript[max(len(result.Transcript)-briefTranscript, 0):]
		}
		// Once a driver has broken, its other scenarios fail alike, before their first line.
		failure := fmt.Sprint(result.Client, result.Err)
		repeated := shown[failure] && len(result.Transcript) == 0
		if ctx.Err() == nil && (result.Err != nil && !repeated || o.verbose) {
			shown[failure] = true
			show(stdout, result)
		}
	}}
	if o.verbose {
		suite.Log = stderr
	}
	if err := errors.Join(suite.Run(ctx), context.Cause(ctx)); err != nil {
		fmt.Fprintln(stderr, "the suite could not run:", err)
		return exitFailed
	}
	for _, client := range o.clients {
		fmt.Fprintf(stdout, "%s passed %d of %d scenarios\n", client.Name, passed[client.Name], len(client.Scenarios))
		if passed[client.Name] < len(client.Scenarios) {
			status = exitFailed
		}
	}
	fmt.Fprintf(stdout, "in %.0f s\n", time.Since(began).Seconds())
	return status
}

func show(to io.Writer, result stage.Result) {
	if result.Err == nil {
		fmt.Fprintf(to, "ok     %s %s (%.1f s)\n", result.Client, result.Scenario, result.Took.Seconds())
		return
	}
	fmt.Fprintf(to, "FAILED %s %s: %v\n", result.Client, result.Scenario, result.Err)
	for _, line := range result.Transcript {
		fmt.Fprintln(to, "   ", line)
	}
}
