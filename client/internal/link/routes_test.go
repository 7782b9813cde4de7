package link

import (
	"slices"
	"testing"
	"time"

	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/transport"
)

func TestCandidates(t *testing.T) {
	for name, c := range map[string]struct {
		prepare         func(*routes)
		widen, fallBack bool
		want            []Target
	}{
		"the token's first":  {func(*routes) {}, false, false, []Target{udp("a")}},
		"widened":            {func(*routes) {}, true, false, []Target{udp("a"), udp("b")}},
		"falling back":       {func(*routes) {}, false, true, []Target{udp("a"), ws("a")}},
		"only WebSocket":     {func(r *routes) { r.only = transport.WebSocket }, false, false, []Target{ws("a")}},
		"only UDP":           {func(r *routes) { r.only = transport.UDP }, false, true, []Target{udp("a")}},
		"after a WebSocket":  {func(r *routes) { r.setOwner(ws("b")) }, false, false, []Target{udp("b"), ws("b")}},
		"avoided, but alone": {func(r *routes) { r.avoid(udp("a"), 0) }, false, false, []Target{udp("a")}},
		"redirect, standby, owner": {func(r *routes) {
			r.setOwner(udp("a"))
			r.setStandby(endpoint("s"))
			r.setRedirect(endpoint("r"))
		}, false, false, []Target{udp("r"), udp("s"), udp("a")}},
	} {
		r := routes{known: []token.Endpoint{endpoint("a"), endpoint("b")}}
		c.prepare(&r)
		if got := r.candidates(c.widen, c.fallBack, 0); !slices.Equal(got, c.want) {
			t.Errorf("%s: %v, want %v", name, got, c.want)
		}
	}
}

func TestANodeIsAvoidedForASecond(t *testing.T) {
	var r routes
	r.setOwner(udp("a"))
	r.setStandby(endpoint("s"))
	r.avoid(udp("a"), 0)
	if during, after := r.candidates(false, false, 999*ms), r.candidates(false, false, time.Second); len(during) != 1 || len(after) != 2 {
		t.Errorf("%v, and then %v", during, after)
	}
}

func TestTheNewest16EndpointsAreRemembered(t *testing.T) {
	var r routes
	for i := range 40 {
		r.setRedirect(endpoint(i))
	}
	if len(r.known) != 16 || r.known[0] != endpoint(39) {
		t.Errorf("%v", r.known)
	}
}
