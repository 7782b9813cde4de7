package actors

import (
	"testing"
	"time"

	"github.com/rally/rally/internal/auth/token"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

func TestASpectatorWhoIsTurnedAwayGivesUpItsPlace(t *testing.T) {
	withRig(t, func(r *rig) {
		r.host.settings.MaxSpectators = 1
		m := r.start("script", "ann")
		m.Suspend()
		m.hello(token.Claims{Spectator: true, Grant: 8})
		pass(moment)
		m.Run()
		pass(3 * time.Second)
		next := m.hello(token.Claims{Spectator: true, Grant: 9})
		pass(moment)
		want(r.t, "the next is let in", next.got().welcome != nil, true)
	}, scripted(nil))
}

func TestAMatchTakes256SpectatorsAndItsPlayersBesides(t *testing.T) {
	withRig(t, func(r *rig) {
		m := r.start("script", "ann")
		for i := range 256 {
			m.hello(token.Claims{Spectator: true, Grant: uint64(i + 1)})
		}
		extra, ann := m.hello(token.Claims{Spectator: true, Grant: 257}), m.join(0)
		pass(moment)
		want(r.t, "spectators", r.host.metrics.Spectators.Value(), 256)
		want(r.t, "the next one", extra.got().closed.GetReason(), wirev1.CloseReason_CLOSE_REASON_FULL)
		want(r.t, "the player is let in", ann.got().welcome != nil, true)
	}, scripted(nil))
}

func TestAMatchThatHasEndedStaysForItsMostDelayedSpectator(t *testing.T) {
	withRig(t, func(r *rig) {
		m := r.start("script", "ann")
		watcher := m.hello(token.Claims{Spectator: true, Grant: 9, SpectatorDelay: 15 * time.Second})
		pass(moment)
		m.endAndRead()
		pass(14 * time.Second)
		want(r.t, "the end shown early", watcher.got().end != nil, false)
		pass(2 * time.Second)
		want(r.t, "the end", watcher.got().end.GetReason(), "ended_by_api")
	}, scripted(nil))
}

func TestTheOwnerIsToldThatASpectatorsTokenHasExpired(t *testing.T) {
	withRig(t, func(r *rig) {
		m := r.start("script", "ann")
		stranger := m.resume(&player{claims: token.Claims{Spectator: true, Grant: 8, Expires: time.Now()}, session: 77})
		pass(moment)
		want(r.t, "the refusal", stranger.got().closed.GetReason(), wirev1.CloseReason_CLOSE_REASON_TOKEN_EXPIRED)
	}, scripted(nil))
}
