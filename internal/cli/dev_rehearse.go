package cli

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/rally/rally/internal/cli/dev"
	"github.com/rally/rally/internal/sim"
	"github.com/rally/rally/internal/sim/replay"
)

func init() { registerHidden[rehearseCommand](dev.RehearseCommand) }

// rehearsalTime is shared by the matches.
const rehearsalTime = 2 * time.Second

type rehearseCommand struct {
	Replays []string `arg:"" optional:""`
}

func (c *rehearseCommand) Run(env *Env) error {
	limitStacks()
	for _, def := range env.Games {
		if _, err := sim.Normalize(def); err != nil {
			return err
		}
	}
	for _, name := range c.Replays {
		recorded, err := os.ReadFile(name)
		if err != nil {
			return err
		}
		until := time.Now().Add(rehearsalTime / time.Duration(len(c.Replays)))
		err = replay.Rehearse(bytes.NewReader(recorded), env.Games, func() bool { return time.Now().Before(until) })
		if stranded, ok := errors.AsType[replay.StrandedError](err); ok {
			fmt.Fprintf(env.Stdout, "\n%s: a match must end, since %v\n", dev.RehearseCommand, stranded)
			continue
		}
		if fault, ok := errors.AsType[*sim.Fault](err); ok {
			fmt.Fprintf(env.Stderr, "%s\n", gameFrames(fault.Stack))
		}
		if err != nil {
			return fmt.Errorf("tried on a running match: %w", err)
		}
	}
	return nil
}

// gameFrames cuts a stack down to what lies between the panic and Rally's call of the game.
func gameFrames(stack []byte) []byte {
	if _, after, found := bytes.Cut(stack, []byte("\npanic(")); found {
		lines := bytes.SplitN(after, []byte("\n"), 3)
		stack = lines[len(lines)-1]
	}
	frames, _, _ := bytes.Cut(stack, []byte("\ngithub.com/rally/rally/internal/sim"))
	return frames
}
