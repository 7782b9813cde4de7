package step

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/rally/rally/game"
)

type stepFunc struct {
	game.State
	step func(game.Tick)
}

func (s stepFunc) Step(t game.Tick) { s.step(t) }

func run(in Input, step func(game.Tick)) *Output { return new(Runner).Run(stepFunc{step: step}, &in) }

func wantError(t *testing.T, what string, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
		t.Errorf("%s: got %v, want %q", what, err, text)
	}
}

func TestLabelsAreBoundedAndTheInputsAreLeftAlone(t *testing.T) {
	before := map[string]string{}
	for i := range 15 {
		before[fmt.Sprint(i)] = "x"
	}
	out := run(Input{Labels: before}, func(tick game.Tick) {
		wantError(t, "the longest", tick.SetLabel(strings.Repeat("k", 64), strings.Repeat("v", 256)), "")
		wantError(t, "a 17th", tick.SetLabel("more", "x"), "limit of 16 labels")
		wantError(t, "a change", tick.SetLabel("0", "y"), "")
		wantError(t, "a removal", tick.SetLabel("1", ""), "")
		wantError(t, "a long key", tick.SetLabel(strings.Repeat("k", 65), "x"), "1 to 64 bytes")
		wantError(t, "no key", tick.SetLabel("", "x"), "1 to 64 bytes")
		wantError(t, "a long value", tick.SetLabel("0", strings.Repeat("v", 257)), `"0" must be at most 256 bytes`)
		wantError(t, "bytes that are no text", tick.SetLabel("0", "\xff"), "UTF-8")
		wantError(t, "one in the freed place", tick.SetLabel("more", "x"), "")
	})
	if len(out.Labels) != 16 || out.Labels["0"] != "y" || len(before) != 15 || before["0"] != "x" {
		t.Errorf("the labels went from %v to %v", before, out.Labels)
	}
	if again := run(Input{Labels: before}, func(tick game.Tick) { _ = tick.SetLabel("0", "x") }); again.Labels != nil {
		t.Error("a label that stays the same counts as a change")
	}
}

func TestReportsAreJSONObjectsAndAtMost16AreOpen(t *testing.T) {
	run(Input{OpenReports: 15}, func(tick game.Tick) {
		wantError(t, "a list", tick.Report([]byte("[]")), "not a JSON object")
		wantError(t, "a large one", tick.Report(fmt.Appendf(nil, `{"":"%s"}`, strings.Repeat("x", 64<<10))), "over the limit of 65536")
		wantError(t, "the 16th", tick.Report([]byte("{}")), "")
		wantError(t, "the 17th", tick.Report([]byte("{}")), "16 reports")
	})
}

func TestRepliesShareTheLimitsOfEvents(t *testing.T) {
	run(Input{}, func(tick game.Tick) {
		wantError(t, "a large reply", tick.Reply(1, make([]byte, 64<<10+1)), "the reply has 65537 bytes")
		for range 4095 {
			_ = tick.Emit(game.Everyone(), nil)
		}
		wantError(t, "the 4,096th", tick.Refuse(1, "no"), "")
		wantError(t, "one more", tick.Reply(1, nil), "4096 events")
	})
}

func TestWhatAGameLogsAndCountsHasLimits(t *testing.T) {
	chatter := func(tick game.Tick) {
		tick.Log().With("a", 1).WithGroup("g").Warn("sold", "item", []int{2}, slog.Group("h", "b", true))
		tick.Log().Info(strings.Repeat("é", 2000), "cut", "off")
		tick.Log().Info("many", slices.Repeat([]any{"k", "v"}, 33)...)
		tick.Log().Info("one too many")
		for i := range 65 {
			tick.Count(fmt.Sprint("n", i), 1)
		}
		tick.Count("n0", 2)
		tick.Count("n0", -1)
		tick.Count("No Name", 1)
	}
	notes := run(Input{KeepsNotes: true, LinesLeft: 3}, chatter).Notes
	var fields []string
	for _, field := range notes.Lines[0].Fields {
		fields = append(fields, field.Key+"="+field.Value)
	}
	got := fmt.Sprint(fields, len(notes.Lines[1].Message), len(notes.Lines[1].Fields), len(notes.Lines[2].Fields), len(notes.Counts), notes.Counts[0].Amount, notes.Dropped)
	if want := "[a=1 g.item=[2] g.h.b=true] 2051 0 32 64 3 4"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if again := run(Input{LinesLeft: 3}, chatter).Notes; again != nil {
		t.Errorf("a tick that is run again noted %v", again)
	}
}
