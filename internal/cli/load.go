package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/rally/rally/client"
	_ "github.com/rally/rally/client/webtransport" // for --transport webtransport
	"github.com/rally/rally/internal/cli/load"
)

func init() {
	register[loadCommand]("load", "Play matches with bots, and check that nothing is lost.")
}

var transports = map[string]client.Transport{"auto": client.Auto, "udp": client.UDP, "ws": client.WebSocket, "webtransport": client.WebTransport}

type loadCommand struct {
	APIFlags
	Game       string        `default:"probe" help:"Game to play. If this binary has no bot for it, the clients only watch."`
	Params     string        `placeholder:"JSON" help:"Params of each match, as a JSON object."`
	Queue      string        `placeholder:"NAME" help:"Go through this matchmaker queue, which sets the game and the match size."`
	Players    int           `default:"200" help:"Number of bots."`
	MatchSize  int           `default:"4" help:"Bots in each match."`
	Duration   time.Duration `default:"20s" help:"How long to play, from when all have joined."`
	Transport  string        `default:"auto" enum:"udp,ws,webtransport,auto" help:"One of udp, ws, webtransport and auto, which prefers UDP."`
	CommandsHz float64       `default:"10" help:"Reliable commands a second from each probe bot. 0 sends none."`
	SnapshotHz int           `default:"60" help:"Snapshots a second in probe."`
	JSON       bool          `name:"json" help:"Print the report as one JSON object."`
}

func (c *loadCommand) Run(env *Env) error {
	target, err := c.Target()
	if err != nil {
		return err
	}
	options := load.Options{
		APIs: target.URLs, HTTP: target.HTTP, Game: c.Game, Queue: c.Queue, Players: c.Players, MatchSize: c.MatchSize,
		Duration: c.Duration, Transport: transports[c.Transport], CommandsHz: c.CommandsHz, SnapshotHz: c.SnapshotHz, Games: env.Games,
	}
	if c.Params != "" {
		if options.Params, err = parseObject("--params", c.Params); err != nil {
			return err
		}
	}
	const clearLine = "\r\x1b[K"
	if !c.JSON && showsProgress(env.Stderr) {
		options.OnProgress = func(p load.Progress) {
			fmt.Fprintf(env.Stderr, clearLine+"%d of %d joined, %v of %v played, %d commands, %d snapshots",
				p.Joined, c.Players, p.Played.Truncate(time.Second), c.Duration, p.CommandsSent, p.Snapshots)
		}
	}
	report, err := load.Run(env.Context, options)
	if options.OnProgress != nil {
		fmt.Fprint(env.Stderr, clearLine)
	}
	if err != nil {
		return err
	}
	if c.JSON {
		err = json.NewEncoder(env.Stdout).Encode(report)
	} else {
		err = report.WriteTable(env.Stdout)
	}
	if err != nil {
		return err
	}
	return report.Err()
}

func showsProgress(w io.Writer) bool {
	file, ok := w.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}
