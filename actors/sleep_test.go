package actors

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rally/rally/actors/internal/owner/ownertest"
	"github.com/rally/rally/game"
)

func TestACommandWakesTheActorOfASleepingMatch(t *testing.T) {
	sleeps := scripted(func(_ *ownertest.Script, t game.Tick) { t.SleepUntil(game.Forever) })
	sleeps.TickRate, sleeps.SeatClaim, sleeps.SeatHold, sleeps.ParkFor = 1, time.Hour, time.Hour, time.Hour
	withRig(t, func(r *rig) {
		m := r.start("script", "ann")
		pass(90 * time.Second)
		want(r.t, "resting before anyone has come", m.resting.Load(), true)
		want(r.t, "the live tick", m.status().Tick >= 89, true)
		ann := m.join(0)
		pass(10 * time.Millisecond)
		want(r.t, "resting with a player", m.resting.Load(), false)
		ann.command("move")
		pass(10 * time.Millisecond)
		want(r.t, "events", len(ann.got().events()), 1)
	}, sleeps)
}

func TestAFinalErrorIsNotTriedAgain(t *testing.T) {
	var attempts atomic.Int32
	_, _, err := callWithRetries(t.Context(), func(context.Context, game.Request) ([]byte, error) {
		attempts.Add(1)
		return nil, game.Permanent(errors.New("card declined"))
	}, game.Request{})
	if attempts.Load() != 1 || err == nil || err.Error() != "card declined" {
		t.Errorf("%d attempts gave %v", attempts.Load(), err)
	}
}
