package cli

import (
	"context"
	"log/slog"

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
	export.LogErrors(c.Log)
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
