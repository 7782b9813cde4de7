package actors

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/rally/rally/game"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// hangsAfterAnEvent emits an event in tick 30, and does not return from tick 31.
func hangsAfterAnEvent(never *chan struct{}) game.Definition {
	return scripted(func(_ *script, t game.Tick) {
		switch t.Number() {
		case 30:
			_ = t.Emit(game.Everyone(), []byte("last"))
		case 31:
			<-*never
		}
	})
}

func TestAnEventThatCommitsDuringAHangComesBeforeTheEnd(t *testing.T) {
	var never chan struct{}
	withRig(t, func(r *rig) {
		never = make(chan struct{})
		defer close(never)
		m := r.start("script", "ann")
		ann := m.join(0)
		pass(200 * time.Millisecond)
		m.holdCommits(true)
		pass(r.host.settings.StepTimeout + time.Second)
		want(r.t, "the journal's reason", m.ended().GetReason(), logv1.Reason_REASON_GAME_ERROR)
		want(r.t, "messages before the result is stored", len(ann.got().messages), 0)
		want(r.t, "an end before the result is stored", ann.got().end != nil, false)

		m.holdCommits(false)
		pass(moment)
		got := ann.got()
		if len(got.messages) != 1 || string(got.messages[0].Payload) != "last" || got.end.GetLastMessage() != 1 {
			r.t.Errorf("the player got %v, and the end %v", got.messages, got.end)
		}
	}, hangsAfterAnEvent(&never))
}

func TestAHungMatchThatAnotherNodeTakesRedirectsItsClients(t *testing.T) {
	var never chan struct{}
	withRig(t, func(r *rig) {
		never = make(chan struct{})
		defer close(never)
		m := r.start("script", "ann")
		ann := m.join(0)
		pass(200 * time.Millisecond)
		m.holdCommits(true)
		pass(r.host.settings.StepTimeout + time.Second)
		m.Close(nil)
		pass(moment)
		if got := ann.got(); got.redirect == nil || got.end != nil || len(got.messages) > 0 {
			r.t.Errorf("the player got %+v", got)
		}
	}, hangsAfterAnEvent(&never))
}

func TestANewThatHangsPastItsCallIsCountedAndNotRunAgain(t *testing.T) {
	var release chan struct{}
	calls := 0
	hangs := scripted(nil)
	build := hangs.New
	hangs.New = func(setup game.Setup) (game.State, error) {
		if string(setup.Params) == `{"hang":true}` {
			calls++
			<-release
		}
		return build(setup)
	}
	withRig(t, func(r *rig) {
		release = make(chan struct{})
		open := func(params string) error {
			ctx, cancel := context.WithTimeout(r.t.Context(), time.Second)
			defer cancel()
			start := &logv1.Start{MatchId: "m", Game: "script", MaxSeats: 1, Params: []byte(params)}
			_, err := r.host.Open(ctx, Spec{Start: start, Epoch: 1, Journal: new(standby)})
			return err
		}
		want(r.t, "the call timed out", errors.Is(open(`{"hang":true}`), context.DeadlineExceeded), true)
		pass(r.host.settings.StepTimeout)
		want(r.t, "hung steps", r.host.metrics.HungSteps.Value(), 1)

		if err := open(`{"hang":true}`); !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), "script has hung") || calls != 1 {
			r.t.Errorf("a retry gave %v, after %d calls of New", err, calls)
		}
		want(r.t, "other params", open(`{}`), nil)

		close(release)
		pass(moment)
		want(r.t, "hung steps once it has returned", r.host.metrics.HungSteps.Value(), 0)
		want(r.t, "the same params then", open(`{"hang":true}`), nil)
	}, hangs)
}

func TestGoexitEndsOneMatchAndCostsNoWorker(t *testing.T) {
	exitsInNew := named("new", scripted(nil))
	exitsInNew.New = func(game.Setup) (game.State, error) {
		runtime.Goexit()
		return nil, nil
	}
	withRig(t, func(r *rig) {
		healthy := r.start("script", "ann")
		var exited []*hosted
		for range 3 * runtime.GOMAXPROCS(0) {
			exited = append(exited, r.start("step", "ann"))
		}
		ann := exited[0].join(0)
		pass(time.Second)
		for _, m := range exited {
			want(r.t, "the detail", m.ended().GetDetail(), "the game called runtime.Goexit")
		}
		want(r.t, "what the player heard", ann.got().end.GetReason(), "game_error")
		want(r.t, "faults", r.host.metrics.GamePanics.Value(), uint64(len(exited)))
		wantTicks(r.t, healthy, 60, 1)

		_, err := r.host.Open(r.t.Context(), Spec{Start: &logv1.Start{MatchId: "m", Game: "new", MaxSeats: 1}, Journal: new(standby)})
		if !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), "Goexit") {
			r.t.Errorf("a New that exits gave %v", err)
		}
	}, scripted(nil), exitsInNew, named("step", scripted(func(_ *script, t game.Tick) {
		if t.Number() == 30 {
			runtime.Goexit()
		}
	})))
}
