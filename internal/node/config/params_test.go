package config

import (
	"strings"
	"testing"
)

func TestParamsArriveAsTyped(t *testing.T) {
	for typed, want := range map[string]string{
		"0123": `"0123"`, "089": `"089"`, "2026-03-14": `"2026-03-14"`, "2026-03-14T10:00:00Z": `"2026-03-14T10:00:00Z"`,
		"76561197960265729": "76561197960265729", "18446744073709551615": "18446744073709551615", "0": "0", "0.5": "0.5", "5.0": "5",
		"0x1F": "31", "no": `"no"`, "12:30": `"12:30"`, "[007, {1: a, 2026-03-14: b}]": `["007",{"1":"a","2026-03-14":"b"}]`,
		"{a: &a {x: 01}, b: {<<: *a}}": `{"a":{"x":"01"},"b":{"x":"01"}}`,
	} {
		config, err := Parse([]byte("queues:\n  q: {game: g, params: {v: " + typed + "}}"))
		if got := string(config.Queues["q"].Params); err != nil || got != `{"v":`+want+"}" {
			t.Errorf("%s arrived as %s, %v", typed, got, err)
		}
	}
}

func TestBadParamsAndLifetimesAreNamed(t *testing.T) {
	for setting, want := range map[string]string{
		"params: {ids: [1, 123456789012345678901234567]}": "line 4: queues.q.params.ids[1]: 123456789012345678901234567 would be rounded",
		"params: &p {v: *p}":                              "line 4: queues.q.params: cannot be written as JSON",
		"lifetime: {seatHold: 0s}":                        "line 4: queues.q.lifetime: seatHold: must be from 0.001s",
		"lifetime: {parkFor: 87601h}":                     "line 4: queues.q.lifetime: parkFor: must be from 0s",
		"lifetime: {keepEmpty: 120}":                      "line 4: queues.q.lifetime.keepEmpty: \"120\" is not a length of time",
	} {
		if _, err := Parse([]byte("queues:\n  q:\n    game: g\n    " + setting)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s gave %v", setting, err)
		}
	}
}

func TestAPastedFileIsToldWhatIsWrongWithIt(t *testing.T) {
	for text, want := range map[string]string{
		"```yaml\nqueues: {}\n```\n":                      "line 1 is a Markdown fence",
		"queues:\n  q:\n    game:\u00a0g\n    teams: 2\n": "line 3 has a no-break space",
		"queues:\n  q: {game: g, params: {n:\u00a03}}\n":  "line 2 has a no-break space",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "tabs") {
			t.Errorf("%q gave %v", text, err)
		}
	}
}
