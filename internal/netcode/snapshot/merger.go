package snapshot

import (
	"bytes"

	"github.com/rally/rally/internal/sim/view"
)

// merger makes a viewer's next entities from its last, and a body's records by rising id.
type merger struct {
	// old has those that no record has reached yet, and merged those before them.
	old, merged []Entity
	// replaces tells that an entity for which there is no record is gone.
	replaces bool
	// hash and size cover merged, and old unless that is being replaced.
	hash    uint32
	size    int
	updates int
}

// held moves on to an id, and returns the data that the viewer has for it.
func (m *merger) held(id uint32) (data []byte, ok bool) {
	if m.merged == nil {
		m.merged = make([]Entity, 0, len(m.old)+4)
	}
	for len(m.old) > 0 && m.old[0].ID < id {
		m.pass()
	}
	if len(m.old) == 0 || m.old[0].ID != id {
		return nil, false
	}
	return m.old[0].Data, true
}

// pass moves on from an entity for which there is no record.
func (m *merger) pass() {
	if m.replaces {
		m.drop()
	} else {
		m.merged, m.old = append(m.merged, m.old[0]), m.old[1:]
	}
}

func (m *merger) drop() {
	if !m.replaces {
		m.hash -= view.Term(m.old[0].ID, m.old[0].Data)
		m.size -= len(m.old[0].Data) + 8
	}
	m.old = m.old[1:]
}

func (m *merger) remove(id uint32) {
	if _, ok := m.held(id); ok {
		m.drop()
	}
}

// put copies the data, and reports false if the viewer would hold too much.
func (m *merger) put(id uint32, data []byte) bool {
	held, ok := m.held(id)
	if !ok || !bytes.Equal(held, data) {
		// Each entity gets its own copy: one that never changes must not pin a whole body.
		held = bytes.Clone(data)
		m.updates++
	}
	m.remove(id)
	m.merged = append(m.merged, Entity{ID: id, Data: held})
	m.hash += view.Term(id, data)
	m.size += len(data) + 8
	return m.size <= maxHeld
}

func (m *merger) finish() []Entity {
	if m.merged == nil && !m.replaces {
		return m.old
	}
	for len(m.old) > 0 {
		m.pass()
	}
	return m.merged
}
