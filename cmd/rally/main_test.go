package main

import "testing"

func TestEveryBundledGameHasABot(t *testing.T) {
	for _, def := range games() {
		if def.Bot == nil {
			t.Errorf("%s has no bot", def.Name)
		}
	}
}
