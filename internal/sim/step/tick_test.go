package step

import (
	"fmt"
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
