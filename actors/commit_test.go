package actors

import (
	"errors"
	"testing"
	"time"

	"github.com/rally/rally/game"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

const moment = 100 * time.Millisecond

func TestACommitWakesTheMatchForWhatWaitedOnIt(t *testing.T) {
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

func TestAMatchThatIsTakenOverAtItsEndStaysTenSecondsForItsClients(t *testing.T) {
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
		pass(10*time.Second - 2*moment)
		want(r.t, "hosted within ten seconds", r.host.registry.find(m.id) != nil, true)
		pass(2 * moment)
		want(r.t, "hosted after them", r.host.registry.find(m.id) != nil, false)
	}, scripted(func(_ *script, t game.Tick) {
		if len(t.Commands()) > 0 {
			t.End([]byte(`{"won":true}`))
		}
	}))
}

func TestAFrozenMatchTicksAgainWhenItIsRun(t *testing.T) {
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
