package owner_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rally/rally/actors/internal/owner/inputs"
	"github.com/rally/rally/actors/internal/owner/ownertest"
	"github.com/rally/rally/game"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// sleepy sleeps after every step, until a tick if that has yet to come, and notes the ticks that it steps in.
func sleepy(until uint64) option {
	return onStep(func(s *ownertest.Script, t game.Tick) {
		s.Seen = append(s.Seen, fmt.Sprint("@", t.Number()))
		if t.Number() < until {
			t.SleepUntil(until)
		} else {
			t.SleepUntil(game.Forever)
		}
	})
}

func lasting(m *match) {
	m.config.Game.SeatHold, m.config.Game.SeatClaim = 1000*time.Hour, 1000*time.Hour
}

func (m *match) wantLastSeen(lines ...string) {
	m.t.Helper()
	wantList(m.t, "the game last saw", m.game.Seen[max(len(m.game.Seen)-len(lines), 0):], lines...)
}

func TestASleepingMatchCostsNothingUntilItsTick(t *testing.T) {
	m := start(t, lasting, sleepy(36_000))
	ann := m.join("ann")
	want(t, "the last update says so", ann.lastUpdate().Asleep, true)
	want(t, "and has a view", ann.lastUpdate().View != nil, true)
	m.pass(10*time.Minute - 2*period)
	want(t, "entries", m.log.Last().Index, 1)
	want(t, "updates", len(ann.updates), 1)
	wantList(t, "the recording", m.recording, "checkpoint 0", "entry 1")
	want(t, "the tick meanwhile", m.TickAt(m.now), 35_999)

	m.pass(2 * period)
	m.wantSeen("ann joined", "@1", "@36000")
	want(t, "entries", m.log.Last().Index, 2)
	want(t, "the recording's last line", m.recording[len(m.recording)-1], "entry 36000")
}

func TestAMoveIsAnsweredAtOnceInTheTickOfItsTime(t *testing.T) {
	m := start(t, lasting, sleepy(0), func(m *match) { m.config.Game.TickRate = 1 })
	ann := m.join("ann")
	m.pass(time.Minute + time.Second/2)
	ann.command("move")
	m.pass(0)
	ann.wantHeard("ack 1", "move")
	ann.command("again")
	m.pass(0)
	ann.wantHeard("ack 2", "again")
	m.wantLastSeen("move", "@61", "again", "@62")
}

func TestMovesCannotRunAMatchOverHalfASecondAheadOfItsTime(t *testing.T) {
	m := start(t, lasting, sleepy(0))
	ann := m.join("ann")
	for range 100 {
		ann.command("move")
		m.pass(0)
	}
	want(t, "the tick", m.lastTick(), 31)
}

func TestChangesAndAnswersWakeAGameAndInputsDoNot(t *testing.T) {
	m := start(t, lasting, onStep(func(s *ownertest.Script, t game.Tick) {
		if s.Steps == 1 {
			_, _ = t.Call("shop", nil)
		}
		t.SleepUntil(game.Forever)
	}))
	ann := m.join("ann")
	for steps, stir := range []func(){
		func() { ann.input(1, inputs.Input{Tick: 2, Data: []byte("x")}) },
		func() { m.Answer(m.calls[0].id, nil, nil) },
		func() { ann.drop() },
		func() { ann.resume() },
	} {
		stir()
		m.pass(time.Second)
		want(t, "steps", m.game.Steps, steps+1)
	}
	added := m.addSeats("k", "cy")
	m.pass(0)
	added.want("cy@2/3;", nil)
	want(t, "steps after a seat that nobody has claimed", m.game.Steps, 4)
}

func TestAGameThatDoesNotSleepAgainTicksOn(t *testing.T) {
	m := start(t, onStep(func(s *ownertest.Script, t game.Tick) {
		if s.Steps == 1 {
			t.SleepUntil(600)
		}
	}))
	ann := m.join("ann")
	m.pass(11*time.Second - period/2)
	want(t, "the tick", m.lastTick(), 660)
	want(t, "steps", m.game.Steps, 62)
	want(t, "asleep", ann.lastUpdate().Asleep, false)
	want(t, "ticks given up", m.config.Metrics.TicksSkipped.Value(), 0)
}

func TestSeatsExpireAndAnEmptyMatchEndsInItsSleep(t *testing.T) {
	m := start(t, sleepy(0))
	m.join("ann").drop()
	m.pass(2 * time.Minute)
	m.wantSeen("ann joined", "@1", "ann dropped", "@2", "ann left", "@1802")
	want(t, "the reason", m.ending.GetReason(), logv1.Reason_REASON_ABANDONED)
	want(t, "its tick", m.lastTick(), 3601)
}

func TestANewOwnerCountsTheTimeSinceAMatchFellAsleep(t *testing.T) {
	for _, gone := range []time.Duration{0, 5 * time.Second, 2 * time.Hour} {
		m := start(t, lasting, sleepy(3600*60))
		ann := m.join("ann")
		m.pass(30 * time.Minute)
		// The next node's clock began at another time.
		m.config.Zero, m.now = m.config.Zero.Add(m.now+gone), 0
		m.failOver()
		ann.resume()
		m.pass(max(30*time.Minute-gone-time.Second, 0))
		want(t, "steps before the hour", m.game.Steps, 1+int(gone/(2*time.Hour)))
		m.pass(2 * time.Second)
		m.wantSeen("ann joined", "@1", "@216000")
		ann.command("move")
		m.pass(0)
		want(t, "minutes by the tick", m.lastTick()/3600, uint64(max(time.Hour, 30*time.Minute+gone)/time.Minute))
	}
}

func TestPlayersHaveTenSecondsToFindASleepingMatchsNewOwner(t *testing.T) {
	m := start(t, lasting, sleepy(0))
	m.join("ann")
	m.pass(time.Hour)
	m.failOver()
	m.pass(9900 * time.Millisecond)
	want(t, "steps", m.game.Steps, 1)
	m.pass(200 * time.Millisecond)
	want(t, "dropped", slices.Contains(m.game.Seen, "ann dropped"), true)
}

func TestAGameCannotTellWhetherItsTicksAreSkipped(t *testing.T) {
	var diaries [2][]string
	for i, noSkipping := range []bool{false, true} {
		m := start(t, lasting, sleepy(300))
		m.log.NoSkipping = noSkipping
		m.join("ann")
		m.pass(10 * time.Second)
		want(t, "an entry for every tick", m.log.Last().Index > 500, noSkipping)
		m.failOver()
		diaries[i] = m.game.Seen
	}
	wantList(t, "the game saw", diaries[1], diaries[0]...)
}

func TestAMatchSleepsWhileItWaitsAndSavesAfterEachWake(t *testing.T) {
	m := start(t, waitingForPlayers)
	m.join("ann")
	m.pass(200 * time.Millisecond)
	want(t, "entries", m.log.Last().Index, 1)
	m.app("bob").hello()
	m.pass(0)
	want(t, "begun", m.Status().Begun, true)
	want(t, "a checkpoint, from which the last release could go on", m.log.Last().Checkpoint != nil, true)
}

func TestALockstepGameDoesNotSleep(t *testing.T) {
	m := start(t, inLockstep, sleepy(0))
	m.pass(time.Second)
	want(t, "steps", m.game.Steps, 60)
}

func TestSpectatorsOfASleepingMatchGetItsViewAfterTheirDelay(t *testing.T) {
	m := start(t, lasting, sleepy(0))
	m.pass(time.Minute)
	m.holdCommits()
	now, later := m.viewer(0).hello(), m.viewer(10*time.Second).hello()
	m.pass(0)
	want(t, "a view before its commit", now.lastUpdate().View != nil, false)
	m.commitAll()
	m.pass(0)
	want(t, "a view", now.lastUpdate().View != nil && now.lastUpdate().Asleep, true)
	want(t, "a view before the delay", later.lastUpdate().View != nil, false)
	m.pass(10 * time.Second)
	want(t, "a view after it", later.lastUpdate().View != nil, true)
	want(t, "entries", m.log.Last().Index, 2)
}

func TestAMatchRestsWithNobodyConnectedAndNothingUnderWay(t *testing.T) {
	m := start(t, lasting, onStep(func(s *ownertest.Script, t game.Tick) {
		if s.Steps == 1 {
			_, _ = t.Call("shop", nil)
			_ = t.Report(nil)
		}
		t.SleepUntil(3601)
	}))
	ann := m.join("ann")
	for _, settle := range []func(){ann.drop, func() { m.Answer(m.calls[0].id, nil, nil) }, func() { m.ReportsStored(1) }} {
		want(t, "resting early", m.Resting(), false)
		settle()
		m.pass(time.Second)
	}
	want(t, "resting", m.Status().Resting, true)
	want(t, "when it must wake", m.Status().WakeAt.Sub(m.config.Zero).Round(time.Millisecond), (time.Minute + period).Round(time.Millisecond))
}

func TestASleepingMatchsOpenCallIsMadeAgainByItsNextOwner(t *testing.T) {
	m := start(t, lasting, onStep(func(_ *ownertest.Script, t game.Tick) {
		_, _ = t.Call("shop", nil)
		t.SleepUntil(game.Forever)
	}))
	m.tick()
	m.failOver()
	want(t, "calls", len(m.calls), 1)
}
