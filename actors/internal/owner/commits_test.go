package owner_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/rally/rally/actors/internal/owner"
	"github.com/rally/rally/actors/internal/owner/ownertest"
	"github.com/rally/rally/game"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// obedient is a game that does what its commands say.
var obedient = onStep(func(_ *ownertest.Script, t game.Tick) {
	for _, command := range t.Commands() {
		switch string(command.Payload) {
		case "buy":
			_, _ = t.Call("shop", []byte("sword"))
		case "reset":
			t.NextRound()
		case "win":
			t.End([]byte(`{"won":true}`))
		case "cheat":
			_ = t.Emit(game.Seats(command.Seat), []byte("banned"))
			t.Remove(command.Seat)
		case "poison":
			panic("poisoned")
		}
	}
})

func hears(c *client, line string) func() bool { return func() bool { return c.hasHeard(line) } }
func arrives(r *reply) func() bool             { return func() bool { return r.given } }

func afterCommand(command, line string) func(*match, *client) func() bool {
	return func(_ *match, ann *client) func() bool {
		ann.command(command)
		return hears(ann, line)
	}
}

// Each case gives the next tick a cause, and returns a check for its effect.
func TestWhatDependsOnATickLeavesWhenThatTickCommitsAndNoSooner(t *testing.T) {
	for name, cause := range map[string]func(m *match, ann *client) (effect func() bool){
		"an event":           afterCommand("hi", "hi"),
		"a command's ack":    afterCommand("hi", "ack 1"),
		"a rejection":        afterCommand("poison", "rejected [1]"),
		"a new round":        afterCommand("reset", "round 2"),
		"the game's removal": afterCommand("cheat", "closed: seat_gone"),
		"the player's end":   afterCommand("win", "end: finished"),
		"a welcome":          func(m *match, _ *client) func() bool { return hears(m.app("bob").hello(), "welcome") },
		"a resume":           func(_ *match, ann *client) func() bool { return hears(ann.resume(), "welcome") },
		"a stale resume":     func(m *match, _ *client) func() bool { return hears(m.app("ann").resume(), "closed: replaced") },
		"a void token": func(m *match, _ *client) func() bool {
			return hears(m.appOf(owner.Holder{Seat: 1, Grant: 9}).hello(), "closed: seat_gone")
		},
		"a replacement": func(m *match, ann *client) func() bool {
			m.app("ann").hello()
			return hears(ann, "closed: replaced")
		},
		"AddSeats' reply":    func(m *match, _ *client) func() bool { return arrives(m.addSeats("k", "cy")) },
		"AddSeats' refusal":  func(m *match, _ *client) func() bool { return arrives(m.addSeats("k", "bob")) },
		"RemoveSeat's reply": func(m *match, _ *client) func() bool { return arrives(m.removeSeat("bob")) },
		"End's reply":        func(m *match, _ *client) func() bool { return arrives(m.end()) },
		"a call": func(m *match, ann *client) func() bool {
			ann.command("buy")
			return func() bool { return len(m.calls) > 0 }
		},
		"the result": func(m *match, ann *client) func() bool {
			ann.command("win")
			return func() bool { return m.ending != nil }
		},
		"the end in the status": func(m *match, ann *client) func() bool {
			ann.command("win")
			return func() bool { return m.Status().Ending != nil }
		},
		"word of a changed seat": func(m *match, ann *client) func() bool {
			before := m.log.SeatChanges
			ann.drop()
			return func() bool { return m.log.SeatChanges > before }
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := start(t, obedient)
			ann := m.join("ann")
			m.holdCommits()
			m.tick()
			effect := cause(m, ann)
			m.tick()
			caused := m.log.Last()
			want(t, "the entry is urgent", caused.Urgent, true)
			want(t, "the tick awaited", m.Awaited(), caused.Index)

			m.log.Commit(caused.Index - 1)
			m.pass(time.Second)
			m.Release()
			want(t, "out before the commit", effect(), false)
			m.commit(caused.Index)
			want(t, "out after it, with no further tick", effect(), true)
		})
	}
}

func TestAFrameWaitsForItsCommit(t *testing.T) {
	m := start(t, inLockstep)
	ann := m.join("ann")
	m.holdCommits()
	m.ticks(3)
	ann.wantHeard()
	m.commit(m.lastTick() - 1)
	ann.wantHeard("frame", "frame")
}

func TestSnapshotsDoNotWaitAndNobodyAwaitsAQuietTick(t *testing.T) {
	m := start(t)
	ann := m.join("ann")
	m.holdCommits()
	m.tickTo(10)
	want(t, "the last snapshot", ann.lastUpdate().View.Tick, 10)
	want(t, "the entry is urgent", m.log.Last().Urgent, false)
	want(t, "the tick awaited", m.Awaited(), 0)
}

func TestACommitReleasesItsTicksInOrderAndNoLaterOnes(t *testing.T) {
	m := start(t)
	ann := m.join("ann")
	m.holdCommits()
	for _, text := range []string{"a", "b", "c"} {
		ann.command(text)
		m.tick()
	}
	m.commit(m.lastTick() - 1)
	ann.wantHeard("ack 1", "a", "ack 2", "b")
	want(t, "the tick awaited", m.Awaited(), m.lastTick())
}

func TestAnEventRidesWithTheUpdateOnlyIfOneFollows(t *testing.T) {
	m := start(t)
	ann := m.join("ann")
	ann.command("now")
	m.tick()
	want(t, "committed within a tick", ann.rideWith, m.lastTick())
	m.holdCommits()
	ann.command("later")
	m.tick()
	m.commitAll()
	want(t, "committed between ticks", ann.rideWith, 0)
}

func TestAMatchStopsTickingTenSecondsPastItsLastCommit(t *testing.T) {
	m := start(t)
	m.tickTo(100)
	m.holdCommits()
	m.pass(20 * time.Second)
	want(t, "the last tick", m.lastTick(), 100+600+1)
	m.log.Held = false
	m.commitAll()
	m.pass(time.Second)
	want(t, "a second after the commit, the last tick", m.lastTick(), 701+60)
}

func TestAFailoverTakesBackOnlyWhatNobodyWasTold(t *testing.T) {
	m := start(t)
	ann := m.join("ann")
	ann.command("kept")
	m.tick()
	m.holdCommits()
	ann.command("taken back")
	m.tick()
	m.failOver()
	m.wantSeen("ann joined", "kept")

	ann.resume()
	m.tick()
	want(t, "the epoch", ann.welcome.Epoch, 2)
	ann.command("sent again")
	m.tick()
	ann.wantHeard("ack 1", "kept", "welcome", "ack 2", "sent again")
}

func TestAPlayerWhoWasAwayDuringAFailoverMissesNothing(t *testing.T) {
	m := start(t)
	ann, bob := m.join("ann"), m.join("bob")
	bob.drop()
	expected := []string{"welcome"}
	// Some end up in a checkpoint, and some in the entries after it.
	for i := range 15 {
		expected = append(expected, fmt.Sprint(i))
		ann.command(fmt.Sprint(i))
		m.ticks(6)
	}
	m.failOver()
	bob.resume()
	m.tick()
	bob.wantHeard(expected...)
	want(t, "divergences", m.config.Metrics.Divergences.Value(), 0)
}

func TestLoggedEventsStandWhenAReplayDiverges(t *testing.T) {
	runs := 0
	m := start(t, onStep(func(_ *ownertest.Script, t game.Tick) {
		if t.Number() == 5 {
			runs++
			_ = t.Emit(game.Everyone(), fmt.Append(nil, "run ", runs))
		}
	}))
	ann := m.join("ann")
	ann.drop()
	m.tickTo(10)
	m.failOver()
	ann.resume()
	m.tick()
	ann.wantHeard("welcome", "run 1")
	want(t, "divergences", m.config.Metrics.Divergences.Value(), 1)
}

func TestAnEndThatOnlyTheStandbyHadIsAnnouncedByTheNextOwner(t *testing.T) {
	m := start(t, obedient)
	ann := m.join("ann")
	m.holdCommits()
	ann.command("win")
	m.tick()
	m.takeOver(m.lastTick())
	want(t, "announced before the takeover is won", m.ending != nil, false)
	m.run()
	want(t, "the result", string(m.ending.GetData()), `{"won":true}`)
	ann.resume().wantHeard("welcome", "win", "end: finished")
	m.app("bob").hello().wantHeard("closed: match_over")
}

func TestNobodyIsRefusedForAnEndThatHasNotCommitted(t *testing.T) {
	m := start(t, onStep(func(_ *ownertest.Script, t game.Tick) { t.End(nil) }))
	m.holdCommits()
	m.tick()
	ann, watcher, removal, end := m.app("ann").hello(), m.viewer(0).hello(), m.removeSeat("bob"), m.end()
	ann.wantHeard()
	watcher.wantHeard()
	want(t, "API replies", removal.given || end.given, false)

	m.commitAll()
	ann.wantHeard("closed: match_over")
	watcher.wantHeard("closed: match_over")
	removal.want("", owner.ErrEnded)
	end.want("REASON_FINISHED", nil)
}

func TestAWelcomeNamesTheStandbyAsOfItsCommit(t *testing.T) {
	m := start(t)
	m.SetStandby(&wirev1.Route{Udp: "old"})
	m.holdCommits()
	ann := m.app("ann").hello()
	m.tick()
	m.SetStandby(&wirev1.Route{Udp: "new"})
	m.commitAll()
	ann.wantHeard("standby new", "welcome", "standby new", "round 1")
}

func TestEachOwnerMakesAnOpenCallWithTheSameKeyUntilItsAnswerIsLogged(t *testing.T) {
	m := start(t, obedient)
	m.join("ann").command("buy", "buy")
	m.tick()
	first := m.calls
	want(t, "two calls share a key", first[0].Key == first[1].Key, false)
	m.Answer(first[0].id, []byte("sold"), nil)
	m.tick()

	m.takeOver(m.lastTick())
	m.Release()
	want(t, "calls before the takeover is won", len(m.calls), 0)
	m.run()
	m.tick()
	if len(m.calls) != 1 || m.calls[0].Key != first[1].Key || string(m.calls[0].Payload) != "sword" {
		t.Fatalf("the new owner made %v, want the second of %v", m.calls, first)
	}
	m.Answer(first[1].id, nil, errors.New("closed"))
	m.tick()
	m.wantSeen("ann joined", "buy", "buy", "sold", "call failed: closed")
}

func TestARecordingGetsOnlyCommittedTicksAndClosesWithTheMatch(t *testing.T) {
	m := start(t)
	m.holdCommits()
	m.ticks(2)
	m.log.Commit(1)
	m.end()
	m.tick()
	wantList(t, "the recording", m.recording, "checkpoint 0", "entry 1")
	m.commitAll()
	wantList(t, "the recording", m.recording, "checkpoint 0", "entry 1", "entry 2", "entry 3", "checkpoint 3", "close")
	want(t, "the reason", m.ending.GetReason(), logv1.Reason_REASON_ENDED_BY_API)
}

func TestANewOwnersRecordingBeginsWithWhatItInherited(t *testing.T) {
	m := start(t)
	m.tickTo(62)
	m.takeOver(62)
	wantList(t, "before it runs", m.recording)
	m.run()
	m.tick()
	m.Close()
	wantList(t, "the recording", m.recording, "checkpoint 60", "entry 61", "entry 62", "entry 63", "close")
}

func TestCheckpointsComeOnceASecondAtATickThatTheSeedPicks(t *testing.T) {
	for seed, expected := range map[uint64][]uint64{0: {0, 60, 120}, 25: {0, 35, 95}} {
		m := start(t, func(m *match) { m.start.Seed = seed })
		m.tickTo(130)
		var saved []uint64
		for _, logged := range m.log.Entries {
			if logged.Checkpoint != nil {
				saved = append(saved, logged.Index)
			}
		}
		wantList(t, "checkpoints", saved, expected...)
	}
}
