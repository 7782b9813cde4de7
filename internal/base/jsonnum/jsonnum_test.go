package jsonnum

import (
	"strings"
	"testing"
)

func TestOnlyWholeNumbersThatWouldChangeAreRefused(t *testing.T) {
	for text, path := range map[string]string{
		`{"id": 76561197960265729}`:                  "params.id: 76561197960265729",
		`{"a": [1, {"id": -9007199254740993.0}]}`:    "params.a[1].id:",
		`{"exactButRespelt": 76561197960265728}`:     "params.exactButRespelt:",
		`{"id": "76561197960265729"}`:                "",
		`{"n": [9007199254740992, -0, 1e300, 5.0]}`:  "",
		`{"pi": 3.14159265358979323846, "e": 1.0e3}`: "",
		`{"broken": 76561197960265729`:               "",
	} {
		if err := Check("params", []byte(text)); (err == nil) != (path == "") || err != nil && !strings.HasPrefix(err.Error(), path) {
			t.Errorf("%s gave %v, want %q", text, err, path)
		}
	}
}
