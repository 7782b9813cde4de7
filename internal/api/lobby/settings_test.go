package lobby

import (
	"fmt"
	"strings"
	"testing"
)

func TestSettingsThatCouldNotWorkSayWhy(t *testing.T) {
	duel := []string{"duel"}
	for _, test := range []struct {
		settings Settings
		secret   bool
		want     string
	}{
		{Settings{}, false, "<nil>"},
		{Settings{Queues: duel, JWT: JWT{Audience: "a"}}, true, "<nil>"},
		{Settings{Queues: []string{"dual"}, Guests: true}, false, `"dual" is not among`},
		{Settings{Guests: true}, false, "name the queues"},
		{Settings{Queues: duel}, false, "nobody could sign in"},
		{Settings{Queues: duel, JWT: JWT{Audience: "a"}}, false, "give jwks"},
		{Settings{Queues: duel, Guests: true}, true, "no lobby.jwt"},
	} {
		if got := fmt.Sprint(test.settings.Check(func(name string) bool { return name == "duel" }, test.secret)); !strings.Contains(got, test.want) {
			t.Errorf("got %s, want %s", got, test.want)
		}
	}
}
