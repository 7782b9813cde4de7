package owner_test

import (
	"testing"
	"time"

	"github.com/rally/rally/game"
)

func TestASpectatorSeesOnlyWhatIsPublicAndHasCommitted(t *testing.T) {
	m := start(t, onCommand("goal", func(t game.Tick) { _ = t.Emit(game.Seats(0), []byte("secret")) }))
	ann, watcher := m.join("ann"), m.viewer(0).hello()
	m.tick()
	watcher.wantHeard("welcome", "round 1")
	m.holdCommits()
	ann.command("goal")
	m.ticks(5)
	watcher.wantHeard()
	want(t, "the last tick shown", watcher.lastUpdate().Tick, 2)
	m.commit(4)
	m.tick()
	watcher.wantHeard("goal")
	want(t, "the last tick shown", watcher.lastUpdate().Tick, 4)
}

func TestADelayedSpectatorSeesEverythingThatMuchLater(t *testing.T) {
	m := start(t)
	ann, watcher := m.join("ann"), m.viewer(2*time.Second).hello()
	ann.command("goal")
	m.tickTo(2 + 119)
	watcher.wantHeard("welcome")
	want(t, "updates that keep the link alive", len(watcher.updates), 120)
	for _, update := range watcher.updates {
		want(t, "a view shown early", update.View != nil, false)
	}
	m.tick()
	watcher.wantHeard("round 1", "goal")
	want(t, "the view", watcher.lastUpdate().View.Tick, 2)

	m.end()
	m.tick()
	want(t, "the delay that the match must stay for", m.endDelay, 2*time.Second)
	m.ticks(119)
	watcher.wantHeard()
	m.tick()
	watcher.wantHeard("end: ended_by_api")
	watcher.resume().wantHeard("welcome", "end: ended_by_api")
}

func TestASpectatorsCommandIsAcknowledgedAndGoesNoFurther(t *testing.T) {
	m := start(t)
	watcher := m.viewer(0).hello()
	watcher.command("heckle")
	watcher.wantHeard("welcome", "ack 1")
	m.tick()
	m.wantSeen()
	want(t, "its next command after a resume", watcher.resume().welcome.NextCommand, 2)
}

func TestASpectatorWhoIsAwayForUpToThirtySecondsMissesNothing(t *testing.T) {
	m := start(t)
	ann, back, gone := m.join("ann"), m.viewer(0).hello(), m.viewer(0).hello()
	back.drop()
	gone.drop()
	ann.command("goal")
	m.ticks(1800)
	back.resume().wantHeard("welcome", "welcome", "goal")
	wantList(t, "channels retired", m.channels.retired)
	m.tick()
	wantList(t, "channels retired a tick later", m.channels.retired, gone.holder)
	gone.resume().wantHeard("welcome", "welcome", "resync")
}

func TestASpectatorWhoLeavesOrIsTurnedAwayGivesUpItsPlace(t *testing.T) {
	m := start(t)
	left := m.viewer(0).hello()
	left.leave()
	m.tick()
	m.Suspend(m.now)
	refused := m.viewer(0).hello()
	wantList(t, "channels retired", m.channels.retired, left.holder, refused.holder)
}

func TestASecondAppWithASpectatorsTokenReplacesTheFirst(t *testing.T) {
	m := start(t)
	first := m.viewer(0).hello()
	second := m.appOf(first.holder).hello()
	first.resume().leave()
	first.wantHeard("welcome", "closed: replaced", "closed: replaced")
	m.tick()
	second.wantHeard("welcome", "round 1")
}

func TestASpectatorIsToldOfAFailoversGapUntilItHasHeard(t *testing.T) {
	m := start(t)
	watcher := m.viewer(0).hello()
	m.failOver()
	// This answer never reaches the app, which resumes from where it was.
	watcher.resume()
	watcher.heard, watcher.position = nil, 0
	watcher.resume().wantHeard("welcome", "resync")
	watcher.resume().wantHeard("welcome")
	m.join("ann").command("goal")
	m.tick()
	watcher.wantHeard("round 1", "goal")
}

func TestASpectatorThatStopsReadingIsToldOfTheGap(t *testing.T) {
	source := new(emitter)
	m := start(t, source.option)
	reading, stuck := m.viewer(0).hello(), m.viewer(0).hello()
	stuck.deaf = true
	source.emit(m, 16384, 0)
	stuck.wantHeard("welcome", "round 1")
	source.emit(m, 1, 1)
	stuck.deaf = false
	stuck.resume().wantHeard("closed: unspecified", "welcome", "resync", "x")
	want(t, "the other's events", len(reading.messages), 16385)
}

func TestAnExpiredTokenLetsASpectatorGoOnButNotBegin(t *testing.T) {
	m := start(t)
	m.join("ann")
	stranger := func() *client {
		c := m.viewer(0)
		c.expired = true
		return c.resume()
	}
	watcher := m.viewer(0).hello()
	watcher.expired = true
	watcher.resume().wantHeard("welcome", "welcome")
	stranger().wantHeard("closed: token_expired")

	// For one seat hold, a new owner cannot tell a stranger from one of the last owner's spectators.
	m.failOver()
	m.ticks(1799)
	watcher.resume().wantHeard("welcome", "resync")
	m.tick()
	stranger().wantHeard("closed: token_expired")
}
