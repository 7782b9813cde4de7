package cli

import (
	"encoding/json"
	"strings"
	"testing"

	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

func TestJSONOutputCannotSteerATerminal(t *testing.T) {
	const id = "a\u202e\u009b2J"
	var output strings.Builder
	if err := printJSON(&Env{Stdout: &output}, &rallyv1.Seat{PlayerId: id}); err != nil {
		t.Fatal(err)
	}
	var seat struct{ PlayerID string }
	if err := json.Unmarshal([]byte(output.String()), &seat); err != nil || seat.PlayerID != id || strings.ContainsAny(output.String(), "\u202e\u009b") {
		t.Errorf("it printed %+q: %v", output.String(), err)
	}
}
