package config

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/matchmaker"
)

const plain = `queues:
  ranked:
    game: arena
    teams: 2
    teamSize: 3
    backfill: true
    skillWindow: 12.5
    regionLatency:
      eu: 80ms
    params:
      rounds: 3
tuning:
  match:
    seatHold: 45s
`

func TestEverySpellingReadsTheSame(t *testing.T) {
	want, queue := Default(), matchmaker.DefaultQueue()
	queue.Game, queue.TeamSize, queue.Backfill, queue.SkillWindow, queue.Params = "arena", 3, true, 12.5, `{"rounds":3}`
	queue.RegionLatency = map[string]time.Duration{"eu": 80 * time.Millisecond}
	want.Queues, want.Tuning.Match.SeatHold = map[string]matchmaker.Queue{"ranked": queue}, 45*time.Second

	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(plain)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, text := range map[string]string{
		"plain":    plain,
		"BOM":      "\ufeff" + plain,
		"CRLF":     strings.ReplaceAll(plain, "\n", "\r\n"),
		"UTF-16":   string(wide),
		"comments": "# top\n" + strings.ReplaceAll(plain, "\n", " # why\n\n"),
		"markers":  "---\n" + plain + "---\n",
		"quoted":   strings.NewReplacer("teams: 2", `"teams": "2"`, "true", "'true'", "12.5", `"12.5"`, "45s", `"45s"`, "arena", "'arena'").Replace(plain),
		"merged":   strings.Replace(plain, "game: arena", "<<: {game: arena, teams: 9}", 1),
	} {
		if got, err := Parse([]byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestAnEmptyFileGivesTheDefaults(t *testing.T) {
	for _, text := range []string{"", "# nothing yet\n", "tuning:\n"} {
		if got, err := Parse([]byte(text)); err != nil || !reflect.DeepEqual(got, Default()) {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
}

func TestAnErrorNamesItsLineAndKey(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{"teamSize", "teamsize", "line 5: queues.ranked.teamsize: unknown key; the keys here are game, teams, teamSize"},
		{"tuning", "tunning", "line 12: tunning: unknown key"},
		{"teams: 2", "teams: two", `line 4: queues.ranked.teams: "two" is not a whole number`},
		{"teams: 2", "teams: 2.5", "line 4: queues.ranked.teams:"},
		{"teams: 2", "teams: 0", "line 4: queues.ranked: teams must be from 1"},
		{"teams: 2", "teams: [2]", "line 4: queues.ranked.teams: must be a single value"},
		{"teams: 2", "teams:", "line 4: queues.ranked.teams: has no value"},
		{"teamSize: 3", "teamSize: 61", "line 5: queues.ranked: teamSize must be from 1 to 60"},
		{"teamSize: 3", "teams: 3", "line 5: queues.ranked.teams: is given twice, first on line 4"},
		{"    game: arena\n", "", "line 2: queues.ranked: game is required"},
		{"12.5", "12,5", "line 7: queues.ranked.skillWindow:"},
		{"12.5", "NaN", "line 7: queues.ranked.skillWindow:"},
		{"true", "maybe", "line 6: queues.ranked.backfill:"},
		{"80ms", "80", `line 9: queues.ranked.regionLatency.eu: "80" is not a length of time with its unit`},
		{"rounds: 3", "- 3", "line 10: queues.ranked.params: must be a mapping"},
		{"45s", "-1s", "line 14: tuning.match.seatHold:"},
		{"45s", "0s", "line 14: tuning.match: seatHold"},
		{"match:\n    seatHold: 45s", "api:\n    tokenLife: 0s", "line 14: tuning.api.tokenLife: must be above 0"},
		{"match:\n    seatHold: 45s", "cluster:\n    rebalance: {tolerance: 20}", "line 14: tuning.cluster.rebalance: tolerance must be a share"},
		{"match:\n    seatHold: 45s", "cluster:\n    rebalance: {rest: 0s}", "line 14: tuning.cluster.rebalance: rest must be from 1s"},
		{"tuning", "---\ntuning", "line 13: a second document"},
		{"ranked:", "ranked: &self\n    <<: *self", "must be a mapping"},
		{"    teams", "\tteams", "not valid YAML: line "},
	} {
		if _, err := Parse([]byte(strings.Replace(plain, c.from, c.to, 1))); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %q: got %v, want %q", c.to, err, c.want)
		}
	}
}

func TestAFileMayReachEachLimitAndNotPassIt(t *testing.T) {
	for refusal, file := range map[string]func(over int) string{
		"at most 1 MiB":       func(over int) string { return strings.Repeat("#", 1<<20+over) },
		"from 1 to 128 bytes": func(over int) string { return "queues: {" + strings.Repeat("q", 128+over) + ": {game: g}}" },
		"is 65537 bytes as JSON": func(over int) string {
			return "queues: {q: {game: g, params: {a: " + strings.Repeat("x", 64<<10-len(`{"a":""}`)+over) + "}}}"
		},
		"must be a mapping": func(over int) string {
			return "queues: {q: " + strings.Repeat("{<<: ", 4+over) + "{game: g}" + strings.Repeat("}", 4+over) + "}"
		},
	} {
		for over := range 2 {
			path := filepath.Join(t.TempDir(), "rally.yaml")
			if err := os.WriteFile(path, []byte(file(over)), 0o600); err != nil {
				t.Fatal(err)
			}
			if _, err := Load(path); (err != nil) != (over > 0) || err != nil && !strings.Contains(err.Error(), refusal) {
				t.Errorf("%d over the limit of %q: %v", over, refusal, err)
			}
		}
	}
}

func TestTheDevConfigLoadsFromAFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "rally.yaml")
	if _, err := Load(path); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("a missing file gave %v", err)
	}
	if err := os.WriteFile(path, []byte(DevYAML(devGames)), 0o600); err != nil {
		t.Fatal(err)
	}
	if config, err := Load(path); err != nil || !config.Queues["arena"].Backfill {
		t.Errorf("got %+v, %v", config.Queues, err)
	}
}

func TestTheManualsExamplesParseAndGiveTheTrueDefaults(t *testing.T) {
	page, err := os.ReadFile("../../../docs/configuration.md")
	blocks := regexp.MustCompile("(?s)```yaml\\s(.*?)```").FindAllSubmatch(page, -1)
	if len(blocks) == 0 {
		t.Fatalf("no examples: %v", err)
	}
	for _, block := range blocks {
		if config, err := Parse(block[1]); err != nil || config.Tuning != Default().Tuning {
			t.Errorf("docs/configuration.md is out of date (%v):\nit has  %+v\ndefault %+v", err, config.Tuning, Default().Tuning)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(plain)
	f.Add(DevYAML(devGames))
	f.Add("queues: &a {x: *a}")
	f.Fuzz(func(t *testing.T, text string) {
		config, _ := Parse([]byte(text))
		for name, queue := range config.Queues {
			if err := queue.Validate(); err != nil {
				t.Errorf("queue %q was accepted, though %v", name, err)
			}
		}
	})
}

var devGames = []game.Definition{{Name: "arena", MaxSeats: 8}, {Name: "probe", MaxSeats: 100}}

func TestAListMayBeWrittenInAnyOfYAMLsWays(t *testing.T) {
	for text, want := range map[string]string{
		"lobby: {queues: [a, '0123']}":      `["a" "0123"]`,
		"lobby:\n  queues:\n  - a\n  - b\n": `["a" "b"]`,
		"lobby: {queues: a}":                `["a"]`,
		"lobby: {queues: }":                 `[]`,
		"lobby: {queues: [[a]]}":            "line 1: lobby.queues: must be a single value",
		"lobby:\n  proxies: 10.0.0/8":       "line 2: lobby: proxies must be",
		"lobby:\n  jwt: {issuer: x}":        "line 2: lobby.jwt: audience is required",
		"lobby: {limits: {signIns: 0}}":     "must be above 0",
	} {
		config, err := Parse([]byte(text))
		if got := fmt.Sprintf("%q %v", config.Lobby.Queues, err); !strings.Contains(got, want) {
			t.Errorf("%q gave %s", text, got)
		}
	}
}
