package balance

import (
	"testing"

	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

func record(game string, owner, epoch uint64, seats int) *storev1.Match {
	return &storev1.Match{Game: game, Owner: owner, Standby: 9, Epoch: epoch, Summary: &storev1.Summary{Seats: make([]*storev1.Seat, seats)}}
}

func TestLoadFollowsSeatsAndTickRate(t *testing.T) {
	var c Census
	for node, game := range []string{"shooter", "strategy", "cards", "released"} {
		c.Set(game, record(game, uint64(node+1), 1, 3))
	}
	c.SetMembers([]*storev1.Member{
		{Games: []*storev1.HostedGame{{Name: "shooter", TickRate: 120}, {Name: "strategy", TickRate: 10}, {Name: "cards", TickRate: 1}}},
		{Games: []*storev1.HostedGame{{Name: "strategy"}, {Name: "released"}}},
	})
	for node, want := range []int{480, 40, 20, 240} {
		if got := c.Usage(uint64(node + 1)); got != (Usage{1, want}) {
			t.Errorf("node %d has %+v, want a load of %d", node+1, got, want)
		}
	}
}

func TestMatchCountsAsItsHeirsUntilTheRecordDecides(t *testing.T) {
	var c Census
	wantOn := func(when string, want uint64) {
		t.Helper()
		if len(c.tallies) != 1 || c.Usage(want).Matches != 1 {
			t.Errorf("%s the tallies are %v, want the match on node %d", when, c.tallies, want)
		}
	}
	c.Set("m", record("g", 1, 1, 2))
	c.Expect("m", 1, 2)
	c.Set("m", record("g", 1, 1, 3))
	wantOn("during a handover", 2)
	c.Expect("m", 1, 0)
	wantOn("after it was called off", 1)
	c.Expect("m", 1, 2)
	c.Set("m", record("g", 3, 2, 3))
	c.Expect("m", 1, 2)
	wantOn("after another node took the match", 3)
	c.Set("m", nil)
	c.Expect("m", 2, 1)
	if len(c.matches)+len(c.tallies) > 0 {
		t.Errorf("an ended match left %+v", c)
	}
}
