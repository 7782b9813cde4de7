package gametest

import (
	"fmt"
	"math/rand/v2"

	"github.com/rally/rally/game"
)

// Random says what random players can do. Each field may be nil.
type Random struct {
	// Input makes an input. Each is held for some ticks, as a person would hold a key.
	Input func(*rand.Rand) []byte
	// Command makes a reliable command.
	Command func(*rand.Rand) []byte
	// Answer makes the reply to a call. Without it, calls stay open.
	Answer func(*rand.Rand, Call) []byte
}

// How often a random player does each thing, as once in so many ticks.
const (
	inputEvery   = 8
	commandEvery = 20
	returnEvery  = 15
	dropEvery    = 300
	leaveEvery   = 1500
	answerEvery  = 5
)

// Play runs a number of ticks, or fewer if the match ends, with a random player in every
// seat. They also lag, drop and return, and now and then one leaves and another takes the seat, if the
// match is open.
func (m *Match) Play(ticks int, players Random) {
	m.t.Helper()
	for ; ticks > 0 && !m.Ended(); ticks-- {
		for seat := range game.Seat(len(m.controls)) {
			m.act(seat, players)
		}
		for _, call := range m.Calls() {
			if players.Answer != nil && m.onceIn(answerEvery) {
				m.Answer(game.Answer{Call: call.ID, Payload: players.Answer(m.random, call)})
			}
		}
		m.Step(1)
	}
}

func (m *Match) act(seat game.Seat, players Random) {
	m.t.Helper()
	if m.sim.Seat(uint32(seat)) != nil && m.onceIn(leaveEvery) {
		m.Leave(seat)
	}
	// Lower seats have been filled by now, so Join takes this one.
	if m.sim.Seat(uint32(seat)) == nil {
		if !m.Open() {
			return
		}
		m.Join(fmt.Sprintf("random-%d-%d", seat, m.Tick()))
	}
	if !m.taken(seat).Connected {
		if m.onceIn(returnEvery) {
			m.Return(seat)
		}
		return
	}
	if players.Input != nil && m.onceIn(inputEvery) {
		m.SetInput(seat, players.Input(m.random))
		m.SetLag(seat, m.random.IntN(2*int(m.sim.Ticks(game.MaxRewind))+1))
	}
	if players.Command != nil && m.onceIn(commandEvery) {
		m.Send(seat, players.Command(m.random))
	}
	if m.onceIn(dropEvery) {
		m.Drop(seat)
	}
}

func (m *Match) onceIn(ticks int) bool { return m.random.IntN(ticks) == 0 }
