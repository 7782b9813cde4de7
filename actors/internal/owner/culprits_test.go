package owner_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rally/rally/actors/internal/owner/inputs"
	"github.com/rally/rally/actors/internal/owner/ownertest"
	"github.com/rally/rally/game"
)

func panicsOnPoison(_ *ownertest.Script, t game.Tick) {
	for _, command := range t.Commands() {
		if string(command.Payload) == "poison" {
			panic("poisoned")
		}
	}
	for _, player := range t.Players() {
		if string(player.Input) == "poison" {
			panic("poisoned")
		}
	}
}

func TestOnlyTheCommandsAndInputsThatPanicAreLeftOut(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		m := start(t, seatsFor("a", "b", "c", "d"), onStep(panicsOnPoison))
		players := []*client{m.join("a"), m.join("b"), m.join("c"), m.join("d")}
		expected, poisonedInputs := slices.Clone(m.game.Seen), []uint32{}
		for seat, player := range players {
			input := "fine"
			if random.IntN(3) == 0 {
				input, poisonedInputs = "poison", append(poisonedInputs, uint32(seat))
			}
			player.input(1, inputs.Input{Tick: 5, Data: []byte(input)})
			for i, poisoned := 0, random.IntN(12); i < 8; i++ {
				if i == poisoned {
					player.command("poison")
				} else {
					expected = append(expected, fmt.Sprint(seat, "-", i))
					player.command(expected[len(expected)-1])
				}
			}
		}
		m.tick()
		wantList(t, "the inputs that were rejected", m.lastEntry().RejectedInputs, poisonedInputs...)
		m.wantSeen(expected...)
		m.failOver()
		m.wantSeen(expected...)
	}
}

func TestWhatPanickedStaysInTheLog(t *testing.T) {
	m := start(t, onStep(panicsOnPoison))
	ann := m.join("ann")
	ann.command("poison")
	ann.input(1, inputs.Input{Tick: 2, Data: []byte("poison")})
	m.tick()
	entry := m.lastEntry()
	if c := entry.Commands[0]; !c.Rejected || string(c.Payload) != "poison" || len(entry.Inputs) > 0 || string(entry.FailedInputs[0].Payload) != "poison" {
		t.Errorf("the entry is %v", entry)
	}
}

func TestAPlayersThirdFaultInTenSecondsCostsTheSeatAndNoMore(t *testing.T) {
	for third, removed := range map[uint64]bool{3 + 600: true, 3 + 601: false} {
		var cause game.LeaveCause
		m := start(t, onStep(func(s *ownertest.Script, t game.Tick) {
			panicsOnPoison(s, t)
			for _, change := range t.Changes() {
				cause = change.Cause
			}
		}))
		ann, bob := m.join("ann"), m.join("bob")
		for _, tick := range []uint64{3, 300, third} {
			m.tickTo(tick - 1)
			ann.command("poison")
			bob.command("fine")
			m.tick()
			// A new session does not wipe the slate.
			if tick == 3 {
				ann = m.join("ann")
			}
		}
		m.tick()
		want(t, "ann has lost her seat", ann.hasHeard("closed: seat_gone"), removed)
		want(t, "the game saw her removed", cause == game.Removed, removed)
		want(t, "ended", m.ending != nil, false)
		bob.wantHeard("ack 1", "fine", "ack 2", "fine", "ack 3", "fine")
	}
}

func TestATickFullOfPoisonCostsFewRuns(t *testing.T) {
	runs := 0
	m := start(t, onStep(func(s *ownertest.Script, t game.Tick) {
		runs++
		panicsOnPoison(s, t)
	}))
	ann, bob := m.join("ann"), m.join("bob")
	ann.command(slices.Repeat([]string{"poison"}, 64)...)
	bob.command("fine")
	m.tick()
	want(t, "bob's command ran", bob.hasHeard("fine"), true)
	want(t, "at most 30 runs", runs <= 30, true)
}

func TestTheSearchStopsAtTheEighthCulpritOfATick(t *testing.T) {
	names := strings.Fields("a b c d e f")
	m := start(t, func(m *match) { m.start = ownertest.Start(names...); m.start.MaxSeats = 6 }, onStep(panicsOnPoison))
	var players []*client
	for _, name := range names {
		players = append(players, m.join(name))
	}
	for _, player := range players[:5] {
		player.command("poison", "poison")
	}
	players[5].command("in doubt")
	m.tick()
	players[5].wantHeard("ack 1", "rejected [1]")
}

func TestAnAnswerThatPanicsBecomesAFailureOrIsLeftOut(t *testing.T) {
	for failuresToo, seen := range map[bool][]string{
		false: {"ann joined", "call", "call", "the game panicked on the answer", "good"},
		true:  {"ann joined", "call", "call", "good"},
	} {
		m := start(t, onStep(func(_ *ownertest.Script, t game.Tick) {
			for range t.Commands() {
				_, _ = t.Call("shop", nil)
			}
			for _, answer := range t.Answers() {
				if string(answer.Payload) == "bad" || failuresToo && answer.Failure != "" {
					panic("cannot read it")
				}
			}
		}))
		m.join("ann").command("call", "call")
		m.tick()
		m.Answer(m.calls[0].id, []byte("bad"), nil)
		m.Answer(m.calls[1].id, []byte("good"), nil)
		m.tick()
		want(t, "the answer in the log", string(m.lastEntry().FailedAnswers[0].Payload), "bad")
		m.wantSeen(seen...)
		m.failOver()
		m.wantSeen(seen...)
		want(t, "calls made again", len(m.calls), 0)
	}
}
