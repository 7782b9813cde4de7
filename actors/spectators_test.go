package actors

import (
	"testing"
	"time"

	"github.com/rally/rally/internal/auth/token"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

func TestASpectatorIsToldOfAGapUntilItHasHeard(t *testing.T) {
	withRig(t, func(r *rig) {
		m := r.start("script", "ann")
		watcher := m.hello(token.Claims{Spectator: true, Grant: 9})
		pass(moment)
		m = m.failOver()
		// The answer on this link never reaches the app, which resumes from where it was.
		m.resume(watcher)
		pass(moment)
		watcher = m.resume(watcher)
		pass(moment)
		want(r.t, "resync on the second try", watcher.got().welcome.GetResync(), true)

		watcher = m.resume(watcher)
		ann := m.join(0)
		pass(moment)
		ann.command("goal")
		pass(moment)
		want(r.t, "resync once it has heard", watcher.got().welcome.GetResync(), false)
		wantList(r.t, "events", watcher.got().events(), "goal")
	}, scripted(nil))
}

func TestASpectatorWhoIsTurnedAwayGivesUpItsPlace(t *testing.T) {
	withRig(t, func(r *rig) {
		r.host.settings.MaxSpectators = 1
		m := r.start("script", "ann")
		m.Suspend()
		m.hello(token.Claims{Spectator: true, Grant: 8})
		pass(moment)
		m.Run()
		pass(channelLinger + time.Second)
		next := m.hello(token.Claims{Spectator: true, Grant: 9})
		pass(moment)
		want(r.t, "the next is let in", next.got().welcome != nil, true)
	}, scripted(nil))
}

func TestAnExpiredTokenLetsASpectatorGoOnButNotBegin(t *testing.T) {
	const expired = wirev1.CloseReason_CLOSE_REASON_TOKEN_EXPIRED
	withRig(t, func(r *rig) {
		r.host.settings.SeatClaim = time.Hour
		m, expires := r.start("script", "ann"), time.Now().Add(time.Second)
		watcher := m.hello(token.Claims{Spectator: true, Grant: 9, Expires: expires})
		stranger := &player{claims: token.Claims{Spectator: true, Grant: 8, Expires: expires}, session: 77}
		pass(2 * time.Second)
		watcher, stranger = m.resume(watcher), m.resume(stranger)
		pass(moment)
		want(r.t, "a running session resumes", watcher.got().welcome != nil, true)
		want(r.t, "a session that never began", stranger.got().closed.GetReason(), expired)

		m = m.failOver()
		watcher = m.resume(watcher)
		pass(r.host.settings.SeatHold + time.Second)
		want(r.t, "it resumes on a new owner", watcher.got().welcome != nil, true)
		stranger = m.resume(stranger)
		pass(moment)
		want(r.t, "a session that comes long after the takeover", stranger.got().closed.GetReason(), expired)
	}, scripted(nil))
}
