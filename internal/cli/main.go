package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/lab/child"
)

// Main runs this process's command line and exits. The first SIGINT or SIGTERM asks the command to
// finish. A second SIGINT kills the process; a second SIGTERM does not cut a drain short.
func Main(games []game.Definition, own Own) {
	child.ExitWithParent()
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		signal.Reset(os.Interrupt)
		cancel()
	}()
	os.Exit(Run(&Env{Context: ctx, Games: games, Own: own, Stdout: os.Stdout, Stderr: os.Stderr}, os.Args[1:]))
}
