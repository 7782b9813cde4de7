package main

import (
	"testing"

	"github.com/rally/rally/internal/cli/bots"
)

// This program imports the games and not their bots, as any that passes them to rally.Main does.
func TestABundledGameBringsItsBot(t *testing.T) {
	for _, name := range []string{"arena", "skirmish"} {
		if bots.ByGame[name] == nil {
			t.Errorf("%s has no bot", name)
		}
	}
}
