package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/rally/rally/internal/api"
	"github.com/rally/rally/internal/sim"
	"github.com/rally/rally/internal/sim/inspect"
	"github.com/rally/rally/internal/sim/replay"
	"github.com/rally/rally/internal/sim/story"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

type replayDumpCommand struct {
	File   string   `arg:"" help:"A file from 'rally match replay'."`
	Player string   `placeholder:"ID" help:"Only what this player did and was sent, and the calls and log lines that mention it."`
	From   uint64   `placeholder:"TICK" help:"The first tick to list."`
	To     uint64   `placeholder:"TICK" help:"The last."`
	Kind   []string `enum:"move,seat,join,drop,return,leave,input,command,reply,event,call,answer,log,panic,label,report,round,end" help:"Only these kinds: ${enum}. The default is all but input."`
	JSON   bool     `name:"json" help:"Print one JSON object a line."`
}

func (c *replayDumpCommand) Run(env *Env) error {
	if c.To != 0 && c.To < c.From {
		return errors.New("--to is before --from")
	}
	file, err := os.Open(c.File)
	if err != nil {
		return err
	}
	defer file.Close()
	told := story.Story{Filter: story.Filter{PlayerID: c.Player, From: c.From, To: c.To}}
	for _, name := range c.Kind {
		told.Kinds = append(told.Kinds, story.Kind(rallyv1.HappeningKind_value["HAPPENING_KIND_"+strings.ToUpper(name)]))
	}
	out := bufio.NewWriter(env.Stdout)
	for happening := range told.Tell(file) {
		if c.JSON {
			printJSONLine(out, happening)
		} else {
			printHappening(out, happening)
		}
	}
	switch {
	case told.Err != nil && (!told.Begun || !errors.Is(told.Err, replay.ErrTruncated)):
		err = fmt.Errorf("%s: %w", c.File, told.Err)
	case c.Player != "" && !told.Met:
		err = fmt.Errorf("%s: the player %q has no seat up to tick %d; --kind seat lists those who have", c.File, c.Player, told.LastTick)
	}
	return cmp.Or(out.Flush(), err)
}

func printJSONLine(w io.Writer, message proto.Message) {
	line, _ := api.MarshalJSON(message) // Its text has been made valid.
	fmt.Fprintln(w, inspect.Printable(string(line)))
}

func printHappening(w io.Writer, h *rallyv1.Happening) {
	words := []string{strings.Join(h.PlayerIds, ","), h.Name, h.Text}
	if h.Value != nil {
		words = append(words, inspect.Text(h.Value))
	}
	mark := " "
	if h.Trouble {
		mark = "!"
	}
	line := strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), "  ")
	fmt.Fprintln(w, strings.TrimRight(fmt.Sprintf("%8d %s %-8s %s", h.Tick, mark, story.KindName(h.Kind), inspect.Printable(line)), " "))
}

type replayStateCommand struct {
	File  string  `arg:"" help:"A file from 'rally match replay'."`
	Tick  *uint64 `placeholder:"N" help:"Show the game after this tick. The default is the last."`
	Retry bool    `help:"Run --tick as it was first tried, with whatever made the game panic, and print the stack."`
	JSON  bool    `name:"json" help:"Print one JSON object."`
}

func (c *replayStateCommand) Run(env *Env) error {
	file, err := os.Open(c.File)
	if err != nil {
		return err
	}
	defer file.Close()
	place, err := c.seek(env, file)
	if err != nil {
		return fmt.Errorf("%s: %w", c.File, err)
	}
	still, err := inspect.Capture(place.Match)
	if err != nil {
		return err
	}
	state := still.Describe(true, inspect.Limits{})
	state.Note = place.Note(c.sought())
	if place.Short == nil && c.Tick != nil && *c.Tick > state.Tick && place.Next == nil {
		return fmt.Errorf("%s: the match ended at tick %d", c.File, state.Tick)
	}
	if c.JSON {
		printJSONLine(env.Stdout, state)
	} else {
		printState(env.Stdout, state)
	}
	if place.Short != nil && (c.Tick != nil || errors.Is(place.Short, replay.ErrCorrupt)) {
		return fmt.Errorf("%s: that is tick %d, since %w", c.File, state.Tick, place.Short)
	}
	return nil
}

func (c *replayStateCommand) sought() uint64 {
	if c.Tick == nil {
		return math.MaxUint64
	}
	return *c.Tick
}

func (c *replayStateCommand) seek(env *Env, file io.Reader) (replay.Place, error) {
	switch {
	case c.Retry && (c.Tick == nil || *c.Tick == 0):
		return replay.Place{}, errors.New("--retry needs a --tick from 1 on; `rally replay dump --kind panic` lists those that panicked")
	case !c.Retry:
		return replay.Seek(env.Context, file, env.Games, c.sought())
	}
	place, err := replay.SeekBefore(env.Context, file, env.Games, *c.Tick)
	if err == nil {
		err = place.Match.Retry(place.Next)
	}
	if fault, panicked := errors.AsType[*sim.Fault](err); panicked {
		fmt.Fprintf(env.Stdout, "%s\n", fault.Stack)
	}
	return place, err
}

func printState(w io.Writer, state *rallyv1.GetMatchStateResponse) {
	fmt.Fprintf(w, "tick %d, with %d entities\n", state.Tick, len(state.Entities))
	for _, entity := range state.Entities {
		hidden := ""
		if entity.Hidden {
			hidden = "  (hidden from some)"
		}
		fmt.Fprintf(w, "%8d  %s%s\n", entity.Id, strings.TrimSpace(entity.Type+" "+inspect.Text(entity.Value)), hidden)
	}
	if state.State != nil {
		var indented bytes.Buffer
		_ = json.Indent(&indented, []byte(inspect.Text(state.State)), "", "  ")
		fmt.Fprintf(w, "state: %s\n", &indented)
	}
	if state.Note != "" {
		fmt.Fprintln(w, "note:", inspect.Printable(state.Note))
	}
}
