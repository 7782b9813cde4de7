package owner_test

import (
	"testing"

	"github.com/rally/rally/actors/internal/owner"
	"github.com/rally/rally/actors/internal/owner/ownertest"
	"github.com/rally/rally/game"
)

// rewind goes on with a new owner, from an origin that later commits have overtaken.
func (m *match) rewind(stored owner.Origin) {
	m.t.Helper()
	m.config.Epoch++
	m.rewinds++
	stored.Rewinds = m.rewinds
	m.open(stored)
	m.run()
}

func callsAndNotesRewinds(s *ownertest.Script, t game.Tick) {
	if t.Rewound() {
		s.Seen = append(s.Seen, "rewound")
	}
	for _, command := range t.Commands() {
		_, _ = t.Call("shop", command.Payload)
	}
}

func TestAfterARewindClientsGoOnByAResyncAndTheGameIsToldOnce(t *testing.T) {
	m := start(t, onStep(callsAndNotesRewinds))
	ann := m.join("ann")
	ann.command("kept")
	m.tick()
	stored := m.log.Origin(m.log.Committed())
	bob := m.join("bob")
	ann.command("lost", "lost too")
	m.ticks(2)
	ann.heard, bob.heard = nil, nil

	m.rewind(stored)
	// The next owner must know of it too, though this one has logged nothing.
	m.failOver()
	ann.resume()
	bob.resume()
	m.tick()
	ann.command("after")
	m.tick()
	ann.wantHeard("welcome", "resync", "ack 4", "after")
	bob.wantHeard("welcome", "resync", "after")
	m.wantSeen("ann joined", "kept", "bob joined", "rewound", "after")

	m.failOver()
	ann.resume()
	m.tick()
	ann.wantHeard("welcome")
}

func TestARewindUsesNoCallKeyGrantOrReportNumberAgain(t *testing.T) {
	m := start(t, onStep(func(s *ownertest.Script, t game.Tick) {
		callsAndNotesRewinds(s, t)
		if len(t.Commands()) > 0 {
			_ = t.Report(nil)
		}
	}))
	ann := m.join("ann")
	ann.command("open at the checkpoint")
	m.tick()
	stored, open := m.log.Origin(m.log.Committed()), m.calls[0].Key
	keys, grants := map[string]bool{}, map[string]bool{}
	for reported := range uint64(3) {
		m.ReportsStored(reported + 1)
		ann.resume()
		m.tick()
		added := m.addSeats("", "cy")
		ann.command("the same tick each time")
		m.tick()
		want(t, "the key of the call that was open", m.calls[0].Key, open)
		keys[m.calls[1].Key] = true
		grants[added.value] = true
		want(t, "the report's number", m.log.Reports[len(m.log.Reports)-1].Number, reported+2)
		m.rewind(stored)
	}
	want(t, "keys", len(keys), 3)
	want(t, "grants", len(grants), 3)
}
