package owner_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rally/rally/actors/internal/owner"
	"github.com/rally/rally/actors/internal/owner/inputs"
	"github.com/rally/rally/actors/internal/owner/ownertest"
	"github.com/rally/rally/game"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// fragile is a Script whose View or Save fails once it has seen a command that says how.
type fragile struct{ *ownertest.Script }

func fragileGame(m *match) {
	m.wrap = func(s *ownertest.Script) game.State { return fragile{s} }
	m.hook = func(s *ownertest.Script, t game.Tick) {
		switch {
		case slices.Contains(s.Seen, "panic in Step"):
			panic("boom")
		case slices.Contains(s.Seen, "a huge result"):
			t.End([]byte(`{"x":"` + strings.Repeat("x", 64<<10) + `"}`))
		}
	}
}

func (f fragile) View(v game.View) {
	switch {
	case slices.Contains(f.Seen, "panic in View"):
		panic("boom")
	case slices.Contains(f.Seen, "a huge view"):
		v.Add(game.Entity{Data: make([]byte, 256<<10)})
	}
}

func (f fragile) Save() ([]byte, error) {
	switch {
	case slices.Contains(f.Seen, "panic in Save"):
		panic("boom")
	case slices.Contains(f.Seen, "an error from Save"):
		return nil, errors.New("boom")
	case slices.Contains(f.Seen, "a huge save"):
		return make([]byte, 4<<20+1), nil
	}
	return f.Script.Save()
}

func TestAFailedTickRunsAgainWithoutTheCommandThatFailedIt(t *testing.T) {
	for _, fault := range []string{
		"panic in Step", "panic in View", "panic in Save", "an error from Save", "a huge view", "a huge save", "a huge result",
	} {
		t.Run(fault, func(t *testing.T) {
			m := start(t, fragileGame)
			ann, bob := m.join("ann"), m.join("bob")
			ann.command("before")
			// The next tick takes both a view and a save.
			m.tickTo(59)
			ann.command(fault)
			bob.command("bystander")
			m.tick()
			ann.command("after")
			m.tick()
			ann.wantHeard("ack 1", "before", "ack 2", "rejected [2]", "bystander", "ack 3", "after")
			bob.wantHeard("before", "ack 1", "bystander", "after")
			want(t, "faults", m.config.Metrics.GamePanics.Value(), 1)

			m.failOver()
			m.wantSeen("ann joined", "bob joined", "before", "bystander", "after")
			want(t, "steps", m.game.Steps, 61)
		})
	}
}

func TestAnInputThatPanicsIsNotHeldAfterItsTick(t *testing.T) {
	m := start(t, onStep(func(_ *ownertest.Script, t game.Tick) {
		if len(t.Players()[0].Input) > 0 {
			panic("boom")
		}
	}))
	ann := m.join("ann")
	ann.input(1, inputs.Input{Tick: 2, Data: []byte("x")})
	m.ticks(10)
	ann.wantHeard("rejected []")
	want(t, "faults", m.config.Metrics.GamePanics.Value(), 1)
}

func TestARolledBackTickKeepsItsJoinsAndAPIChanges(t *testing.T) {
	m := start(t, obedient)
	m.join("ann").command("poison")
	bob, added := m.app("bob").hello(), m.addSeats("k", "cy")
	m.tick()
	bob.wantHeard("welcome")
	added.want("cy@2/3;", nil)
	m.wantSeen("ann joined", "bob joined")
	want(t, "seats", len(m.Status().Seats), 3)
}

func TestTheGamesOwnThirdFaultInTenSecondsEndsTheMatch(t *testing.T) {
	for third, ends := range map[uint64]bool{2 + 600: true, 2 + 601: false} {
		// Each of these ticks fails once, as a game that is not deterministic may.
		failing := map[uint64]bool{2: true, 300: true, third: true}
		m := start(t, onStep(func(_ *ownertest.Script, t game.Tick) {
			if failing[t.Number()] {
				delete(failing, t.Number())
				panic("poisoned")
			}
		}))
		ann := m.join("ann")
		m.tickTo(third)
		want(t, "ended", m.ending != nil, ends)
		if ends {
			want(t, "the reason", m.ending.GetReason(), logv1.Reason_REASON_GAME_ERROR)
			want(t, "the detail", m.ending.GetDetail(), "the game panicked: poisoned")
			want(t, "the player is told", ann.hasHeard("end: game_error"), true)
		}
	}
}

func TestAFaultThatNoSenderCausedBlamesNobodyAndEndsTheMatch(t *testing.T) {
	m := start(t, onStep(func(_ *ownertest.Script, t game.Tick) {
		if t.Number() == 5 {
			panic("its own fault")
		}
	}))
	ann := m.join("ann")
	m.tickTo(4)
	ann.command("innocent")
	m.tick()
	want(t, "the reason", m.ending.GetReason(), logv1.Reason_REASON_GAME_ERROR)
	want(t, "seats", len(m.Status().Seats), 2)
}

func TestASaveThatStaysTooLargeEndsTheMatchAndNamesTheLimit(t *testing.T) {
	m := start(t, fragileGame, onStep(func(s *ownertest.Script, _ game.Tick) { s.Seen = []string{"a huge save"} }))
	m.pass(2 * time.Second)
	want(t, "the detail", m.ending.GetDetail(), "the game's save has 4194305 bytes, over the limit of 4194304")
}

func TestAGamesErrorIsCutTo512BytesOfWholeCharacters(t *testing.T) {
	for text, expected := range map[string]string{
		strings.Repeat("x", 513):       strings.Repeat("x", 512),
		strings.Repeat("x", 511) + "é": strings.Repeat("x", 511),
	} {
		want(t, "the detail", owner.GameError(errors.New(text)).Detail, expected)
	}
}

func TestAMatchThatCannotGoBackGivesAnErrorAndLogsNothing(t *testing.T) {
	broken := false
	m := start(t, onStep(func(*ownertest.Script, game.Tick) {
		if broken {
			panic("not deterministic")
		}
	}))
	m.tickTo(5)
	broken = true
	if ran, err := m.Tick(m.Deadline()); ran || err == nil || !strings.Contains(err.Error(), "replaying tick 1") {
		t.Errorf("Tick gave %v, %v", ran, err)
	}
	want(t, "the last tick logged", m.log.Last().Index, 5)
}

func TestAStepThatReturnsAfterTheWatchdogGaveUpHasNoEffect(t *testing.T) {
	var m *match
	m = start(t, onCommand("hang", func(game.Tick) { m.watchdog.GaveUp = true }))
	ann := m.join("ann")
	ann.command("hang")
	m.tick()
	ann.wantHeard()
	want(t, "the last tick logged", m.log.Last().Index, 1)
}

func TestTheWatchdogHearsOfEachStepOfAReplay(t *testing.T) {
	m := start(t)
	m.tickTo(100)
	m.failOver()
	want(t, "steps", m.watchdog.Steps, 40)
}

func TestADamagedOriginDoesNotOpen(t *testing.T) {
	m := start(t)
	m.tickTo(62)
	for message, damage := range map[string]func(*owner.Origin){
		"corrupt":       func(from *owner.Origin) { from.Checkpoint = from.Checkpoint[:len(from.Checkpoint)/2] },
		"after tick 61": func(from *owner.Origin) { from.Entries[1] = []byte{0xff} },
		"cannot follow": func(from *owner.Origin) { from.Entries = from.Entries[1:] },
	} {
		from := m.log.Origin(62)
		damage(&from)
		if _, err := owner.Open(m.config, from); err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("got %v, want an error with %q", err, message)
		}
	}
}

// crashInTheNextTick cuts a tick short between its step and its entry, and mends the owner.
func (m *match) crashInTheNextTick() {
	m.t.Helper()
	m.log.Broken = true
	defer func() {
		if recover() == nil {
			m.t.Fatal("the owner did not crash")
		}
		m.log.Broken = false
		m.mend()
	}()
	m.tick()
}

func (m *match) mend() {
	m.t.Helper()
	if err := m.Recover(); err != nil {
		m.t.Fatal(err)
	}
}

func TestATickThatACrashCutShortLeavesNoTraceAndClientsResume(t *testing.T) {
	m := start(t)
	ann := m.join("ann")
	ann.command("half done")
	m.crashInTheNextTick()
	m.tick()
	m.wantSeen("ann joined")
	ann.wantHeard("closed: unspecified")

	ann.resume()
	m.tick()
	ann.command("again")
	m.tick()
	ann.wantHeard("welcome", "ack 1", "again")
}

func TestCallsThatWaitedThroughACrashAreToldToRetry(t *testing.T) {
	m := start(t)
	added, ended := m.addSeats("k", "cy"), m.end()
	m.mend()
	added.want("", owner.ErrBusy)
	ended.want("REASON_UNSPECIFIED", owner.ErrBusy)
}

func TestAnAnswerReachesTheGameAndLockstepClientsOnceWheneverTheOwnerCrashes(t *testing.T) {
	for name, crash := range map[string]func(*match){
		"before its tick": (*match).mend,
		"in its tick":     (*match).crashInTheNextTick,
		"after its tick":  func(m *match) { m.tick(); m.mend() },
	} {
		t.Run(name, func(t *testing.T) {
			m := start(t, obedient, inLockstep)
			ann := m.join("ann")
			ann.command("buy")
			m.tick()
			m.Answer(m.calls[0].id, []byte("sold"), nil)
			crash(m)
			ann.resume()
			m.ticks(3)
			m.wantSeen("ann joined", "buy", "sold")
			answers := 0
			for _, frame := range ann.frames() {
				answers += len(frame.Answers)
			}
			want(t, "answers in frames", answers, 1)
		})
	}
}
