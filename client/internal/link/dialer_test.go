package link

import (
	"slices"
	"testing"
	"time"
)

func newDialer() (*dialer, *network) {
	n := new(network)
	return &dialer{network: n, margin: new(margin)}, n
}

func TestTheFirstDialToOpenEndsTheOthers(t *testing.T) {
	d, n := newDialer()
	d.attempt([]Target{udp("a"), udp("b"), ws("a")}, 0)
	winner, ok := d.win(2)
	if !ok || winner.target != udp("b") || !slices.Equal(n.open, []ID{2}) {
		t.Errorf("%+v won, and %v are open", winner, n.open)
	}
	if _, ok := d.win(1); ok {
		t.Error("a dial that was closed won too")
	}
}

func TestRedialsAreSpacedOutAndEachLasts5Seconds(t *testing.T) {
	d, n := newDialer()
	var at []time.Duration
	for now := time.Duration(0); now < 5*time.Second; now += ms {
		d.expire(now)
		if d.attempt([]Target{udp("a")}, now) {
			at = append(at, now/ms)
		}
	}
	d.expire(5 * time.Second)
	if !slices.Equal(at, []time.Duration{0, 400, 800, 2800, 4800}) || !slices.Equal(n.open, []ID{2, 3, 4, 5}) {
		t.Errorf("dials at %d ms, of which %v are open", at, n.open)
	}
}

func TestAt18DialsTheOldestOverUDPMakesRoom(t *testing.T) {
	d, n := newDialer()
	d.attempt([]Target{ws("a")}, 0)
	for i := range 30 {
		d.attempt([]Target{udp(i)}, 0)
	}
	if len(n.open) != 18 || n.open[0] != 1 || n.newest() != 31 {
		t.Errorf("%v are open", n.open)
	}
}

func TestAnAttemptFollowsRedirectsFor18Dials(t *testing.T) {
	d, n := newDialer()
	for i := range 30 {
		d.dial(udp(i), 0)
		d.lose(d.lastID)
	}
	if len(n.dialled) != 18 {
		t.Errorf("%d dials", len(n.dialled))
	}
}
