package view

import (
	"strings"
	"testing"

	"github.com/rally/rally/game"
)

func TestAViewIsSortedAndOwnsItsData(t *testing.T) {
	var b Builder
	scratch := []byte("late")
	b.Add(game.Entity{ID: 9, Data: scratch, VisibleTo: game.Team(1).Plus(game.Seats(70))})
	copy(scratch, "soon")
	b.Add(game.Entity{ID: 2, Data: scratch})
	v, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	b.Begin(2)
	b.Add(game.Entity{ID: 1, Data: []byte("next view"), VisibleTo: game.Seats()})

	first, second := v.Entities[0], v.Entities[1]
	if string(first.Data) != "soon" || string(second.Data) != "late" || first.Term != Term(2, first.Data) {
		t.Errorf("got %+v", v)
	}
	if !first.Visible(game.Spectator, 0) || !second.Visible(3, 1) || !second.Visible(70, 0) ||
		second.Visible(3, 0) || second.Visible(game.Spectator, 1) {
		t.Error("the wrong viewers see an entity")
	}
}

func TestABadViewSaysWhy(t *testing.T) {
	var b Builder
	b.Add(game.Entity{Data: make([]byte, game.MaxView)})
	if _, err := b.Build(); err == nil || !strings.Contains(err.Error(), "limit of 262144") {
		t.Errorf("an oversized view gave %v", err)
	}
	b.Begin(2)
	b.Add(game.Entity{ID: 4})
	b.Add(game.Entity{ID: 4})
	if _, err := b.Build(); err == nil || !strings.Contains(err.Error(), "entity 4 twice") {
		t.Errorf("a repeated id gave %v", err)
	}
}
