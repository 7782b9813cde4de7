package owner_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rally/rally/actors/internal/owner"
	"github.com/rally/rally/actors/internal/owner/inputs"
	"github.com/rally/rally/actors/internal/owner/ownertest"
	"github.com/rally/rally/game"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// notingInputs is a game whose diary has the first player's input in each tick that has one.
var notingInputs = onStep(func(s *ownertest.Script, t game.Tick) {
	if p := t.Players()[0]; p.Source != game.Neutral {
		source := map[game.InputSource]string{game.Fresh: "fresh", game.Held: "held"}[p.Source]
		s.Seen = append(s.Seen, fmt.Sprintf("%d: %s %s, saw %d", t.Number(), source, p.Input, p.Saw))
	}
})

func input(tick uint64, data string) inputs.Input {
	return inputs.Input{Tick: tick, Data: []byte(data)}
}

func TestAnInputRunsInItsTickAndIsHeldForSixMore(t *testing.T) {
	m := start(t, notingInputs)
	ann := m.join("ann")
	ann.input(1, input(4, "a"))
	ann.input(1, input(5, "b"), input(4, "a repeat"))
	m.tickTo(20)
	m.wantSeen("ann joined", "4: fresh a, saw 4", "5: fresh b, saw 5",
		"6: held b, saw 5", "7: held b, saw 5", "8: held b, saw 5", "9: held b, saw 5", "10: held b, saw 5", "11: held b, saw 5")
}

func TestANewOwnerReplaysInputsByTheOldOnesSettings(t *testing.T) {
	m := start(t, notingInputs, func(m *match) { m.config.Settings.HoldTicks = 1 })
	m.join("ann").input(1, input(2, "a"))
	m.tickTo(10)
	m.config.Settings.HoldTicks = 6
	m.failOver()
	m.wantSeen("ann joined", "2: fresh a, saw 2", "3: held a, saw 2")
}

func TestAPlayerSawNoMoreThan200msIntoThePast(t *testing.T) {
	m := start(t, notingInputs)
	ann := m.join("ann")
	m.tickTo(99)
	ann.input(1, inputs.Input{Tick: 100, ViewLag: 11, Data: []byte("a")}, inputs.Input{Tick: 101, ViewLag: 13, Data: []byte("b")})
	m.ticks(2)
	m.wantSeen("ann joined", "100: fresh a, saw 89", "101: fresh b, saw 89")
}

func TestAnInputMayBeEightTicksLateOrTwelveEarly(t *testing.T) {
	m := start(t)
	ann := m.join("ann")
	m.tickTo(99)
	ann.input(1, input(91, "x"), input(92, "x"), input(112, "x"), input(113, "x"))
	m.wantDrops("input_too_late", 1)
	m.wantDrops("input_too_early", 1)
}

func TestAnInputMayBeEightTicksEarlyWhateverTheSetting(t *testing.T) {
	m := start(t, func(m *match) { m.config.Settings.InputsAhead = 1 })
	ann := m.join("ann")
	m.tickTo(99)
	ann.input(1, input(102, "x"), input(108, "x"), input(109, "x"))
	m.wantDrops("input_too_early", 1)
}

func TestAClientIsToldOfTheInputsThatItMissedSinceItsClaim(t *testing.T) {
	m := start(t)
	ann := m.join("ann")
	ann.input(1, input(2, "x"), input(5, "x"))
	m.tickTo(5)
	want(t, "missed", ann.lastUpdate().MissedInputs, 2)
	ann.resume()
	m.tick()
	want(t, "missed after a resume", ann.lastUpdate().MissedInputs, 0)
}

func TestAnInputThatFailsOrPanicsInValidationIsDroppedAlone(t *testing.T) {
	m := start(t, notingInputs, func(m *match) {
		m.config.Game.ValidateInput = func(input []byte) error {
			switch string(input) {
			case "bad":
				return errors.New("bad")
			case "poison":
				panic("poisoned")
			}
			return nil
		}
	})
	m.join("ann").input(1, input(2, "bad"), input(3, "poison"), input(4, "good"))
	m.tickTo(4)
	m.wantSeen("ann joined", "4: fresh good, saw 4")
	m.wantDrops("input_invalid", 2)
	want(t, "faults", m.config.Metrics.GamePanics.Value(), 0)
}

func TestANewRoundVoidsTheInputsOfTheLast(t *testing.T) {
	m := start(t, notingInputs, func(m *match) {
		note := m.hook
		m.hook = func(s *ownertest.Script, t game.Tick) {
			note(s, t)
			if t.Number() == 2 {
				t.NextRound()
			}
		}
	})
	ann := m.join("ann")
	ann.input(1, input(2, "last"), input(3, "filed"))
	m.tick()
	ann.input(1, input(4, "in flight"))
	ann.input(2, input(5, "first"))
	m.tickTo(5)
	m.wantSeen("ann joined", "2: fresh last, saw 2", "5: fresh first, saw 5")
	m.wantDrops("input_wrong_round", 1)
}

func TestACommandThatComesAgainRunsOnce(t *testing.T) {
	m := start(t)
	ann := m.join("ann")
	ann.command("run")
	m.tick()
	ann.command("waiting")
	ann.sent = 0
	ann.command("run", "waiting", "new")
	m.tick()
	m.wantSeen("ann joined", "run", "waiting", "new")
}

func TestAGapInCommandsMakesTheClientResume(t *testing.T) {
	m := start(t)
	ann := m.join("ann")
	ann.send(owner.Command{Number: 2, Payload: []byte("second")})
	m.tick()
	ann.wantHeard("closed: unspecified")
	m.wantSeen("ann joined", "ann dropped")
}

func TestATickRuns64CommandsOr64KiBOfASeatsAndTheRestWait(t *testing.T) {
	for size, perTick := range map[int]uint64{1: 64, 4 << 10: 16} {
		m := start(t)
		ann, bob := m.join("ann"), m.join("bob")
		ann.command(slices.Repeat([]string{strings.Repeat("x", size)}, 130)...)
		bob.command("not held up")
		m.tick()
		want(t, "commands run in a tick", ann.committed, perTick)
		want(t, "the other seat's", bob.committed, 1)
		m.tick()
		want(t, "commands run in two", ann.committed, 2*perTick)
	}
}

func TestASeatKeeps1024WaitingCommandsOr1MiBAndThenItsClientMustResume(t *testing.T) {
	// The limit in bytes may be passed by one command.
	for size, room := range map[int]int{1: 1024, 4 << 10: 1<<20/(4<<10) + 1} {
		m := start(t)
		ann, text := m.join("ann"), strings.Repeat("x", size)
		ann.command(slices.Repeat([]string{text}, room)...)
		ann.wantHeard()
		ann.command("one too many")
		ann.wantHeard("closed: unspecified")
		m.wantDrops("command_outside_window", 1)

		m.ticks(20)
		ann.resume()
		m.tick()
		want(t, "the command to send again", ann.welcome.NextCommand, uint64(room+1))
	}
}

func TestACommandOver64KiBIsRejected(t *testing.T) {
	m := start(t)
	ann, largest := m.join("ann"), strings.Repeat("x", 64<<10)
	ann.command(largest+"x", largest)
	m.ticks(2)
	ann.wantHeard("ack 1", "rejected [1]", "ack 2", largest)
}

func TestAMessageOfAnotherKindIsAcknowledgedAndKeptFromTheGame(t *testing.T) {
	m := start(t)
	ann := m.join("ann")
	ann.send(owner.Command{Kind: wirev1.MessageKind_MESSAGE_KIND_FRAME, Payload: []byte("x")})
	ann.send(owner.Command{Kind: wirev1.MessageKind_MESSAGE_KIND_HASH_REPORT})
	m.tick()
	ann.wantHeard("ack 2")
	m.wantSeen("ann joined")
	m.wantDrops("command_unusable", 2)
}
