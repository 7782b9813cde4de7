//go:build unix

package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// tutorialEdit finds each diff, with the file that is named last before it.
var tutorialEdit = regexp.MustCompile("in `([\\w/]+\\.\\w+)`[^`]*```diff\n([^`]*)```")

func TestTheTutorialWorksAsWritten(t *testing.T) {
	p := newProject(t)
	content, err := os.ReadFile("../docs/writing-a-game.md")
	p.must(err)
	page := string(content)
	// shown gives a command that the page must show, with its placeholders filled in.
	shown := func(line string, placeholders ...string) []string {
		if !strings.Contains(page, "\n"+line+"\n") {
			t.Fatalf("the page does not show %q", line)
		}
		return strings.Fields(strings.NewReplacer(placeholders...).Replace(line))
	}
	p.startDev(shown("go run . dev --watch")...)
	if len(p.Nodes) != 3 {
		t.Errorf("%d nodes are running", len(p.Nodes))
	}
	match := p.createRoom("gems")
	p.sees(match, 1)

	edits := tutorialEdit.FindAllStringSubmatch(page, -1)
	if len(edits) != 4 {
		t.Fatalf("the page has %d edits", len(edits))
	}
	for _, edit := range edits {
		p.edit(edit[1], sideOf(edit[2], '+'), sideOf(edit[2], '-'))
	}
	p.sees(match, 5)

	p.output(shown("go test ./...")...)
	played := p.output(shown("go run . load --game gems --players 2 --match-size 2 --duration 2s")...)
	matchID := regexp.MustCompile(`first match +(\S+)`).FindStringSubmatch(played)[1]
	p.output(shown("go run . match replay MATCH_ID --output gems.replay", "MATCH_ID", matchID)...)
	if report := p.output(shown("go run . replay verify gems.replay")...); !regexp.MustCompile(`verified [1-9]`).MatchString(report) || strings.Contains(report, "not verified") {
		t.Errorf("verify printed %q", report)
	}
}

// sideOf gives a diff's text without the lines that have a mark.
func sideOf(diff string, without byte) string {
	var text strings.Builder
	for line := range strings.Lines(diff) {
		if line[0] != without {
			text.WriteString(line[1:])
		}
	}
	return text.String()
}
