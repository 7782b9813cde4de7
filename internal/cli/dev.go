package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"

	"github.com/rally/rally/internal/cli/dev"
	"github.com/rally/rally/internal/cli/dev/devfile"
	"github.com/rally/rally/internal/cli/dev/source"
	"github.com/rally/rally/internal/node/web"
	"github.com/rally/rally/internal/telemetry/export"
)

func init() { register[devCommand]("dev", "Run a whole cluster on this machine, with etcd built in.") }

const (
	maxDevNodes = 32
	maxDevBots  = 1000
	// arenaGame is the game of the play page.
	arenaGame = "arena"

	folderConfig = "rally.yaml"
	folderPage   = "web"
)

type devCommand struct {
	Nodes     int      `default:"3" help:"Number of node processes."`
	JSON      bool     `name:"json" help:"When ready, print one line of JSON in place of the guide."`
	Port      int      `default:"7400" help:"First port to try. Busy ones are replaced, and 0 picks all at random."`
	APIKey    string   `name:"api-key" placeholder:"KEY" help:"API key to use in place of a made-up one."`
	Config    string   `placeholder:"FILE" help:"YAML file of queues and tuning, in place of the built-in queues. In a game's folder, the default is rally.yaml."`
	Web       string   `placeholder:"DIR" help:"Serve this folder as the game's page. In a game's folder, the default is web."`
	Watch     bool     `help:"Build the Go code again whenever it changes, move running matches to it, and reload the page when its files change."`
	Storage   string   `placeholder:"DIR|URL" help:"Keep parked matches and replays here. The default is a folder that is removed on exit."`
	ReplayDir string   `placeholder:"DIR" help:"Keep replays here, in place of --storage."`
	LogLevel  string   `default:"warn" enum:"debug,info,warn,error" help:"Least level of the nodes' logs."`
	Bots      int      `placeholder:"N" help:"Keep this many bots playing, in as few matches as hold them."`
	Game      string   `placeholder:"NAME" help:"Game for --bots. The default is the first that has a bot."`
	NodeFlags []string `arg:"" optional:"" help:"Flags for every node, after --."`
}

func (c *devCommand) Validate() error {
	if c.Nodes < 1 || c.Nodes > maxDevNodes {
		return fmt.Errorf("--nodes must be from 1 to %d", maxDevNodes)
	}
	if c.Bots < 0 || c.Bots > maxDevBots {
		return fmt.Errorf("--bots must be from 0 to %d", maxDevBots)
	}
	if c.Port < 0 || c.Port > 65000 {
		return errors.New("--port must be from 0 to 65000")
	}
	return nil
}

func (c *devCommand) Run(env *Env) error {
	options := dev.Options{
		Nodes: c.Nodes, Port: c.Port, APIKey: strings.TrimSpace(c.APIKey), ConfigFile: c.Config, Storage: c.Storage, ReplayDir: c.ReplayDir,
		Web: c.Web, Page: env.Own.Web, JustBuilt: isGoRun(),
		NodeArgs:   append([]string{"--log-level", c.LogLevel}, c.NodeFlags...),
		NodeEnv:    env.Own.environment(),
		NodeOutput: env.Stderr,
		Log:        export.Logger(env.Stderr, "text", slog.LevelInfo),
	}
	if c.Watch {
		program, err := source.Find(env.Context)
		if err != nil {
			return fmt.Errorf("--watch: %w", err)
		}
		options.Watch = program
	}
	// Under --watch, the nodes may run another program than this one, such as an installed rally.
	ownGames := options.Watch == nil || options.Watch.Self
	if arena, err := gameWithBot(env.Games, arenaGame); err == nil && ownGames {
		options.ArenaBot = playerOf(arena)
	} else {
		takeFromFolder(&options)
	}
	if options.Web != "" {
		if err := web.Folder(options.Web).Check(); err != nil {
			return err
		}
	}
	played, err := gameWithBot(env.Games, c.Game)
	if err != nil && c.Bots > 0 && ownGames {
		return fmt.Errorf("--bots: %w", err)
	}
	if c.Bots > 0 && c.Watch {
		options.Beside = []string{botsCommandName, fmt.Sprint("--bots=", c.Bots), "--game=" + c.Game}
	}
	return dev.Run(env.Context, options, func(cluster devfile.Cluster) {
		if c.Bots > 0 && !c.Watch {
			go keepPlaying(env.Context, cluster, played, c.Bots, options.Log)
		}
		if c.JSON {
			encoder := json.NewEncoder(env.Stdout)
			encoder.SetEscapeHTML(false)
			_ = encoder.Encode(cluster)
		} else {
			printGuide(env.Stdout, cluster, options)
		}
	})
}

// takeFromFolder finds the config and the page where `rally new` puts them.
func takeFromFolder(options *dev.Options) {
	exists := func(path string) bool {
		_, err := os.Stat(path)
		return err == nil
	}
	if options.ConfigFile == "" && exists(folderConfig) {
		options.ConfigFile = folderConfig
	}
	if options.Web == "" && exists(filepath.Join(folderPage, "index.html")) {
		options.Web = folderPage
	}
}

func printGuide(w io.Writer, cluster devfile.Cluster, options dev.Options) {
	fmt.Fprint(w, "Rally is running. Ctrl-C stops it.\n\n")
	if options.ArenaBot != nil || options.Web != "" || options.Page != nil {
		fmt.Fprintf(w, "  Play     %s\n", cluster.Play)
	}
	fmt.Fprintf(w, "  Lobby    %s\n  Console  %s\n  API      %s\n  API key  %s\n\n", cluster.Lobby, cluster.Console, cluster.API, cluster.APIKey)
	for _, node := range cluster.Nodes {
		fmt.Fprintf(w, "  %-8s %s, pid %d\n", node.Name, node.API, node.PID)
	}
	if options.ConfigFile != "" {
		fmt.Fprintf(w, "\nQueues and tuning come from %s.\n", options.ConfigFile)
	}
	if options.Watch != nil {
		fmt.Fprint(w, "\nSave a Go file, and running matches go on under the new code.\n\n")
		return
	}
	fmt.Fprintf(w, `
In another terminal, put 200 bots on it, and list their matches:

  %[1]s load
  %[1]s match list

Meanwhile, kill a node. Its matches move to another, and it is started again:

  kill -9 %[2]d

`, invocation(), cluster.Nodes[len(cluster.Nodes)-1].PID)
}

// invocation is how to run this program again, also when `go run` built it in a cache.
func invocation() string {
	if info, ok := debug.ReadBuildInfo(); ok && isGoRun() {
		return "go run ." + strings.TrimPrefix(info.Path, info.Main.Path)
	}
	return os.Args[0]
}

func isGoRun() bool { return strings.Contains(filepath.Dir(os.Args[0]), "go-build") }
