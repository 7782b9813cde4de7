package cli

import (
	"context"
	"log/slog"
	"runtime/debug"

	"github.com/rally/rally/internal/node"
	"github.com/rally/rally/internal/telemetry/export"
)

func init() { register[nodeCommand]("node", "Run one node of a cluster. SIGTERM drains it.") }

type nodeCommand struct {
	node.Options
	LogFormat string     `default:"text" enum:"text,json" help:"Either text or json."`
	LogLevel  slog.Level `default:"info" help:"One of debug, info, warn and error."`
}

func (c *nodeCommand) Run(env *Env) error {
	c.Games, c.Log = env.Games, export.Logger(env.Stderr, c.LogFormat, c.LogLevel)
	c.Options.LogFormat, c.Page = c.LogFormat, env.Own.Web
	export.LogErrors(c.Log)
	limitStacks()
	running, err := node.Start(env.Context, c.Options)
	if err != nil {
		if env.Context.Err() != nil {
			return nil
		}
		return err
	}
	select {
	case <-env.Context.Done():
	case <-running.Done():
	}
	return running.Drain(context.Background())
}

// limitStacks makes a runaway recursion end quickly. Go's own limit takes seconds to fill, and
// stalls the node so long that its standbys take over, with the culprit, before it can report.
func limitStacks() {
	const goDefault, limit = 1e9, 32 << 20
	if chosen := debug.SetMaxStack(limit); chosen != goDefault {
		debug.SetMaxStack(chosen)
	}
}
