package actors

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/auth/token"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

const moment = 100 * time.Millisecond

func TestOnlySnapshotsLeaveBeforeACommit(t *testing.T) {
	withRig(t, func(r *rig) {
		m := r.start("script", "ann", "bob")
		ann := m.join(0)
		pass(moment)
		m.holdCommits(true)
		before := ann.got().snapshot
		ann.command("hi")
		bob := m.join(1)
		replied := make(chan error, 1)
		go func() {
			_, err := m.AddSeats(r.t.Context(), "k", nil, []*logv1.Grant{{PlayerId: "cy"}})
			replied <- err
		}()
		pass(moment)
		want(r.t, "snapshots go on", ann.got().snapshot > before, true)
		wantList(r.t, "events", ann.got().events())
		want(r.t, "acknowledged commands", ann.got().committed, 0)
		want(r.t, "a welcome", bob.got().welcome != nil, false)
		want(r.t, "API replies", len(replied), 0)

		// No tick is needed to let go.
		m.holdCommits(false)
		pass(0)
		wantList(r.t, "events", ann.got().events(), "hi")
		want(r.t, "acknowledged commands", ann.got().committed, 1)
		want(r.t, "a welcome", bob.got().welcome != nil, true)
		want(r.t, "the API's reply", <-replied, nil)
	}, scripted(nil))
}

func TestTheEndWaitsForItsCommitAndSurvivesAFailover(t *testing.T) {
	withRig(t, func(r *rig) {
		m := r.start("script", "ann")
		ann := m.join(0)
		pass(moment)
		m.holdCommits(true)
		ann.command("last")
		pass(moment)
		want(r.t, "the end is out", m.ended() != nil || m.status().Ending != nil || ann.got().end != nil, false)

		m = m.failOver()
		ann = m.resume(ann)
		pass(moment)
		want(r.t, "the result", string(m.ended().GetData()), `{"won":true}`)
		wantList(r.t, "events", ann.got().events(), "last")
		want(r.t, "the player's end", ann.got().end.GetReason(), "finished")
		pass(r.host.settings.Linger)
		want(r.t, "still hosted", r.host.registry.find(m.id) != nil, false)
	}, scripted(func(_ *script, t game.Tick) {
		if len(t.Commands()) > 0 {
			t.End([]byte(`{"won":true}`))
		}
	}))
}

func TestAPlayerWhoWasAwayDuringAFailoverMissesNothing(t *testing.T) {
	withRig(t, func(r *rig) {
		m := r.start("script", "ann", "bob")
		ann, bob := m.join(0), m.join(1)
		pass(moment)
		bob.sink.Closed()
		var sent []string
		for i := range 20 {
			pass(moment)
			sent = append(sent, fmt.Sprint(i))
			ann.command(sent[i])
		}
		pass(moment)
		m = m.failOver()
		bob = m.resume(bob)
		pass(moment)
		wantList(r.t, "bob's events", bob.got().events(), sent...)
		want(r.t, "resync", bob.got().welcome.GetResync(), false)
		want(r.t, "epoch", bob.got().welcome.GetEpoch(), 2)
		want(r.t, "divergences", r.host.metrics.Divergences.Value(), 0)
	}, scripted(nil))
}

func TestLoggedEventsStandWhenAReplayDiverges(t *testing.T) {
	runs := 0
	withRig(t, func(r *rig) {
		m := r.start("script", "ann")
		ann := m.join(0)
		pass(moment)
		ann.sink.Closed()
		pass(3 * moment)
		m = m.failOver()
		ann = m.resume(ann)
		pass(moment)
		wantList(r.t, "events", ann.got().events(), "run 1")
		want(r.t, "divergences", r.host.metrics.Divergences.Value(), 1)
	}, scripted(func(_ *script, t game.Tick) {
		if t.Number() == 15 {
			runs++
			_ = t.Emit(game.Everyone(), fmt.Append(nil, "run ", runs))
		}
	}))
}

func TestAPausedMatchDoesNotJumpAheadAfterwards(t *testing.T) {
	withRig(t, func(r *rig) {
		m := r.start("script", "ann")
		pass(time.Second)
		tick, checkpoint, err := m.Freeze(r.t.Context())
		want(r.t, "error", err, nil)
		pass(5 * time.Second)
		wantTicks(r.t, m, tick, 0)
		m.Run()
		pass(time.Second)
		wantTicks(r.t, m, tick+60, 1)

		checkpoint[len(checkpoint)/2] ^= 1
		if _, err := r.host.Open(r.t.Context(), Spec{Checkpoint: checkpoint}); !errors.Is(err, ErrRefused) {
			r.t.Errorf("a damaged checkpoint gave %v", err)
		}
	}, scripted(nil))
}

func TestAPlayerWhoDoesNotReturnToASuspendedMatchIsDropped(t *testing.T) {
	withRig(t, func(r *rig) {
		m := r.start("script", "ann", "bob")
		ann := m.join(0)
		m.join(1)
		pass(moment)
		m.Suspend()
		pass(time.Second)
		wantTicks(r.t, m, 6, 1)
		m.Run()
		m.resume(ann)
		pass(3*time.Second + moment)
		wantList(r.t, "the diary", m.endAndRead(), "ann joined", "bob joined", "bob dropped")
	}, scripted(nil))
}

func TestACallLeavesAfterItsCommitAndKeepsItsKeyAcrossRetriesAndOwners(t *testing.T) {
	var (
		mu   sync.Mutex
		keys []string
	)
	attempts := func() int {
		mu.Lock()
		defer mu.Unlock()
		return len(keys)
	}
	def := scripted(func(s *script, t game.Tick) {
		if t.Number() == 10 {
			_, _ = t.Call("shop", []byte("sword"))
		}
		for _, answer := range t.Answers() {
			s.Seen = append(s.Seen, string(answer.Payload)+answer.Failure)
		}
	})
	def.Services = map[string]game.Service{"shop": func(_ context.Context, request game.Request) ([]byte, error) {
		mu.Lock()
		defer mu.Unlock()
		if keys = append(keys, request.Key); len(keys) < 3 {
			return nil, errors.New("closed")
		}
		return append(request.Payload, " sold"...), nil
	}}
	withRig(t, func(r *rig) {
		m := r.start("script", "ann")
		m.holdCommits(true)
		pass(3 * moment)
		want(r.t, "attempts before the commit", attempts(), 0)
		m.holdCommits(false)
		pass(moment)
		want(r.t, "attempts after it", attempts(), 1)
		m = m.failOver()
		pass(time.Second)
		wantList(r.t, "answers", m.failOver().endAndRead(), "sword sold")
		wantList(r.t, "keys", keys, keys[0], keys[0], keys[0])
	}, def)
}

func TestNobodyIsRefusedForAnEndThatHasNotCommitted(t *testing.T) {
	withRig(t, func(r *rig) {
		m := r.start("script", "ann")
		m.holdCommits(true)
		pass(moment)
		watcher, replied := m.hello(token.Claims{Spectator: true, Grant: 9}), make(chan error, 1)
		go func() { replied <- m.RemoveSeat(r.t.Context(), "ann") }()
		pass(moment)
		want(r.t, "API replies", len(replied), 0)
		want(r.t, "the spectator is refused", watcher.got().closed != nil, false)

		m.holdCommits(false)
		pass(moment)
		want(r.t, "the API's reply", <-replied, ErrEnded)
		want(r.t, "the spectator's refusal", watcher.got().closed.GetReason(), wirev1.CloseReason_CLOSE_REASON_MATCH_OVER)
	}, scripted(func(_ *script, t game.Tick) { t.End(nil) }))
}
