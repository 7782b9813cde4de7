package replica

import (
	"testing"
	"time"

	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

func TestAGentleDrainNamesTheHeirAndPlaysOnWhileClientsReachIt(t *testing.T) {
	w := calmWorld(t, 2)
	old, heir := w.nodes[0], w.nodes[1]
	id := w.start(old)
	old.drainGently(time.Minute)
	w.run(340 * ms)
	if m := w.running(id)[0]; m.node != old || m.Mode != Running || m.Heir != heir.member.Id {
		t.Fatalf("the match is on %s, in %+v", m.node.member.Name, m.State)
	}
	w.run(130 * ms)
	if record := w.records[id]; record.GetOwner() != heir.member.Id {
		t.Errorf("the record is %v", record)
	}
}

func TestAnHeirThatDiesIsNoLongerNamed(t *testing.T) {
	w := calmWorld(t, 2)
	id := w.start(w.nodes[0])
	w.nodes[0].drainGently(time.Minute)
	w.run(100 * ms)
	w.nodes[1].crash(true)
	w.run(100 * ms)
	if m := w.running(id)[0]; m.Mode != Running || m.Heir != 0 {
		t.Errorf("the match is in %+v", m.State)
	}
}

func TestASaveThatMayHaveKilledItsHeirIsNotOfferedAgainAtOnce(t *testing.T) {
	w := calmWorld(t, 3)
	old := w.nodes[0]
	id := w.start(old)
	old.drainGently(time.Minute)
	for w.running(id)[0].Mode != Frozen {
		w.run(ms / 10)
	}
	w.node(w.running(id)[0].Heir).crash(true)
	w.run(2900 * ms)
	if m := w.running(id)[0]; m.node != old || m.Mode != Running {
		t.Fatalf("the match is on %s, in %+v", m.node.member.Name, m.State)
	}
	w.run(time.Second)
	if w.records[id].GetOwner() == old.member.Id {
		t.Error("the match never moved")
	}
}

func TestAMatchDoesNotWaitForAnHeirThatTakesNoStandbyLinks(t *testing.T) {
	w := calmWorld(t, 2, func(m *storev1.Member) { m.Features = nil })
	id := w.start(w.nodes[0])
	w.nodes[0].drainGently(time.Minute)
	w.run(50 * ms)
	if record := w.records[id]; record.GetOwner() != w.nodes[1].member.Id {
		t.Errorf("the record is %v", record)
	}
}

func TestAGentleDrainSpacesItsWavesUntilItMustHurry(t *testing.T) {
	w := calmWorld(t, 2)
	for range 80 {
		w.nodes[0].create()
	}
	w.run(300 * ms)
	w.nodes[0].drainGently(time.Second)
	w.run(800 * ms)
	gently := len(w.nodes[1].matches)
	w.run(600 * ms)
	if all := len(w.nodes[1].matches); gently != 20 || all != 80 {
		t.Errorf("%d matches moved in 800 ms, and %d in 1.4 s", gently, all)
	}
}
