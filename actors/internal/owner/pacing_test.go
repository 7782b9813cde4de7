package owner_test

import (
	"testing"
	"time"

	"github.com/rally/rally/actors/internal/owner"
)

func TestNoTickRunsBeforeItIsDue(t *testing.T) {
	m := start(t)
	if ran, err := m.Tick(period - 1); ran || err != nil {
		t.Errorf("Tick gave %v, %v", ran, err)
	}
	want(t, "the deadline", m.Deadline(), period)
}

func TestNeitherLatenessNorRoundingMovesLaterTicks(t *testing.T) {
	for _, rate := range []int{1, 7, 60, 120} {
		m := start(t, func(m *match) { m.config.Game.TickRate = rate })
		m.join("ann")
		for range 100*rate - 1 {
			m.now = m.Deadline() + 5*time.Millisecond
			m.tick()
		}
		want(t, "the deadline after 100 s of ticks", m.Deadline(), period+100*time.Second)
	}
}

func TestAStallIsMadeUpForByAtMost250msOfTicks(t *testing.T) {
	for stall, skipped := range map[time.Duration]uint64{250 * time.Millisecond: 0, 270 * time.Millisecond: 1, time.Second: 45} {
		m := start(t)
		m.now = m.Deadline() + stall
		m.tick()
		want(t, "ticks run by one call", m.lastTick(), 1)
		m.pass(0)
		want(t, "ticks run back to back", m.lastTick(), 1+15)
		want(t, "ticks given up", m.config.Metrics.TicksSkipped.Value(), skipped)
	}
}

func TestSnapshotsAreSpreadEvenlyOverTheTicks(t *testing.T) {
	m := start(t, func(m *match) { m.config.Game.SnapshotRate = 24 })
	ann := m.join("ann")
	m.tickTo(10)
	var shown []uint64
	for _, update := range ann.updates {
		if update.View != nil {
			shown = append(shown, update.Tick)
		}
	}
	// The first view comes with the welcome, beside its tick's own update.
	want(t, "updates", len(ann.updates), 11)
	wantList(t, "those with a view", shown, 1, 3, 5, 8, 10)
}

func TestTheLastStepIsAlwaysShown(t *testing.T) {
	m := start(t, obedient, func(m *match) { m.config.Game.SnapshotRate = 1 })
	ann := m.join("ann")
	ann.command("win")
	m.tick()
	want(t, "a view", ann.lastUpdate().View != nil, true)
}

func (m *match) freeze() (uint64, []byte) {
	m.t.Helper()
	tick, checkpoint, err := m.Freeze()
	if err != nil {
		m.t.Fatal(err)
	}
	return tick, checkpoint
}

func TestAFrozenMatchKeepsItsClientsAndDoesNotJumpAheadAfterwards(t *testing.T) {
	m := start(t)
	ann := m.join("ann")
	m.freeze()
	want(t, "the deadline", m.Deadline(), owner.Never)
	ann.command("meanwhile")
	bob := m.app("bob").hello()
	m.pass(5 * time.Second)
	ann.wantHeard()

	m.run()
	m.pass(time.Second)
	want(t, "the last tick", m.lastTick(), 1+60)
	ann.wantHeard("ack 1", "meanwhile")
	bob.wantHeard("welcome", "meanwhile")
}

func TestAFreezeGivesTheLogAndTheHeirEveryTick(t *testing.T) {
	m := start(t)
	ann := m.join("ann")
	m.holdCommits()
	ann.command("last")
	m.tick()
	tick, checkpoint := m.freeze()
	want(t, "the tick", tick, 2)
	want(t, "the log's checkpoint", string(m.log.Last().Checkpoint), string(checkpoint))

	m.open(owner.Origin{Checkpoint: checkpoint})
	m.run()
	ann.resume()
	m.tick()
	ann.wantHeard("welcome", "last")
}

func TestAFrozenMatchStillReleasesWhatCommits(t *testing.T) {
	m := start(t)
	ann := m.join("ann")
	m.holdCommits()
	ann.command("hi")
	m.tick()
	m.freeze()
	m.commitAll()
	ann.wantHeard("ack 1", "hi")
}

func TestAMatchThatIsSuspendedOrHasNotRunSendsClientsElsewhere(t *testing.T) {
	m := start(t)
	ann, watcher := m.join("ann"), m.viewer(0).hello()
	m.Suspend(m.now)
	ann.wantHeard("redirected")
	watcher.wantHeard("welcome", "redirected")
	m.freeze()
	m.app("bob").hello().wantHeard("redirected")
	want(t, "the deadline", m.Deadline(), owner.Never)

	m.takeOver(m.lastTick())
	ann.resume().wantHeard("redirected")
	want(t, "the new owner's deadline", m.Deadline(), owner.Never)
}

func TestAPlayerWhoDoesNotReturnToASuspendedMatchIsSentNothingAndDropped(t *testing.T) {
	m := start(t)
	ann, bob := m.join("ann"), m.join("bob")
	m.Suspend(m.now)
	m.pass(time.Minute)
	m.run()
	ann.resume().command("back")
	m.pass(3 * time.Second)
	m.wantSeen("ann joined", "bob joined", "back")
	bob.wantHeard("redirected")
	m.tick()
	m.wantSeen("ann joined", "bob joined", "back", "bob dropped")
}
