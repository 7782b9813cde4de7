// Package snapshot turns a match's views into deltas for one viewer, and back.
//
// An entity travels in every snapshot until one that carried its present value is acknowledged. So
// a delta is valid on top of whatever the viewer has applied since its base, neither side keeps old
// views, and what a small budget lets through adds up from one snapshot to the next.
package snapshot

import (
	"bytes"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim/view"
)

// Viewer is who a snapshot is for.
type Viewer struct {
	// Seat is game.Spectator for a spectator.
	Seat game.Seat
	Team int
}

// Limits says what the link can take.
type Limits struct {
	// Bytes bounds the body, except that an entity too large for it travels alone. Zero means
	// no bound.
	Bytes int
	// ThinLow sends low-priority changes in every fourth snapshot only.
	ThinLow bool
}

// Encoder makes the snapshots of one link. Its zero value is ready.
type Encoder struct {
	// last is the view of the previous snapshot, which slot.index points into.
	last *view.View
	// slots has an entry, by rising id, for each entity that the viewer may hold or should.
	slots   []slot
	history history
	window  window
}

// slot is what is known about the viewer's copy of one entity.
type slot struct {
	// carried has bit n set if the nth last snapshot held the present value, or the removal.
	carried uint64
	id      uint32
	// index is the entity's place in the view, or gone.
	index int32
	// urgency grows while a change waits for room.
	urgency uint32
	// settled means that the viewer has the present value.
	settled bool
	// known means that some snapshot held the entity, so its removal must be sent.
	known bool
	// chosen marks what goes into the snapshot being made.
	chosen bool
}

const gone = -1

// Ack notes that the viewer applied the snapshot of a tick. A tick that was not sent is ignored.
func (e *Encoder) Ack(tick uint64) { e.history.ack(tick) }

// Acked reports whether a snapshot has been acknowledged since the last Reset. Until then every
// snapshot is a full one.
func (e *Encoder) Acked() bool { return e.history.base != 0 }

// Reset forgets what the viewer holds, so that the next snapshot is a full one.
func (e *Encoder) Reset() { *e = Encoder{slots: e.slots[:0]} }

// Encode appends to dst the body of a snapshot that brings the viewer to v. Ticks must rise from call to
// call, and the viewer must stay the same.
func (e *Encoder) Encode(dst []byte, v *view.View, viewer Viewer, limits Limits) (Header, []byte) {
	hash, size := e.compare(v, viewer)
	budget := e.window.bound(limits.Bytes, &e.history)
	partial := false
	if (budget > 0 && size > budget) || limits.ThinLow {
		partial = e.choose(budget, limits.ThinLow)
	}
	start := len(dst)
	dst = e.appendBody(dst)
	e.history.add(v.Tick)
	e.window.sent(len(dst) - start)
	return Header{Tick: v.Tick, Base: e.history.base, Hash: hash, Partial: partial}, dst
}

// compare brings the slots in line with v and chooses all that are not settled. It returns the hash
// of what the viewer may see, and the encoded size of the chosen slots.
func (e *Encoder) compare(v *view.View, viewer Viewer) (hash uint32, size int) {
	old, kept := e.slots, e.slots[:0]
	var spare *[]slot
	for i := range v.Entities {
		entity := &v.Entities[i]
		if !entity.Visible(viewer.Seat, viewer.Team) {
			continue
		}
		hash += entity.Term
		for ; len(old) > 0 && old[0].id < entity.ID; old = old[1:] {
			kept, size = e.keepRemoval(kept, size, old[0])
		}
		s := slot{id: entity.ID}
		if len(old) > 0 && old[0].id == entity.ID {
			s, old = old[0], old[1:]
			if s.index == gone || !same(&e.last.Entities[s.index], entity) {
				s.carried, s.settled = 0, false
			}
		} else if spare == nil && len(kept)+len(old) >= len(e.slots) && len(old) > 0 {
			// The new slot would overwrite one that is still to be read.
			spare = borrowSlots(old)
			old = *spare
		}
		s.index = int32(i)
		s.settled = s.settled || s.carried&e.history.acked != 0
		s.chosen = !s.settled
		if s.chosen {
			size += record{id: entity.ID, data: entity.Data}.size()
		}
		kept = append(kept, s)
	}
	for _, s := range old {
		kept, size = e.keepRemoval(kept, size, s)
	}
	if spare != nil {
		spareSlots.Put(spare)
	}
	e.slots, e.last = kept, v
	return hash, size
}

// keepRemoval keeps the slot of an entity that is out of view for as long as the viewer may hold it.
func (e *Encoder) keepRemoval(kept []slot, size int, s slot) ([]slot, int) {
	if s.index != gone {
		s.index, s.carried, s.settled = gone, 0, false
	}
	if !s.known || s.carried&e.history.acked != 0 {
		return kept, size
	}
	s.chosen = true
	return append(kept, s), size + record{id: s.id}.size()
}

func same(a, b *view.Entity) bool { return a.Term == b.Term && bytes.Equal(a.Data, b.Data) }

func (e *Encoder) recordOf(s *slot) record {
	if s.index == gone {
		return record{id: s.id, removed: true}
	}
	return record{id: s.id, data: e.last.Entities[s.index].Data}
}

// appendBody writes the chosen slots, and notes that they were carried.
func (e *Encoder) appendBody(dst []byte) []byte {
	previous := uint32(0)
	for i := range e.slots {
		s := &e.slots[i]
		s.carried <<= 1
		if s.chosen {
			s.carried |= 1
			s.known, s.urgency = true, 0
			dst, previous = e.recordOf(s).append(dst, previous), s.id
		} else if !e.Acked() {
			// A full snapshot wipes what earlier ones delivered.
			s.carried = 0
		}
	}
	return dst
}
