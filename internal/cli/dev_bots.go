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
	"github.com/rally/rally/internal/telemetry/export"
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
	for again := true; again; again = wait.Sleep(ctx, time.Second) {
		playOnce(ctx, cluster.APIs(), cluster.APIKey, def, bots, log)
	}
}

func playOnce(ctx context.Context, apis []string, apiKey string, def game.Definition, bots int, log *slog.Logger) {
	report, err := load.Run(ctx, load.Options{
		APIs: apis, APIKey: apiKey, Game: def.Name, Games: []game.Definition{def},
		Players: bots, MatchSize: def.MaxSeats, Duration: game.MaxLifetime,
		OnJoined: func(matches []string) { log.Info("bots are playing", "game", def.Name, "matches", matches) },
	})
	if failure := cmp.Or(err, report.Err()); failure != nil && ctx.Err() == nil {
		log.Warn("the bots stopped, and will start again", "error", failure)
	}
}

const botsCommandName = "dev-bots"

func init() { registerHidden[botsCommand](botsCommandName) }

// botsCommand is one round of --bots under --watch, so that the next is played by the newest build.
type botsCommand struct {
	Bots   int
	Game   string
	APIKey string   `name:"api-key"`
	APIs   []string `arg:"" optional:"" name:"apis"`
}

func (c *botsCommand) Run(env *Env) error {
	def, err := gameWithBot(env.Games, c.Game)
	if err != nil {
		return fmt.Errorf("--bots: %w", err)
	}
	if len(c.APIs) > 0 {
		playOnce(env.Context, c.APIs, c.APIKey, def, c.Bots, export.Logger(env.Stderr, "text", slog.LevelInfo))
	}
	return nil
}
