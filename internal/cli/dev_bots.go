package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/rally/rally/client"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/base/wait"
	"github.com/rally/rally/internal/cli/dev/devfile"
	"github.com/rally/rally/internal/cli/load"
)

// gameWithBot finds a game by its name, or with none the first that has a bot.
func gameWithBot(games []game.Definition, name string) (game.Definition, error) {
	for _, def := range games {
		if _, hasBot := def.Bot.(client.Bot); hasBot && (name == "" || name == def.Name) {
			return def, nil
		}
	}
	return game.Definition{}, fmt.Errorf("this binary has no game %q whose Definition has a Bot", name)
}

// playerOf has a game's bot play the seat of a token.
func playerOf(def game.Definition) func(ctx context.Context, token string) error {
	play, _ := def.Bot.(client.Bot)
	return func(ctx context.Context, token string) error {
		c, err := client.Join(ctx, token, client.WithSchema(def.Schema))
		if err != nil {
			return err
		}
		defer c.Close()
		return play(ctx, c)
	}
}

// keepPlaying starts new matches whenever the bots' last have all ended.
func keepPlaying(ctx context.Context, cluster devfile.Cluster, def game.Definition, bots int, log *slog.Logger) {
	options := load.Options{
		APIs: cluster.APIs(), APIKey: cluster.APIKey, Game: def.Name, Games: []game.Definition{def},
		Players: bots, MatchSize: def.MaxSeats, Duration: game.MaxLifetime,
		OnJoined: func(matches []string) { log.Info("bots are playing", "game", def.Name, "matches", matches) },
	}
	for again := true; again; again = wait.Sleep(ctx, time.Second) {
		report, err := load.Run(ctx, options)
		if failure := cmp.Or(err, report.Err()); failure != nil && ctx.Err() == nil {
			log.Warn("the bots stopped, and will start again", "error", failure)
		}
	}
}
