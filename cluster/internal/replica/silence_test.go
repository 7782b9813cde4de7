package replica

import (
	"testing"
	"time"
)

// With its last stream gone, a silent node is idle, and an idle node may be silent for longer.
func TestASilentNodeIsNotChosenAgainOnceItHasNoDuties(t *testing.T) {
	w := calmWorld(t, 3)
	silent := w.nodes[0]
	ids := []string{w.start(silent), w.start(silent)}
	silent.crash(false)
	w.run(600 * ms)
	for _, id := range ids {
		record := w.records[id]
		owner := w.node(record.GetOwner())
		if owner == silent || record.GetStandby() == 0 || !owner.Doubts(silent.member.Id) {
			t.Errorf("the record is %v, and its owner doubts the silent node: %v", record, owner.Doubts(silent.member.Id))
		}
	}
}

func TestANodeThatSpeaksAgainIsNoLongerSuspected(t *testing.T) {
	w := calmWorld(t, 2)
	w.start(w.nodes[0])
	w.nodes[0].pause(time.Second)
	w.run(time.Second + 200*ms)
	if w.nodes[1].Suspects(w.nodes[0].member.Id) {
		t.Error("it still is")
	}
}

func TestATickThatComesEarlyDoesNotPutOffASuspicion(t *testing.T) {
	w := calmWorld(t, 2)
	w.start(w.nodes[0])
	standby, owner := w.nodes[1], w.nodes[0].member.Id
	standby.Receive(owner, nil)
	for tick := 1; tick <= 10; tick++ {
		standby.Tick(standby.wall.Add(TickEvery - ms/10))
		if standby.Suspects(owner) != (tick == 10) {
			t.Errorf("suspected at tick %d: %v", tick, standby.Suspects(owner))
		}
	}
}

// A dead node stays listed for its lease, and a newcomer never saw it die.
func TestANewcomerPrefersAStandbyThatHasSpoken(t *testing.T) {
	w := calmWorld(t, 6)
	living := w.nodes[0]
	for _, n := range w.nodes[1:] {
		n.crash(true)
	}
	newcomer := w.addNode(1)
	w.run(800 * ms)
	w.wantRecord(t, w.start(newcomer), 1, newcomer, living)
}
