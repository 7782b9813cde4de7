package actors

import (
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/rally/rally/game"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

func named(name string, def game.Definition) game.Definition {
	def.Name = name
	return def
}

func wantTicks(t *testing.T, m *hosted, expected, slack uint64) {
	t.Helper()
	if tick := m.status().Tick; tick+slack < expected || tick > expected+slack {
		t.Errorf("%s is at tick %d, want %d, give or take %d", m.id, tick, expected, slack)
	}
}

func TestASlowGameKeepsTimeForTenMinutes(t *testing.T) {
	withRig(t, func(r *rig) {
		r.host.settings.SeatClaim = time.Hour
		m := r.start("script", "ann")
		pass(10 * time.Minute)
		wantTicks(r.t, m, 36000, 1)
		_ = m.endAndRead()
	}, scripted(func(*script, game.Tick) { time.Sleep(8 * time.Millisecond) }))
}

func TestAPanicAndAHangTouchNoOtherMatch(t *testing.T) {
	var never chan struct{}
	withRig(t, func(r *rig) {
		never = make(chan struct{})
		defer close(never)
		// More games hang than there are workers.
		var hung, healthy []*hosted
		for range runtime.GOMAXPROCS(0) + 1 {
			hung, healthy = append(hung, r.start("hangs", "ann")), append(healthy, r.start("script", "ann"))
		}
		panicky, stranded := r.start("panics", "ann"), hung[0].join(0)
		pass(2 * time.Second)
		for _, m := range healthy {
			wantTicks(r.t, m, 120, 1)
		}
		want(r.t, "ticks skipped", r.host.metrics.TicksSkipped.Value(), 0)
		want(r.t, "the reason for a panic", panicky.ended().GetReason(), logv1.Reason_REASON_GAME_ERROR)
		want(r.t, "its detail", panicky.ended().GetDetail(), "the game panicked: boom")
		want(r.t, "panics", r.host.metrics.GamePanics.Value(), 3)
		want(r.t, "wanting a restart early", r.host.WantsRestart(), false)

		pass(3 * time.Second)
		for _, m := range hung {
			want(r.t, "the reason for a hang", m.status().Ending.GetReason(), logv1.Reason_REASON_GAME_ERROR)
			want(r.t, "the journal's reason", m.ended().GetReason(), logv1.Reason_REASON_GAME_ERROR)
		}
		want(r.t, "what the player heard", stranded.got().end.GetReason(), "game_error")
		want(r.t, "wanting a restart", r.host.WantsRestart(), true)
	},
		scripted(nil),
		named("panics", scripted(func(_ *script, t game.Tick) {
			if t.Number() >= 30 {
				panic("boom")
			}
		})),
		named("hangs", scripted(func(_ *script, t game.Tick) {
			if t.Number() == 30 {
				<-never
			}
		})))
}

func TestAMatchThatIsBehindIsWokenUntilItHasCaughtUp(t *testing.T) {
	withRig(t, func(r *rig) {
		m := r.start("script", "ann")
		pass(750 * time.Millisecond)
		wantTicks(r.t, m, 45, 1)
	}, scripted(func(_ *script, t game.Tick) {
		if t.Number() == 30 {
			time.Sleep(200 * time.Millisecond)
		}
	}))
}

func TestMatchesAreSpreadOverTheTickPeriod(t *testing.T) {
	var (
		mu      sync.Mutex
		stepped []time.Time
	)
	withRig(t, func(r *rig) {
		for range 8 {
			// The cluster may say Run more than once.
			r.start("script", "ann").Run()
		}
		pass(time.Second)
		mu.Lock()
		defer mu.Unlock()
		want(r.t, "matches at tick 30", len(stepped), 8)
		for i := 1; i < len(stepped); i++ {
			if gap := stepped[i].Sub(stepped[i-1]); (gap - time.Second/480).Abs() > time.Microsecond {
				r.t.Errorf("matches %d and %d step %v apart, want an eighth of a period", i-1, i, gap)
			}
		}
	}, scripted(func(_ *script, t game.Tick) {
		mu.Lock()
		defer mu.Unlock()
		if t.Number() == 30 {
			stepped = append(stepped, time.Now())
		}
	}))
}

func TestACrashedMatchActorCostsOneResume(t *testing.T) {
	withRig(t, func(r *rig) {
		m := r.start("script", "ann")
		ann := m.join(0)
		pass(100 * time.Millisecond)
		ann.command("one")
		pass(100 * time.Millisecond)
		m.tell(task(func(*matchActor) { panic("a bug in the runtime") }))
		pass(100 * time.Millisecond)
		want(r.t, "restarts", r.host.metrics.ActorRestarts.Values()["match"], 1)
		want(r.t, "the link is closed", ann.got().closed != nil, true)

		ann = m.resume(ann)
		pass(100 * time.Millisecond)
		ann.command("two")
		pass(600 * time.Millisecond)
		wantList(r.t, "events after the resume", ann.got().events(), "two")
		want(r.t, "resync", ann.got().welcome.GetResync(), false)
		wantTicks(r.t, m, 60, 1)
	}, scripted(nil))
}

func TestAMatchActorsSixthCrashInTenSecondsEndsItsMatch(t *testing.T) {
	for sixth, ends := range map[time.Duration]bool{10*time.Second - moment: true, 10*time.Second + moment: false} {
		withRig(t, func(r *rig) {
			m := r.start("script", "ann")
			crash := task(func(*matchActor) { panic("a bug in the runtime") })
			for range 5 {
				m.tell(crash)
			}
			pass(sixth)
			want(r.t, "ended by five", m.ended() != nil, false)
			m.tell(crash)
			pass(moment)
			want(r.t, "ended by the sixth", m.ended().GetReason() == logv1.Reason_REASON_GAME_ERROR, ends)
		}, scripted(nil))
	}
}

func TestAStepIsTakenForAHangSoonAfterThreeSeconds(t *testing.T) {
	for took, ends := range map[time.Duration]bool{3 * time.Second: false, 3300 * time.Millisecond: true} {
		withRig(t, func(r *rig) {
			m := r.start("script", "ann")
			pass(5 * time.Second)
			want(r.t, "ended by a step of "+took.String(), m.ended() != nil, ends)
			want(r.t, "wanting a restart after it returned", r.host.WantsRestart(), false)
		}, scripted(func(_ *script, t game.Tick) {
			// This step begins just after one of the watchdog's rounds, which is the worst case.
			if t.Number() == 32 {
				time.Sleep(took)
			}
		}))
	}
}

func TestSlowTicksAreTracedOnceASecond(t *testing.T) {
	withRig(t, func(r *rig) {
		spans := r.recordSpans()
		r.start("script", "ann")
		pass(3500 * time.Millisecond)
		slow := 0
		for _, span := range spans.Ended() {
			if span.Name() == "tick.slow" {
				slow++
			}
		}
		want(r.t, "spans", slow, 4)
	}, scripted(func(*script, game.Tick) { time.Sleep(20 * time.Millisecond) }))
}

func TestALongReplayIsNotTakenForAHang(t *testing.T) {
	withRig(t, func(r *rig) {
		r.host.settings.CheckpointEvery = 10 * time.Second
		m := r.start("script", "ann")
		pass(9 * time.Second)
		m = m.failOver()
		pass(time.Second)
		wantTicks(r.t, m, 600, 2)
		want(r.t, "wanting a restart", r.host.WantsRestart(), false)
	}, scripted(func(*script, game.Tick) { time.Sleep(8 * time.Millisecond) }))
}

func TestClaimsOnAHungMatchAreToldThatItIsOver(t *testing.T) {
	var never chan struct{}
	withRig(t, func(r *rig) {
		never = make(chan struct{})
		defer close(never)
		m := r.start("script", "ann", "bob")
		pass(time.Second)
		waiting := m.join(0)
		pass(r.host.settings.StepTimeout + time.Second)
		late := m.join(1)
		pass(moment)
		want(r.t, "a claim from before the end", waiting.got().closed.GetReason(), wirev1.CloseReason_CLOSE_REASON_MATCH_OVER)
		want(r.t, "a claim from after it", late.got().closed.GetReason(), wirev1.CloseReason_CLOSE_REASON_MATCH_OVER)
	}, scripted(func(_ *script, t game.Tick) {
		if t.Number() == 30 {
			<-never
		}
	}))
}
