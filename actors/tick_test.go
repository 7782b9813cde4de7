package actors

import (
	"context"
	"runtime"
	"slices"
	"strings"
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

func TestAStallIsMadeUpForOnlyWithinItsBound(t *testing.T) {
	withRig(t, func(r *rig) {
		m := r.start("script", "ann")
		pass(1500 * time.Millisecond)
		wantTicks(r.t, m, 90, 1)
		pass(3500 * time.Millisecond)
		wantTicks(r.t, m, 300-45, 2)
	}, scripted(func(_ *script, t game.Tick) {
		time.Sleep(map[uint64]time.Duration{30: 200 * time.Millisecond, 120: time.Second}[t.Number()])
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

func TestACommandThatPanicsIsRolledBackAndItsSenderTold(t *testing.T) {
	withRig(t, func(r *rig) {
		m := r.start("script", "ann")
		ann := m.join(0)
		for _, command := range []string{"before", "poison", "after"} {
			pass(100 * time.Millisecond)
			ann.command(command)
		}
		pass(100 * time.Millisecond)
		wantList(r.t, "events", ann.got().events(), "before", "after")
		want(r.t, "committed commands", ann.got().committed, 3)
		notice := new(wirev1.Rejected)
		if err := notice.UnmarshalVT(ann.got().messages[1].Payload); err != nil || len(notice.Commands) != 1 || notice.Commands[0] != 2 {
			r.t.Errorf("the notice is %v (%v), want one for command 2", notice, err)
		}
		wantList(r.t, "the diary after a failover", m.failOver().endAndRead(), "ann joined", "before", "after")
	}, scripted(func(s *script, _ game.Tick) {
		if len(s.Seen) > 0 && s.Seen[len(s.Seen)-1] == "poison" {
			panic("poisoned")
		}
	}))
}

func TestAnOversizedSaveEndsTheMatchAndNamesTheLimit(t *testing.T) {
	withRig(t, func(r *rig) {
		m := r.start("script", "ann")
		pass(2 * time.Second)
		if detail := m.ended().GetDetail(); !strings.Contains(detail, "over the limit of 4194304") {
			r.t.Errorf("the match ended with %q", detail)
		}
	}, scripted(func(s *script, t game.Tick) {
		if t.Number() == 59 {
			s.Seen = []string{strings.Repeat("x", game.MaxSave)}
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

func TestAMatchActorThatKeepsCrashingEndsItsMatch(t *testing.T) {
	withRig(t, func(r *rig) {
		m := r.start("script", "ann")
		for range maxRestarts + 1 {
			m.tell(task(func(*matchActor) { panic("a bug in the runtime") }))
		}
		pass(time.Second)
		want(r.t, "reason", m.ended().GetReason(), logv1.Reason_REASON_GAME_ERROR)
	}, scripted(nil))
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

func TestACrashedMatchActorDoesNotSendLockstepClientsAnAnswerTwice(t *testing.T) {
	answered := func() {}
	def := scripted(func(_ *script, t game.Tick) {
		if t.Number() == 10 {
			_, _ = t.Call("shop", nil)
		}
		if len(t.Answers()) > 0 {
			answered()
		}
	})
	def.Lockstep = true
	def.Services = map[string]game.Service{"shop": func(context.Context, game.Request) ([]byte, error) { return nil, nil }}
	withRig(t, func(r *rig) {
		var m *hosted
		answered = sync.OnceFunc(func() { m.tell(task(func(*matchActor) { panic("a bug in the runtime") })) })
		m = r.start("script", "ann")
		m.status()
		before := m.join(0)
		pass(time.Second)
		after := m.resume(before)
		pass(time.Second)
		answers := 0
		for _, message := range slices.Concat(before.got().messages, after.got().messages) {
			if frame := new(wirev1.Frame); message.Kind == wirev1.MessageKind_MESSAGE_KIND_FRAME && frame.UnmarshalVT(message.Payload) == nil {
				answers += len(frame.Answers)
			}
		}
		want(r.t, "restarts", r.host.metrics.ActorRestarts.Values()["match"], 1)
		want(r.t, "answers in frames", answers, 1)
	}, def)
}
