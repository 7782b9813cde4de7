package replica

import (
	"slices"
	"testing"
	"time"

	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// calmWorld has nodes that know each other, and no faults but those that a test makes.
func calmWorld(t *testing.T, nodes int, describe ...func(*storev1.Member)) *world {
	w := newWorld(1)
	for range nodes {
		w.addNode(1, describe...)
	}
	w.run(time.Second)
	t.Cleanup(func() {
		if w.violation != nil {
			t.Error(w.violation)
		}
	})
	return w
}

func (w *world) start(n *simNode) string {
	id := n.create().id
	w.run(300 * ms)
	return id
}

func (w *world) wantRecord(t *testing.T, id string, epoch uint64, owner, standby *simNode) {
	t.Helper()
	var standbyID NodeID
	if standby != nil {
		standbyID = standby.member.Id
	}
	if r := w.records[id]; r.GetEpoch() != epoch || r.GetOwner() != owner.member.Id || r.GetStandby() != standbyID {
		t.Fatalf("the record is %v, want epoch %d on %s with standby %d", r, epoch, owner.member.Name, standbyID)
	}
}

func TestLoneMatchCommitsAtOnceAndTakesTheFirstStandby(t *testing.T) {
	w := calmWorld(t, 1)
	id := w.start(w.nodes[0])
	if m := w.running(id)[0]; m.committed == 0 || m.committed != m.tick() || w.nodes[0].Counts().Unprotected != 1 {
		t.Fatalf("tick %d of %d committed, and the counts are %+v", m.committed, m.tick(), w.nodes[0].Counts())
	}
	second := w.addNode(1)
	w.run(200 * ms)
	w.wantRecord(t, id, 1, w.nodes[0], second)
}

func TestSilentOwnerIsReplacedAfterHalfASecond(t *testing.T) {
	w := calmWorld(t, 2)
	owner, standby := w.nodes[0], w.nodes[1]
	id := w.start(owner)
	owner.crash(false)
	w.run(400 * ms)
	w.wantRecord(t, id, 1, owner, standby)
	w.run(200 * ms)
	w.wantRecord(t, id, 2, standby, nil)
	if suspicion := w.records[id].Suspicion; suspicion != nil {
		t.Errorf("silence was counted as a death: %v", suspicion)
	}
}

func TestOwnerThatIsRestartedAtItsAddressIsReplacedAtOnce(t *testing.T) {
	w := calmWorld(t, 2)
	owner, standby := w.nodes[0], w.nodes[1]
	id := w.start(owner)
	owner.crash(false)
	restarted := w.addNode(1, func(m *storev1.Member) { m.PeerAddress = owner.member.PeerAddress })
	w.run(300 * ms)
	w.wantRecord(t, id, 2, standby, restarted)
}

func TestBrokenLinkIsActedOnAtOnce(t *testing.T) {
	w := calmWorld(t, 2)
	id := w.start(w.nodes[0])
	w.nodes[0].crash(true)
	w.run(20 * ms)
	w.wantRecord(t, id, 2, w.nodes[1], nil)
}

func TestOwnStallIsNotThePeersSilence(t *testing.T) {
	w := calmWorld(t, 2)
	id := w.start(w.nodes[0])
	w.nodes[0].pause(2 * time.Second)
	w.nodes[1].pause(2*time.Second + 100*ms)
	w.run(3 * time.Second)
	w.wantRecord(t, id, 1, w.nodes[0], w.nodes[1])
}

func TestAnOverloadedOwnerMayBeSilentFourTimesAsLong(t *testing.T) {
	w := calmWorld(t, 2, func(m *storev1.Member) { m.Overloaded = true })
	owner, standby := w.nodes[0], w.nodes[1]
	id := w.start(owner)
	owner.crash(false)
	w.run(1900 * ms)
	w.wantRecord(t, id, 1, owner, standby)
	w.run(200 * ms)
	w.wantRecord(t, id, 2, standby, nil)
}

func TestOverloadedNodesAreGivenTime(t *testing.T) {
	w := calmWorld(t, 2, func(m *storev1.Member) { m.Overloaded = true })
	id := w.start(w.nodes[0])
	for _, n := range w.nodes {
		n.pause(1500 * ms)
		w.run(2 * time.Second)
	}
	w.wantRecord(t, id, 1, w.nodes[0], w.nodes[1])
	if w.seen["suspension"] != 0 {
		t.Error("the match was suspended")
	}
}

func TestOwnerThatCanNeitherCommitNorChangeItsStandbyIsSuspended(t *testing.T) {
	w := calmWorld(t, 2)
	m := w.running(w.start(w.nodes[0]))[0]
	w.etcdDownUntil = w.now + 2*time.Second
	w.nodes[1].crash(true)
	w.run(900 * ms)
	if m.Mode != Running {
		t.Fatal("it was suspended early")
	}
	w.run(300 * ms)
	if m.Mode != Suspended {
		t.Fatal("it was not suspended")
	}
	w.run(1500 * ms)
	if m.Mode != Running || m.committed != m.tick() {
		t.Fatal("it did not go on when etcd came back")
	}
}

func TestStandbysAreTwoNeighboursInAnotherZone(t *testing.T) {
	zones := 0
	w := calmWorld(t, 9, func(m *storev1.Member) { m.Zone, zones = string(rune('a'+zones%3)), zones+1 })
	standbys := map[NodeID]int{}
	for range 10 {
		standbys[w.records[w.start(w.nodes[0])].Standby]++
	}
	for id, matches := range standbys {
		if zone := w.node(id).member.Zone; zone == "a" || matches != 5 {
			t.Errorf("a node in zone %s is the standby of %d of 10 matches", zone, matches)
		}
	}
}

func TestDrainHandsOverEveryTickAndStaysAsStandby(t *testing.T) {
	w := calmWorld(t, 3)
	old := w.nodes[0]
	id := w.start(old)
	heir, last := w.node(w.records[id].Standby), w.running(id)[0]
	old.drain()
	var standbys []NodeID
	for range 300 {
		w.run(ms)
		standbys = append(standbys, w.records[id].Standby)
	}
	now := w.running(id)[0]
	if !old.dead || now.node != heir || now.base != last.tick() {
		t.Errorf("the match stopped at tick %d, and went on from %d on %s", last.tick(), now.base, now.node.member.Name)
	}
	if slices.Contains(standbys, 0) || !slices.Contains(standbys, old.member.Id) {
		t.Errorf("the standbys were %v", slices.Compact(standbys))
	}
}

func TestSaveThatDoesNotLoadStays(t *testing.T) {
	w := calmWorld(t, 1)
	id := w.start(w.nodes[0])
	w.addNode(2, func(m *storev1.Member) { m.Release = "broken" })
	w.nodes[0].drain()
	w.run(2 * time.Second)
	w.wantRecord(t, id, 1, w.nodes[0], nil)
	if w.running(id)[0].Mode != Running || w.seen["trial load"] != 1 {
		t.Fatalf("the match is frozen, or was not offered exactly once: %v", w.seen)
	}
	sound := w.addNode(2)
	w.run(time.Second)
	if record := w.records[id]; record.Owner != sound.member.Id || record.GameVersion != 2 {
		t.Errorf("the record is %v", record)
	}
}

func TestRecordsMayArriveOutOfOrder(t *testing.T) {
	w := calmWorld(t, 2)
	id := w.start(w.nodes[0])
	stale := w.records[id]
	w.nodes[0].crash(true)
	w.run(100 * ms)
	w.nodes[1].Observe(id, stale)
	w.nodes[1].Observe(id, Record{Revision: stale.Revision - 1})
	if len(w.running(id)) != 1 {
		t.Error("an old record stopped the match")
	}
}

func TestStandbyThatAnswersButFallsBehindIsReplaced(t *testing.T) {
	for name, test := range map[string]struct {
		ticks int
		wait  time.Duration
		stays bool
	}{
		"by 280 ticks":     {ticks: 280, wait: 100 * ms, stays: true},
		"by 301 ticks":     {ticks: 301, wait: 100 * ms},
		"stuck for 650 ms": {wait: 650 * ms, stays: true},
		"stuck for 900 ms": {wait: 900 * ms},
	} {
		w := calmWorld(t, 3)
		id := w.start(w.nodes[0])
		standby := w.records[id].Standby
		w.node(standby).mute = peerv1.Kind_KIND_CONFIRM
		for range test.ticks {
			w.running(id)[0].step()
		}
		w.run(test.wait)
		if stayed := w.records[id].Standby == standby; stayed != test.stays {
			t.Errorf("%s: the record is %v", name, w.records[id])
		}
	}
}

func TestDrainFreezesAnEighthOfItsMatchesAtOnceAndAtMost64(t *testing.T) {
	for matches, want := range map[int]int{10: 4, 100: 12, 600: 64} {
		w := calmWorld(t, 2)
		old := w.nodes[0]
		for range matches {
			old.create()
		}
		w.run(300 * ms)
		old.drain()
		frozen := slices.DeleteFunc(slices.Clone(old.matches), func(m *simMatch) bool { return m.Mode != Frozen })
		w.run(time.Second)
		if len(frozen) != want || len(w.nodes[1].matches) != matches {
			t.Errorf("of %d matches, %d froze at once, and %d moved", matches, len(frozen), len(w.nodes[1].matches))
		}
	}
}

func TestOfferForAnEarlierFreezeIsIgnored(t *testing.T) {
	w := calmWorld(t, 2)
	m := w.running(w.start(w.nodes[0]))[0]
	w.nodes[0].drain()
	m.owner.Offer(m.Turn-2, m.tick(), m.save(), false)
	if m.Mode != Frozen || m.owner.handover.stage != freezing {
		t.Errorf("the mode is %v, and the handover %+v", m.Mode, m.owner.handover)
	}
}

func TestOldOwnerThatHearsLateOfItsHandoverKeepsOnlyTheNewerLog(t *testing.T) {
	w := calmWorld(t, 2)
	old, heir := w.nodes[0], w.nodes[1]
	id := w.start(old)
	old.Drain(0)
	for w.running(id)[0].owner.write.Write == nil {
		w.run(ms / 10)
	}
	// The swap lands, and neither its answer nor the watch reaches the old owner. The heir finds no
	// log there, drops that standby, and then chooses it again.
	write := *w.running(id)[0].owner.write.Write
	old.cutFromEtcd, old.deafToWrites = w.now+2*time.Second, true
	w.transact(write)
	w.run(3 * time.Second)
	w.wantRecord(t, id, w.records[id].Epoch, heir, old)
	if copies := len(old.copiesOf[id]); copies != 1 {
		t.Errorf("the old owner has %d logs that it could take the match over from", copies)
	}
}
