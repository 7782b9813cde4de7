package snapshot

import (
	"bytes"

	"github.com/rally/rally/internal/sim/view"
)

// slot is what is known about the viewer's copy of one entity.
type slot struct {
	// entity is the present version, or nil if the viewer is not to have it.
	entity *view.Entity
	// carried has bit n set if the nth last snapshot held the present value, or the removal. sent is the
	// same for any value since the entity came into view.
	carried, sent uint64
	// floor, unless 0, is a tick whose value of the entity, or a later one, the viewer is sure to have.
	floor uint64
	id    uint32
	// urgency grows while a change waits for room.
	urgency  uint32
	distance uint8
	// settled means that the viewer has the present value.
	settled bool
	// known means that some snapshot held the entity, so its removal must be sent.
	known bool
}

func (s *slot) record() record {
	if s.entity == nil {
		return record{id: s.id, removed: true}
	}
	return record{id: s.id, data: s.entity.Data}
}

// compare brings the slots in line with v, and returns the hash of what the viewer is to have.
func (e *Encoder) compare(v *view.View, viewer Viewer, work *scratch) (hash uint32) {
	work.sightings = v.Sightings(work.sightings[:0], viewer)
	old, kept := e.slots, work.slots[:0]
	for _, sighting := range work.sightings {
		entity := v.At(sighting)
		for ; len(old) > 0 && old[0].id < entity.ID; old = old[1:] {
			kept = e.keepRemoval(kept, old[0])
		}
		found := len(old) > 0 && old[0].id == entity.ID
		if sighting.Fringe() && (!found || old[0].entity == nil) {
			continue
		}
		if found {
			kept, old = append(kept, old[0]), old[1:]
		} else {
			kept = append(kept, slot{id: entity.ID})
		}
		s := &kept[len(kept)-1]
		s.follow(entity, v.Tick, &e.history)
		s.distance, hash = uint8(sighting.Distance()), hash+entity.Term
	}
	for _, s := range old {
		kept = e.keepRemoval(kept, s)
	}
	if len(kept) < len(e.slots) {
		clear(e.slots[len(kept):])
	}
	e.slots, work.slots = append(e.slots[:0], kept...), kept
	return hash
}

func (s *slot) follow(entity *view.Entity, tick uint64, h *history) {
	switch {
	case s.entity == nil:
		s.carried, s.sent = 0, 0
	case s.entity != entity && !same(s.entity, entity):
		s.carried, s.settled = 0, false
	}
	s.entity = entity
	s.settled = s.settled || s.carried&h.acked != 0
	if s.settled {
		s.floor = tick
	} else if acked := s.sent & h.acked; acked != 0 {
		s.floor = max(s.floor, h.newestOf(acked))
	}
}

// keepRemoval keeps the slot of an entity that is out of view for as long as the viewer may hold it.
func (e *Encoder) keepRemoval(kept []slot, s slot) []slot {
	if s.entity != nil {
		s = slot{id: s.id, known: s.known, urgency: s.urgency}
		e.endTransfer(s.id)
	}
	if !s.known || s.carried&e.history.acked != 0 {
		return kept
	}
	return append(kept, s)
}

func same(a, b *view.Entity) bool { return a.Term == b.Term && bytes.Equal(a.Data, b.Data) }
