package gametest

import (
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// Park saves the match and loads it into a new state of the game, as parking, a drain or a failover does.
func (m *Match) Park() {
	m.t.Helper()
	m.load(m.def, m.checkpoint())
}

// Upgrade moves the match to another version of its game, as a rolling deploy does. It fails the test if
// that cannot load the save. CheckDeterminism then covers the ticks from here on.
func (m *Match) Upgrade(def game.Definition) {
	m.t.Helper()
	m.load(def, m.checkpoint())
	m.restartHistory()
}

// Store keeps a checkpoint for Rewind, as a match that may park does every 30 s.
func (m *Match) Store() {
	m.t.Helper()
	m.stored = m.checkpoint()
}

// Rewind goes back to the last Store, as after the loss of both the match's nodes. The game's next step is
// told so. CheckDeterminism then covers the ticks from here on.
func (m *Match) Rewind() {
	m.t.Helper()
	if m.stored == nil {
		m.t.Fatal("Rewind needs a Store before it")
	}
	reported := m.sim.LastReport()
	m.load(m.def, m.stored)
	m.rewinds++
	m.sim.Branch(m.rewinds)
	m.sim.Prelude(&logv1.Entry{ReportsStored: reported})
	m.next = new(logv1.Entry)
	clear(m.replies)
	m.restartHistory()
}

func (m *Match) checkpoint() []byte {
	m.t.Helper()
	checkpoint, err := m.sim.Checkpoint()
	m.must(err)
	return checkpoint
}

func (m *Match) load(def game.Definition, checkpoint []byte) {
	m.t.Helper()
	var err error
	m.def, err = sim.Normalize(def)
	m.must(err)
	m.sim, err = sim.Restore(def, checkpoint)
	m.must(err)
	m.view, err = m.sim.View()
	m.must(err)
}

func (m *Match) restartHistory() {
	m.t.Helper()
	// The checkpoint has these already.
	m.next.SeatChanges, m.next.Positions = nil, nil
	m.origin, m.history = m.checkpoint(), nil
}
