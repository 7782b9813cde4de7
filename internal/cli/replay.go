package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/rally/rally/internal/sim/replay"
)

func init() { register[replayCommand]("replay", "Read, check and run the replay of a match.") }

type replayCommand struct {
	Verify replayVerifyCommand `cmd:"" help:"Run a replay again, and name the first tick that differs."`
	Dump   replayDumpCommand   `cmd:"" help:"List what happened in a match."`
	State  replayStateCommand  `cmd:"" help:"Show the game at a tick."`
}

type replayVerifyCommand struct {
	File   string `arg:"" help:"A file from 'rally match replay', or one segment from the replay folder."`
	Strict bool   `help:"Fail unless the replay covers the whole match."`
}

func (c *replayVerifyCommand) Run(env *Env) error {
	file, err := os.Open(c.File)
	if err != nil {
		return err
	}
	defer file.Close()
	report, err := replay.Verify(file, env.Games)
	if errors.Is(err, replay.ErrCorrupt) && report.Ticks > 0 {
		err = fmt.Errorf("%w; it verified up to tick %d", err, report.LastTick)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", c.File, err)
	}
	fmt.Fprint(env.Stdout, report)
	if c.Strict && len(report.Caveats()) > 0 {
		return fmt.Errorf("%s does not cover the whole match", c.File)
	}
	return nil
}
