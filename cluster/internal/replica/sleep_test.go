package replica

import (
	"testing"
	"time"

	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

func ticksAt20(member *storev1.Member) { member.Games[0].TickRate = uint32(time.Second / TickEvery) }

// dozingWorld has one match, which has been asleep for long enough to leave both nodes dormant.
func dozingWorld(t *testing.T) (w *world, owner, standby *simNode) {
	w = calmWorld(t, 2, ticksAt20)
	w.fill(1)
	w.asleepUntil = time.Hour
	w.run(3*activityEvery + dormantAfter)
	if !w.nodes[0].Dormant() || !w.nodes[1].Dormant() {
		t.Fatal("the nodes are not dormant")
	}
	return w, w.nodes[0], w.nodes[1]
}

func TestASleepingMatchWeighsLittleUntilItTicksAgain(t *testing.T) {
	w, owner, standby := dozingWorld(t)
	asleep := standby.Census().Usage(owner.member.Id).Load
	w.asleepUntil = 0
	w.run(2 * activityEvery)
	if awake := standby.Census().Usage(owner.member.Id).Load; asleep != 1 || awake != 20 {
		t.Errorf("it weighs %d asleep, and %d awake", asleep, awake)
	}
}

func TestAMoveAfterALongSleepCommitsAtOnceAndMovesNothing(t *testing.T) {
	w, owner, _ := dozingWorld(t)
	for range 20 {
		m, ticks := owner.matches[0], len(w.history["match-1"])
		w.asleepUntil = 0
		m.step()
		w.asleepUntil = time.Hour
		w.run(10 * ms)
		if len(w.history[m.id]) <= ticks {
			t.Fatal("the move has not committed")
		}
		w.run(dormantAfter + 2*time.Second + w.upTo(time.Second))
	}
	if record := w.records["match-1"]; record.Epoch != 1 || record.Standby == 0 || w.seen["suspension"] > 0 {
		t.Errorf("the record is %v, after %v", record, w.seen)
	}
}

func TestADormantStandbyTakesOver(t *testing.T) {
	for loudly, within := range map[bool]time.Duration{true: 20 * ms, false: idleFactor*DefaultSettings().Silence + DormantTickEvery + 20*ms} {
		w, owner, standby := dozingWorld(t)
		owner.crash(loudly)
		w.run(within)
		if record := w.records["match-1"]; record.Owner != standby.member.Id {
			t.Errorf("%v after a crash (loud: %v), the record is %v", within, loudly, record)
		}
	}
}
