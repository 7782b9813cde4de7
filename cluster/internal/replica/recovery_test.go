package replica

import (
	"strings"
	"testing"
	"time"

	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

func (w *world) parties(id string) (owner, standby *simNode) {
	return w.node(w.records[id].GetOwner()), w.node(w.records[id].GetStandby())
}

func (w *world) bystander(id string) *simNode {
	owner, standby := w.parties(id)
	for _, n := range w.nodes {
		if n != owner && n != standby {
			return n
		}
	}
	return nil
}

func (w *world) commits(id string, during time.Duration) bool {
	before := len(w.history[id])
	w.run(during)
	return len(w.history[id]) > before
}

func TestRestoreKeepsLiveMatchesAndDeletesEndedOnes(t *testing.T) {
	w := calmWorld(t, 3)
	ended := w.start(w.nodes[0])
	w.takeSnapshot()
	w.running(ended)[0].end()
	live := w.start(w.nodes[0])
	owner, standby := w.parties(live)
	w.restoreEtcd(time.Second)
	if !w.commits(live, 900*ms) || !w.commits(live, 300*ms) {
		t.Error("the match paused")
	}
	w.wantRecord(t, live, 1, owner, standby)
	w.run(2 * simLostAfter)
	if w.records[ended].Match != nil || len(w.results) > 0 {
		t.Errorf("the ended match has the record %v, and the results are %v", w.records[ended], w.results)
	}
}

func TestNodeThatSleptThroughAMatchsEndDoesNotBringItBack(t *testing.T) {
	w := calmWorld(t, 3)
	id := w.start(w.nodes[0])
	w.nodes[0].pause(4 * time.Second)
	w.nodes[0].cutFromEtcd = w.now + 4*time.Second
	w.run(2 * time.Second)
	successor, _ := w.parties(id)
	successor.matches[0].end()
	w.run(300 * ms)
	w.restoreEtcd(100 * ms)
	w.run(5 * time.Second)
	if len(w.running(id)) > 0 || w.records[id].Match != nil {
		t.Errorf("the match runs again, as %v", w.records[id])
	}
}

// loseTakeover has the standby take over, and the former owner alone reach an empty etcd.
func (w *world) loseTakeover(owner, standby *simNode) {
	owner.pause(time.Second)
	owner.cutFromEtcd = w.now + 2*time.Second
	w.run(900 * ms)
	standby.cutFromEtcd = w.now + 2*simLostAfter
	w.restoreEtcd(100 * ms)
	w.run(simLostAfter + 10*time.Second)
}

func TestFormerOwnerWaitsForTheStandbyThatTookOver(t *testing.T) {
	w := calmWorld(t, 2)
	owner, standby := w.nodes[0], w.nodes[1]
	id := w.start(owner)
	w.loseTakeover(owner, standby)
	w.wantRecord(t, id, 1, owner, standby)
	if owner.Held() != 1 || owner.matches[0].Mode != Suspended {
		t.Errorf("%d matches are held, and the former owner's is in mode %d", owner.Held(), owner.matches[0].Mode)
	}
	w.run(simLostAfter)
	w.wantRecord(t, id, 2, standby, owner)
}

func TestMatchWhoseNodeDiedWithEtcd(t *testing.T) {
	for _, victim := range []string{"owner", "standby"} {
		for _, refusing := range []bool{true, false} {
			w := calmWorld(t, 3)
			id := w.start(w.nodes[0])
			dead, survivor := w.parties(id)
			if victim == "standby" {
				dead, survivor = survivor, dead
			}
			w.restoreEtcd(time.Second)
			dead.crash(refusing)
			w.run(4 * time.Second)
			if goesOn := w.commits(id, time.Second); goesOn != refusing || goesOn && w.records[id].GetOwner() != survivor.member.Id {
				t.Errorf("the %s is known to be dead: %v; the match goes on: %v", victim, refusing, goesOn)
			}
			w.run(simLostAfter)
			if result := w.results[id]; (result.GetReason() == storev1.EndReason_END_REASON_LOST) == refusing {
				t.Errorf("the %s is known to be dead: %v; the result is %v", victim, refusing, result)
			}
		}
	}
}

func TestSilentBystanderHoldsUpNoHealthyMatch(t *testing.T) {
	w := calmWorld(t, 3)
	id := w.start(w.nodes[0])
	owner, standby := w.parties(id)
	w.bystander(id).crash(false)
	w.restoreEtcd(time.Second)
	w.run(2 * simLostAfter)
	owner.crash(true)
	w.run(300 * ms)
	w.wantRecord(t, id, 2, standby, nil)
}

func TestTakeoverThatOnlyABystanderSawIsHonoured(t *testing.T) {
	w := calmWorld(t, 3)
	id := w.start(w.nodes[0])
	owner, standby := w.parties(id)
	bystander := w.bystander(id)
	standby.deafToWrites, standby.watchArrives = true, w.now+time.Hour
	owner.crash(true)
	w.run(100 * ms)
	standby.deafToWrites, bystander.cutFromEtcd = false, w.now+4*time.Second
	w.restoreEtcd(100 * ms)
	w.run(5 * time.Second)
	w.wantRecord(t, id, 2, standby, bystander)
	if !w.commits(id, time.Second) {
		t.Error("the standby dropped the match that it had won")
	}
}

func TestSimulationFindsAMissingRollCall(t *testing.T) {
	w := newWorld(1)
	w.hasty = true
	owner, standby := w.addNode(1), w.addNode(1)
	w.run(time.Second)
	w.start(owner)
	w.loseTakeover(owner, standby)
	if w.violation == nil || !strings.Contains(w.violation.Error(), "two histories") {
		t.Errorf("without the roll call, the simulation finds %v", w.violation)
	}
}
