package keyring

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

var older, newer = strings.Repeat("a", 32), strings.Repeat("b", 32)

func TestFirstKeySignsAndAllVerify(t *testing.T) {
	ring, _ := New(older)
	signed := ring.Signing("p")
	if err := ring.Set(newer, older); err != nil {
		t.Fatal(err)
	}
	if found, ok := ring.Find("p", signed.ID); !ok || found != signed || ring.Signing("p") == signed {
		t.Error("after a rotation the old key should verify, and not sign")
	}
	if ring.Signing("p").Secret == ring.Signing("q").Secret {
		t.Error("two purposes share a key")
	}
	_ = ring.Set(newer)
	if _, ok := ring.Find("p", signed.ID); ok {
		t.Error("a dropped key still verifies")
	}
}

func TestBadKeysLeaveTheRingAlone(t *testing.T) {
	ring, _ := New(older)
	before := ring.Signing("p")
	for _, keys := range [][]string{nil, {newer, "hunter2"}, {newer[:31]}, slices.Repeat([]string{newer}, 9)} {
		if err := ring.Set(keys...); err == nil || strings.Contains(err.Error(), "hunter2") || ring.Signing("p") != before {
			t.Errorf("%d keys: %v", len(keys), err)
		}
	}
}

func TestARingTakes8KeysOf32Characters(t *testing.T) {
	if _, err := New(slices.Repeat([]string{newer}, 8)...); err != nil {
		t.Error(err)
	}
}

func TestLines(t *testing.T) {
	if got := Lines("\ufeffone\r\n\n two \n"); !slices.Equal(got, []string{"one", "two"}) {
		t.Errorf("got %q", got)
	}
}

func TestKeysPrintOnlyTheirID(t *testing.T) {
	if got := fmt.Sprintf("%+v", Key{ID: ID{1, 2, 3, 4}, Secret: [32]byte{9}}); got != "key 01020304" {
		t.Errorf("got %q", got)
	}
}
