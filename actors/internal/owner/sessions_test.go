package owner_test

import (
	"slices"
	"testing"
	"time"

	"github.com/rally/rally/actors/internal/owner"
	"github.com/rally/rally/actors/internal/owner/ownertest"
	"github.com/rally/rally/game"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

func TestAPlayerGetsASnapshotFromTheTickThatLetsItIn(t *testing.T) {
	m := start(t)
	m.tick()
	want(t, "a snapshot", m.join("ann").lastUpdate().View != nil, true)
}

func TestAResumeBringsOneSnapshotAtOnceHoweverRareTheyAre(t *testing.T) {
	for name, waits := range map[string]int{"at once": -1, "after its tick": 0, "three ticks later": 3} {
		t.Run("committed "+name, func(t *testing.T) {
			m := start(t, func(m *match) { m.config.Game.SnapshotRate = 1 })
			ann, bob := m.join("ann"), m.join("bob")
			m.failOver()
			bob.resume()
			m.tick()
			ann.updates, bob.updates, m.log.Held = nil, nil, waits >= 0
			ann.resume()
			m.ticks(1 + max(waits, 0))
			m.commitAll()
			m.ticks(2)
			views := func(c *client) int {
				return len(slices.DeleteFunc(c.updates, func(u owner.Update) bool { return u.View == nil }))
			}
			want(t, "its snapshots", views(ann), 1)
			want(t, "another player's", views(bob), 0)
		})
	}
}

func TestARestartedAppReplacesItsOldSession(t *testing.T) {
	m := start(t)
	old := m.join("ann")
	old.command("one")
	m.tick()
	restarted := m.app("ann").hello()
	m.tick()
	old.wantHeard("ack 1", "one", "closed: replaced")
	restarted.wantHeard("welcome", "resync")

	old.resume().command("stale")
	old.leave()
	restarted.command("two")
	m.tick()
	old.wantHeard("closed: replaced")
	restarted.wantHeard("ack 2", "two")
	m.wantSeen("ann joined", "one", "two")
}

func TestAResumeBringsOnlyWhatTheClientLacks(t *testing.T) {
	m := start(t)
	ann := m.join("ann")
	ann.command("had")
	m.tick()
	ann.deaf = true
	ann.command("lacked")
	m.tick()
	ann.heard, ann.deaf = nil, false
	ann.resume()
	m.tick()
	ann.wantHeard("welcome", "lacked")
	m.wantSeen("ann joined", "had", "lacked")
}

func TestWhatAPlayerSentBeforeQuittingRunsFirst(t *testing.T) {
	m := start(t)
	ann := m.join("ann")
	ann.command("bye")
	ann.leave()
	m.ticks(2)
	m.wantSeen("ann joined", "bye", "ann left")
}

func TestALinkThatDiesInTheTickOfItsClaimIsNotWelcomedAndItsSeatExpires(t *testing.T) {
	m := start(t, seatsFor("ann"))
	ann := m.app("ann").hello()
	ann.drop()
	m.pass(31 * time.Second)
	ann.wantHeard("closed: seat_gone")
	want(t, "the reason", m.ending.GetReason(), logv1.Reason_REASON_ABANDONED)
}

func TestAClientThatStopsReadingHoldsNobodyUpAndIsToldOfTheGap(t *testing.T) {
	for name, backlog := range map[string]struct{ events, size int }{
		"16,384 events": {16384, 0},
		// The limit in bytes may be passed by one message.
		"2 MiB": {2<<20/1024 + 1, 1024},
	} {
		t.Run(name, func(t *testing.T) {
			source := new(emitter)
			m := start(t, source.option)
			ann, bob := m.join("ann"), m.join("bob")
			bob.deaf = true
			source.emit(m, backlog.events, backlog.size)
			bob.wantHeard()

			m.holdCommits()
			source.emit(m, 1, 1)
			bob.wantHeard()
			m.commitAll()
			bob.wantHeard("closed: unspecified")
			m.wantDrops("outbox_overflow", 1)
			want(t, "ann's events", len(ann.messages), backlog.events+1)

			m.tick()
			m.wantSeen("ann joined", "bob joined", "bob dropped")
			bob.deaf = false
			bob.resume()
			m.tick()
			m.commitAll()
			bob.wantHeard("welcome", "resync", "x")
		})
	}
}

// emitter is a game that sends everyone what a test asks for, as fast as a tick allows.
type emitter struct{ events, size int }

func (e *emitter) option(m *match) {
	m.hook = func(_ *ownertest.Script, t game.Tick) {
		for e.events > 0 && t.Emit(game.Everyone(), slices.Repeat([]byte("x"), e.size)) == nil {
			e.events--
		}
	}
}

func (e *emitter) emit(m *match, events, size int) {
	for e.events, e.size = events, size; e.events > 0; {
		m.tick()
	}
}
