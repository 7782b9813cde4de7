//go:build linux

// Command server measures what a player costs a server.
//
// Each client sends an input 60 times a second and is sent 100 bytes of state as often, in matches of
// four, on loopback. Servers are pinned to one core and clients to another. Rally is a real
// `rally node` that runs probe. The others only carry the bytes. Cost per player falls as load rises,
// so compare figures at the same number of players, and within one run.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rally/rally/internal/testcluster"
)

type options struct {
	duration, soak time.Duration
	runs, rounds   int
	players        int
	profile        string
}

type section struct {
	name string
	run  func(*bench) error
}

var sections = []section{
	{"floor", (*bench).againstFloor},
	{"peers", (*bench).againstPeers},
	{"websocket", (*bench).overWebSocket},
	{"webtransport", (*bench).overWebTransport},
	{"standbys", (*bench).withStandbys},
	{"players", (*bench).byPlayers},
	{"nodes", (*bench).byNodes},
	{"idle", (*bench).idle},
	{"swarm", (*bench).swarm},
	{"release", (*bench).againstRelease},
	{"soak", (*bench).soakTest},
}

func main() {
	// The benchmark starts itself as the other servers.
	var err error
	switch {
	case len(os.Args) == 4 && os.Args[1] == "serve":
		err = serve(os.Args[2], os.Args[3])
	default:
		err = run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "server:", err)
		os.Exit(1)
	}
}

func run() error {
	var names []string
	for _, s := range sections {
		names = append(names, s.name)
	}
	b := &bench{samples: map[setup]sample{}}
	only := flag.String("only", strings.Join(names, ","), "the `sections` to run")
	flag.DurationVar(&b.duration, "duration", 5*time.Second, "length of one measurement")
	flag.DurationVar(&b.soak, "soak", 30*time.Second, "length of the soak")
	flag.IntVar(&b.runs, "runs", 1, "measurements of each setup, of which the median by CPU is shown")
	flag.IntVar(&b.rounds, "rounds", 6, "rounds in the section release, each of which measures both builds")
	flag.IntVar(&b.players, "players", 500, "players in the sections floor and standbys")
	flag.StringVar(&b.profile, "profile", "", "save a CPU profile of each Rally setup's first node in this `folder`, which slows it")
	flag.Parse()
	chosen := strings.Split(*only, ",")
	for _, name := range chosen {
		if !slices.Contains(names, name) {
			return fmt.Errorf("-only: %q is not one of %s", name, strings.Join(names, ", "))
		}
	}
	if flag.NArg() > 0 || b.duration < time.Second || b.soak < time.Second || b.runs < 1 || b.rounds < 1 || b.players < matchSize || b.players%matchSize != 0 {
		return errors.New("want only flags, durations of 1s or more, 1 run and round or more, and players in fours")
	}

	// The builds may use every core, so they come before the pinning.
	if slices.Contains(chosen, "release") {
		_, _ = testcluster.Released() // The section gets the same error, and reports it.
	}
	err := testcluster.Run(func(t testcluster.T) { testcluster.Binary(t) })
	if err == nil {
		b.serverCore, err = takeCores()
	}
	if err != nil {
		return err
	}
	fmt.Println(describeMachine())
	for _, s := range sections {
		if slices.Contains(chosen, s.name) {
			if err := s.run(b); err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
		}
	}
	for _, s := range b.samples {
		if s.fault != nil {
			return errors.New("bots failed in at least one setup")
		}
	}
	return nil
}
