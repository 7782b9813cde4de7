//go:build unix

package e2e

import (
	"regexp"
	"strings"
	"testing"
)

func TestWatchKeepsAMatchThroughEveryKindOfEdit(t *testing.T) {
	p := newProject(t)
	p.edit("game.go", "	winner string\n", "	winner string\n	mood int\n")
	p.edit("game.go", "	w.clock++\n", "	w.clock++\n	w.mood++\n")
	p.startDev("go", "run", ".", "dev", "--watch", "--nodes=2", "--bots=2")
	match := p.createRoom("gems")
	p.sees(match, 1)

	for _, fault := range []struct{ file, from, to, says string }{
		{"game.go", "w.mood++", "w.mood++; oops()", `game\.go:\d+:\d+: undefined: oops`},
		{"game.go", "w.mood++", "w.mood++; w.ships[7].Score++", `(?s)game\.go:\d+.*panicked.*nil pointer`},
		{"types.go", "type Gem struct {", "type Gem struct {\nTags map[string]int", `Gem\.Tags`},
		{"rally.yaml", "teams: 8", "teams: eight", `rally\.yaml: line \d+: queues\.gems\.teams`},
	} {
		p.edit(fault.file, fault.from, fault.to)
		says := regexp.MustCompile(fault.says)
		if status := p.built(); status.Build != 1 || !says.MatchString(status.Problem) {
			t.Fatalf("after %q: %+v", fault.to, status)
		}
		// The next edit follows at once, so that the two are one change.
		p.edit(fault.file, fault.to, fault.from)
	}
	if info := match.Info(); info.Epoch != 1 {
		t.Errorf("a build that failed moved the match: %+v", info)
	}

	p.edit("rally.yaml", "queues:\n", "queues:\n  pair: {game: gems}\n")
	p.edit("game.go", "gemValue   = 1 ", "gemValue = rules.GemValue ")
	p.edit("game.go", `"math/rand/v2"`, `"math/rand/v2"; "example.com/gems/rules"`)
	p.write("rules/rules.go", "package rules\n\nconst GemValue = 7\n")
	p.sees(match, 7)
	if status := p.await(func(s watchStatus) bool { return s.Build == 2 }); status.Problem+status.Notice != "" {
		t.Errorf("after a good edit: %+v", status)
	}
	p.sees(p.createRoom("pair"), 7)

	p.edit("game.go", "mood int", "mood string")
	p.edit("game.go", "w.mood++", `w.mood = "fine"`)
	p.write("rules/rules.go", "package rules\n\nconst GemValue = 9\n")
	p.sees(match, 9)
	if status := p.await(func(s watchStatus) bool { return s.Notice != "" }); !regexp.MustCompile(`started again.*mood`).MatchString(status.Notice) {
		t.Errorf("after a field changed its kind: %+v", status)
	}
	if info := match.Info(); info.GameVersion != 1 {
		t.Errorf("the client is told %+v", info)
	}

	p.output("go", "run", ".", "match", "replay", match.Info().MatchID, "--output", "replay")
	report := p.output("go", "run", ".", "replay", "verify", "replay")
	for _, line := range []string{"not verified: build 1", "not verified: build 2", "build 3 of `rally dev --watch` played"} {
		if !strings.Contains(report, line) || strings.Contains(report, "not verified: build 3") {
			t.Errorf("verify printed no %q:\n%s", line, report)
		}
	}
}
