package replica

import (
	"testing"
	"time"

	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// parkingWorld has three nodes and a match that may park. The third node has no part in it.
func parkingWorld(t *testing.T) (w *world, m *simMatch, third *simNode) {
	w = calmWorld(t, 3)
	w.parking = true
	w.fill(1)
	w.run(2 * time.Second)
	for _, n := range w.nodes[1:] {
		if n.member.Id != w.records["match-1"].Standby {
			third = n
		}
	}
	return w, w.nodes[0].matches[0], third
}

func (m *simMatch) park() {
	turn, _ := m.owner.Park()
	m.storeLast(turn, m.node.world.now+time.Second)
}

func TestAnOwnerThatMayHaveParkedWaitsForEveryNodeAfterARestore(t *testing.T) {
	w, m, third := parkingWorld(t)
	w.takeSnapshot()
	m.node.cutFromEtcd, third.cutFromEtcd = w.now+time.Second, w.now+10*time.Second
	m.park()
	w.run(500 * ms)
	w.restoreEtcd(time.Second)
	w.run(8 * time.Second)
	if record := w.records[m.id]; record.Match == nil || record.origin() >= w.era || m.Mode != Frozen {
		t.Fatalf("the third node may have woken the match, and its record is now %v", record)
	}
	w.run(8 * time.Second)
	if w.seen["exact waking"] != 1 {
		t.Errorf("once that has reported: %v", w.seen)
	}
}

func TestAMatchThatWasParkedInTheSnapshotWaitsForTheNodeThatWokeIt(t *testing.T) {
	w, m, third := parkingWorld(t)
	others := []*simNode{m.node, m.node.world.node(m.Record.Standby)}
	third.cutFromEtcd = w.now + time.Second
	m.park()
	for w.parked[m.id].Match == nil {
		w.run(ms / 10)
	}
	w.takeSnapshot()
	for _, n := range others {
		n.cutFromEtcd = w.now + 5*time.Second
	}
	w.run(4 * time.Second)
	third.cutFromEtcd = w.now + 12*time.Second
	w.restoreEtcd(time.Second)
	w.run(15 * time.Second)
	if record := w.records[m.id]; record.GetOwner() != third.member.Id || record.Parking.Rewinds != 0 || w.seen["held waking"] == 0 {
		t.Errorf("the record is %v, after %v", record, w.seen)
	}
}

func TestAStandbyThatLostToAParkingDoesNotRunItsOldLog(t *testing.T) {
	w, m, _ := parkingWorld(t)
	standby, from := w.node(m.Record.Standby), m.Record
	standby.cutFromEtcd = w.now + time.Minute
	standby.Disconnected(m.node.member.Id)
	live, _ := standby.Woken(parked(from.Match, standby.wallClock()), &storev1.StoredCheckpoint{})
	standby.Observe(m.id, Record{Match: live, Revision: from.Revision + 2})
	if len(standby.matches) > 0 || standby.keeps(m.id) {
		t.Error("it took an epoch that began from storage for its own takeover")
	}
}

func TestAMatchThatKeepsKillingItsLoneNodeIsPausedEverLonger(t *testing.T) {
	w := calmWorld(t, 1)
	w.parking = true
	w.fill(1)
	w.run(2 * time.Second)
	w.poisoned["match-1"] = inTick
	for end := w.now + 20*time.Minute; w.now < end; w.run(time.Second) {
		if len(w.living()) == 0 {
			w.addNode(1)
		}
	}
	if deaths := len(w.nodes) - 1; deaths < 4 || deaths > 7 {
		t.Errorf("it killed %d nodes in 20 minutes", deaths)
	}
	delete(w.poisoned, "match-1")
	w.run(40 * time.Minute)
	if record := w.records["match-1"]; record.Match == nil || record.Parking.Setbacks != 0 {
		t.Errorf("once it is mended, its record is %v", record)
	}
}
