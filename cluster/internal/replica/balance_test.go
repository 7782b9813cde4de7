package replica

import (
	"slices"
	"testing"
	"time"

	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

func pinned(m *storev1.Member) { m.Pinned = true }

func limit(matches uint32) func(*storev1.Member) {
	return func(m *storev1.Member) { m.MaxMatches = matches }
}

func (w *world) wantSpread(t *testing.T, least, most int) {
	t.Helper()
	if spread := w.spread(); slices.Min(spread) < least || slices.Max(spread) > most {
		t.Errorf("the nodes run %v matches, want from %d to %d each", spread, least, most)
	}
}

func TestRollingRestartSpreadsEachNodesMatches(t *testing.T) {
	w := calmWorld(t, 4)
	w.fill(24, 24, 24, 24)
	for _, n := range w.living() {
		n.drain()
		if peak := w.runChecked(time.Second); peak != 32 || !n.dead {
			t.Fatalf("the drain of %s led to %v, with a peak of %d", n.member.Name, w.spread(), peak)
		}
		w.addNode(1)
		w.run(300 * ms)
	}
	w.runChecked(30 * time.Second)
	w.wantSpread(t, 21, 26)
}

func TestDrainGoesByPlayersAndNotByCount(t *testing.T) {
	w := calmWorld(t, 3, pinned)
	w.nodes[1].createFor(50)
	w.fill(12, 0, 12)
	w.nodes[0].drain()
	w.runChecked(time.Second)
	if got := w.spread(); !slices.Equal(got, []int{1, 24}) {
		t.Errorf("the nodes run %v matches", got)
	}
}

func TestDrainUsesTheStandbyWithinItsShare(t *testing.T) {
	w := calmWorld(t, 3)
	w.fill(20, 20, 20)
	standbys := map[string]NodeID{}
	for _, m := range w.nodes[0].matches {
		standbys[m.id] = w.records[m.id].Standby
	}
	w.nodes[0].drain()
	w.runChecked(time.Second)
	for id, standby := range standbys {
		if w.records[id].Owner != standby {
			t.Errorf("%s was copied to another node than its standby", id)
		}
	}
}

func TestNodesThatDrainTogetherSpreadTheirMatches(t *testing.T) {
	w := calmWorld(t, 5)
	w.fill(24, 24, 24, 24, 0)
	for _, n := range w.nodes[:3] {
		n.drain()
	}
	w.runChecked(2 * time.Second)
	w.wantSpread(t, 42, 54)
	if moves := len(w.moves); moves != 72 {
		t.Errorf("72 matches took %d moves", moves)
	}
}

func TestDrainsPassNoLimitWhileThereIsRoom(t *testing.T) {
	w := calmWorld(t, 4)
	w.fill(12, 12, 12, 60)
	small := w.addNode(1, limit(5))
	w.run(200 * ms)
	for _, n := range w.nodes[:3] {
		n.drain()
	}
	w.runChecked(3 * time.Second)
	if got := w.spread(); !slices.Equal(got, []int{91, 5}) || len(small.matches) != 5 {
		t.Errorf("the nodes run %v matches", got)
	}
}

func TestDrainPassesTheLimitsEvenlyWhenThereIsNoRoom(t *testing.T) {
	w := calmWorld(t, 3, limit(10))
	w.fill(10, 10, 8)
	w.nodes[0].drain()
	w.runChecked(2 * time.Second)
	w.wantSpread(t, 14, 14)
}

func TestDrainPrefersANodeWhereTheMatchFindsAStandby(t *testing.T) {
	w := calmWorld(t, 3)
	w.fill(6, 6, 6)
	w.addNode(2)
	w.run(200 * ms)
	w.nodes[0].drain()
	w.runChecked(time.Second)
	if got := w.spread(); !slices.Equal(got, []int{9, 9, 0}) {
		t.Errorf("the nodes run %v matches", got)
	}
}

func TestAddedNodesGetMatchesAFewAtATime(t *testing.T) {
	w := calmWorld(t, 2)
	w.fill(48, 48)
	w.addNode(1)
	w.addNode(1)
	w.runChecked(15 * time.Second)
	w.wantSpread(t, 17, 31)
	w.runChecked(15 * time.Second)
	w.wantSpread(t, 22, 26)
	moved := map[string]bool{}
	for i, m := range w.moves {
		if moved[m.id] || m.cause != "rebalance" || i >= 12 && m.at-w.moves[i-12].at < time.Second {
			t.Errorf("move %d is a second one, or too hasty: %+v", i, m)
		}
		moved[m.id] = true
	}
	w.runChecked(70 * time.Second)
	if len(w.moves) != len(moved) {
		t.Errorf("%d more moves followed", len(w.moves)-len(moved))
	}
}

func TestLargeSavesAreRebalancedOverSlowLinksWithNoMatchPaused(t *testing.T) {
	w := calmWorld(t, 2)
	w.saves.size, w.linkRate = 1<<20, 4<<20
	w.fill(3, 3)
	w.run(3 * time.Second)
	w.addNode(1)
	w.runChecked(12 * time.Second)
	w.wantSpread(t, 2, 2)
	if w.seen["suspension"] > 0 || len(w.moves) != 2 {
		t.Errorf("the moves were %v, with %d suspensions", w.moves, w.seen["suspension"])
	}
}

func TestManyNodesDoNotSwampOneThatIsAdded(t *testing.T) {
	w := calmWorld(t, 0)
	// With ids that give the same phase, all take their rounds at once.
	inStep := func(m *storev1.Member) { m.Id = uint64(len(w.nodes)+1) * uint64(time.Second) }
	for range 12 {
		w.addNode(1, inStep)
	}
	w.run(time.Second)
	w.fill(slices.Repeat([]int{4}, 12)...)
	w.addNode(1, inStep)
	if peak := w.runChecked(15 * time.Second); peak > 4 {
		t.Errorf("a node ran %d matches", peak)
	}
	w.wantSpread(t, 3, 4)
}

func TestNodeOverItsLimitShedsToOneWithRoom(t *testing.T) {
	w := calmWorld(t, 0)
	w.addNode(1, limit(4))
	w.addNode(1)
	w.run(time.Second)
	w.fill(7, 10)
	w.runChecked(15 * time.Second)
	if got := w.spread(); !slices.Equal(got, []int{4, 13}) {
		t.Errorf("the nodes run %v matches", got)
	}
}

func TestNoMatchIsRebalancedToANodeThatShouldNotHaveIt(t *testing.T) {
	for name, describe := range map[string]func(*storev1.Member){
		"another region":   func(m *storev1.Member) { m.Region = "far" },
		"a newer version":  func(m *storev1.Member) { m.Games[0].Version = 2 },
		"another game":     func(m *storev1.Member) { m.Games[0].Name = "other" },
		"overloaded":       func(m *storev1.Member) { m.Overloaded = true },
		"pinned":           pinned,
		"saves don't load": func(m *storev1.Member) { m.Release = "broken" },
	} {
		w := calmWorld(t, 2)
		w.fill(6, 6)
		w.addNode(1, describe)
		w.runChecked(20 * time.Second)
		if len(w.moves) > 0 || len(w.results) > 0 {
			t.Errorf("%s: the moves are %v, and the results %v", name, w.moves, w.results)
		}
	}
}

func TestNoMatchIsRebalancedDuringTrouble(t *testing.T) {
	for name, begin := range map[string]func(w *world) (end func()){
		"etcd is down": func(w *world) func() {
			w.etcdDownUntil = w.now + 12*time.Second
			return func() {}
		},
		"the owners are cut off from etcd": func(w *world) func() {
			w.nodes[0].cutFromEtcd, w.nodes[1].cutFromEtcd = w.now+12*time.Second, w.now+12*time.Second
			return func() {}
		},
		"a node drains": func(w *world) func() {
			n := w.addNode(1, func(m *storev1.Member) { m.Draining = true })
			return func() { n.crash(true) }
		},
		"a node is out of reach": func(w *world) func() {
			n := w.addNode(1, pinned)
			for _, other := range w.nodes {
				w.link(n, other).losingUntil = w.now + 12*time.Second
			}
			return func() {}
		},
		"matches fail over elsewhere": func(w *world) func() {
			for i := range 12 {
				w.after(time.Duration(i)*time.Second, func() {
					w.notify(func(n *simNode) { n.Watched("far", &storev1.Match{Epoch: uint64(i + 1), Owner: 2}) })
				})
			}
			return func() {}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := calmWorld(t, 2)
			w.fill(6, 6)
			w.addNode(1)
			w.run(100 * ms)
			end := begin(w)
			w.run(12 * time.Second)
			if len(w.rebalancedAt) > 0 {
				t.Errorf("matches were frozen at %v", w.rebalancedAt)
			}
			end()
			w.run(20 * time.Second)
			if len(w.movesBy("rebalance")) != 4 {
				t.Errorf("afterwards the nodes run %v matches", w.spread())
			}
		})
	}
}

func TestOutageThatIsNotYetNoticedFreezesNoMatch(t *testing.T) {
	w := calmWorld(t, 2)
	w.fill(4)
	for end := w.now + 10*time.Second; w.now < end && !w.rebalancingNow(); {
		w.run(ms / 200)
	}
	// The trial write is on its way, and takes longer than a healthy etcd would.
	w.nodes[0].deafToWrites, w.etcdDownUntil = true, w.now+3*time.Second
	began := w.rebalancingNow()
	w.run(4 * time.Second)
	if !began || len(w.rebalancedAt) > 0 || w.rebalancingNow() {
		t.Errorf("a move began: %v; matches were frozen at %v", began, w.rebalancedAt)
	}
}

func TestNodeThatAnswersNoOfferIsLeftAlone(t *testing.T) {
	w := calmWorld(t, 2)
	w.nodes[1].mute = peerv1.Kind_KIND_ACCEPT
	w.fill(6)
	w.runChecked(40 * time.Second)
	if len(w.rebalancedAt) != 1 {
		t.Errorf("matches were frozen at %v", w.rebalancedAt)
	}
}

func TestLeakingMatchIsNotRebalanced(t *testing.T) {
	w := calmWorld(t, 2)
	leaking := w.nodes[0].create()
	w.nodes[0].createFor(1)
	w.run(300 * ms)
	leaking.owner.SetLeaking(true)
	w.runChecked(10 * time.Second)
	if len(w.moves) != 1 || w.moves[0].id == leaking.id {
		t.Errorf("the moves are %v", w.moves)
	}
}

func TestDeadNodesMatchesGoTwoWaysInAClusterThatGrew(t *testing.T) {
	w := calmWorld(t, 2)
	w.fill(24, 24)
	w.addNode(1)
	w.addNode(1)
	w.run(time.Second)
	w.fill(0, 0, 24, 24)
	w.runChecked(20 * time.Second)
	w.nodes[0].crash(true)
	w.run(time.Second)
	w.wantSpread(t, 24, 39)
	w.runChecked(30 * time.Second)
	w.wantSpread(t, 29, 35)
}

func TestRebalancedMatchGetsAStandbyInAnotherZone(t *testing.T) {
	zone := func(name string) func(*storev1.Member) { return func(m *storev1.Member) { m.Zone = name } }
	w := calmWorld(t, 1, zone("a"))
	w.addNode(1, zone("b"), pinned)
	w.run(time.Second)
	w.fill(6)
	w.addNode(1, zone("a"))
	w.runChecked(15 * time.Second)
	for id, record := range w.records {
		if w.node(record.Standby).member.Zone != "b" || len(w.moves) != 3 {
			t.Errorf("after %d moves, the record of %s is %v", len(w.moves), id, record)
		}
	}
}
