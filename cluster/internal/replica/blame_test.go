package replica

import (
	"strings"
	"testing"
	"time"

	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// replaceDead starts a node for each that has died, as an orchestrator would, for a while.
func (w *world) replaceDead(nodes int, d time.Duration) {
	for end := w.now + d; w.now < end; {
		w.run(time.Second)
		for len(w.living()) < nodes {
			w.addNode(1)
		}
	}
}

func (w *world) wantOnlyEnded(t *testing.T, id, detail string, deaths int) {
	t.Helper()
	if result := w.results[id]; len(w.results) != 1 || !strings.Contains(result.GetDetail(), detail) {
		t.Errorf("the results are %v", w.results)
	}
	if dead := len(w.nodes) - len(w.living()); dead != deaths {
		t.Errorf("%d nodes died, want %d", dead, deaths)
	}
	w.checkProgress()
}

func crowdedWorld(t *testing.T, nodes int) (*world, *simMatch) {
	w := calmWorld(t, nodes)
	for i := range 8 * nodes {
		w.nodes[i%nodes].create()
	}
	return w, w.running(w.start(w.nodes[0]))[0]
}

func TestFaultThatLeavesNoReportEndsItsMatchAlone(t *testing.T) {
	for name, test := range map[string]struct {
		poison        poison
		nodes, deaths int
	}{
		"a command, on five nodes": {inCommand, 5, 3},
		"a tick, on five nodes":    {inTick, 5, 4},
		"a command, on three":      {inCommand, 3, 3},
		"a tick, on three":         {inTick, 3, 4},
	} {
		t.Run(name, func(t *testing.T) {
			w, m := crowdedWorld(t, test.nodes)
			w.poisoned[m.id] = test.poison
			w.replaceDead(test.nodes, 15*time.Second)
			w.wantOnlyEnded(t, m.id, "crash loop", test.deaths)
		})
	}
}

func TestSuspectDoesNotTakeTheLastNodeWithIt(t *testing.T) {
	w, m := crowdedWorld(t, 3)
	w.poisoned[m.id] = inCommand
	w.run(10 * time.Second)
	w.wantOnlyEnded(t, m.id, "crash loop", 2)
}

func TestLoadThatKillsItsNodeSparesTheMatchesThatCameWithIt(t *testing.T) {
	w, m := crowdedWorld(t, 3)
	w.poisoned[m.id] = inLoad
	w.nodes[0].crash(true)
	w.run(30 * time.Second)
	w.wantOnlyEnded(t, m.id, "reported", 2)
}

func TestMatchThatLeaksOnTwoNodesEnds(t *testing.T) {
	w, m := crowdedWorld(t, 4)
	for range 2 {
		leaker := w.running(m.id)[0]
		w.guilty[m.id] = true
		leaker.owner.SetLeaking(true)
		w.run(10 * time.Second)
		leaker.node.crash(true)
		w.run(time.Second)
	}
	w.wantOnlyEnded(t, m.id, "memory leak", 2)
}

func TestLeakThatStoppedIsForgotten(t *testing.T) {
	w := calmWorld(t, 5)
	id := w.start(w.nodes[0])
	for _, stops := range []bool{false, true, false} {
		m := w.running(id)[0]
		m.owner.SetLeaking(true)
		w.run(time.Second)
		m.owner.SetLeaking(!stops)
		w.run(time.Second)
		m.node.crash(true)
		w.run(time.Second)
	}
	w.checkProgress()
}

func TestKillsFromOutsideEndNothing(t *testing.T) {
	for _, gap := range []time.Duration{100 * ms, time.Second, 10 * time.Second} {
		w, m := crowdedWorld(t, 3)
		for range 10 {
			w.addNode(1)
			w.run(100 * ms)
			w.node(w.records[m.id].Owner).crash(true)
			w.run(gap)
		}
		if len(w.results) != 0 {
			t.Errorf("with kills %v apart, the results are %v", gap, w.results)
		}
		w.checkProgress()
	}
}

func TestResetsMoveNothing(t *testing.T) {
	w, m := crowdedWorld(t, 3)
	for range 20 {
		for i, n := range w.nodes {
			w.reset(n, w.nodes[(i+1)%3])
		}
		w.run(3 * time.Second)
	}
	if w.seen["failover"] != 0 || w.records[m.id].GetStandby() == 0 {
		t.Errorf("the record is %v, after %v", w.records[m.id], w.seen)
	}
}

func TestShortStallOfEveryPeerLeavesTheMatchProtected(t *testing.T) {
	for _, stall := range []time.Duration{800 * ms, 1800 * ms} {
		w := calmWorld(t, 3)
		id := w.start(w.nodes[0])
		w.nodes[1].pause(stall)
		w.nodes[2].pause(stall)
		w.run(stall - ms)
		w.nodes[0].crash(true)
		w.run(time.Second)
		if len(w.running(id)) != 1 || w.seen["suspension"] != 0 {
			t.Errorf("after a stall of %v the record is %v, after %v", stall, w.records[id], w.seen)
		}
	}
}

func TestStandbyThatStaysSilentIsDroppedAfterTwoSeconds(t *testing.T) {
	w := calmWorld(t, 2)
	id := w.start(w.nodes[0])
	w.nodes[1].crash(false)
	w.run(2200 * ms)
	w.wantRecord(t, id, 1, w.nodes[0], nil)
}

func TestOwnerThatLostOnlyEtcdIsNotReaped(t *testing.T) {
	for name, joinsLate := range map[string]bool{"by a node that knows it": false, "by a node that came later": true} {
		w := calmWorld(t, 1)
		id := w.start(w.nodes[0])
		if !joinsLate {
			w.addNode(2)
			w.run(time.Second)
		}
		w.nodes[0].cutFromEtcd = w.now + time.Minute
		w.run(10 * time.Second)
		if joinsLate {
			w.addNode(2)
		}
		w.run(time.Minute)
		if len(w.running(id)) != 1 {
			t.Errorf("%s: the result is %v", name, w.results[id])
		}
	}
}

func TestMatchWhoseNodesAreBothGoneIsUnreachableAndThenLost(t *testing.T) {
	w := calmWorld(t, 2)
	id := w.start(w.nodes[0])
	witness := w.addNode(2)
	w.run(time.Second)
	if witness.Unreachable(w.records[id].Match) {
		t.Error("a healthy match is unreachable")
	}
	w.nodes[0].crash(true)
	w.nodes[1].crash(true)
	w.run(20 * time.Second)
	if !witness.Unreachable(w.records[id].Match) || w.results[id] != nil {
		t.Errorf("the result is %v", w.results[id])
	}
	w.run(6 * time.Second)
	if w.results[id].GetReason() != storev1.EndReason_END_REASON_LOST {
		t.Errorf("the result is %v", w.results[id])
	}
}

func TestSuspicionFallsWhenTheFormerOwnerTurnsOutToLive(t *testing.T) {
	w, m := crowdedWorld(t, 2)
	former, heir := m.node, w.node(w.records[m.id].Standby)
	w.link(former, heir).stalledUntil = w.now + 200*ms
	w.run(20 * ms)
	heir.after(0, func() { heir.Disconnected(former.member.Id) })
	w.run(100 * ms)
	if record := w.records[m.id]; record.Owner != heir.member.Id || record.GetSuspicion().GetDeaths() != 1 {
		t.Fatalf("the record is %v", record)
	}
	w.run(time.Second)
	if suspicion := w.records[m.id].GetSuspicion(); suspicion.GetDeaths() != 0 {
		t.Errorf("the suspicion is %v", suspicion)
	}
}

func TestHeldBytesCountOwnLogsAndCopies(t *testing.T) {
	w := calmWorld(t, 3)
	record := w.records[w.start(w.nodes[0])]
	for _, n := range w.nodes {
		holds := n.member.Id == record.Owner || n.member.Id == record.Standby
		if bytes := n.HeldBytes(); holds != (bytes > 0) {
			t.Errorf("a node holds %d bytes, and the record is %v", bytes, record)
		}
	}
}

func TestOnlyAMatchThatWasStuckWaitsForItsSilentOwnersReport(t *testing.T) {
	w := calmWorld(t, 3)
	owner := w.nodes[0]
	stuck, recovered := w.start(owner), w.start(owner)
	w.running(recovered)[0].owner.Ledger().Stuck()
	w.run(200 * ms)
	w.running(stuck)[0].owner.Ledger().Stuck()
	owner.crash(false)
	w.run(time.Second)
	if w.records[stuck].GetEpoch() != 1 || w.records[recovered].GetEpoch() != 2 {
		t.Errorf("the stuck match is %v, and the other %v", w.records[stuck], w.records[recovered])
	}
	w.run(reportWait)
	if w.records[stuck].GetEpoch() != 2 {
		t.Errorf("with no report, the stuck match is still %v", w.records[stuck])
	}
}
