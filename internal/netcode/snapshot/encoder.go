// Package snapshot turns a match's views into deltas for one viewer, and back.
//
// A change travels in every snapshot until one that carried it is acknowledged, and always as a value,
// or its low bits, and never as a difference. So a delta is valid on top of whatever the viewer has
// applied since its base, neither side keeps old views, and what a small budget lets through adds up
// from one snapshot to the next.
package snapshot

import (
	"sync"

	"github.com/rally/rally/internal/sim/view"
)

// Viewer is who a snapshot is for.
type Viewer = view.Viewer

// Limits says what the link can take.
type Limits struct {
	// Bytes bounds the body, except that an entity too large for it may travel alone. A Delta body may
	// pass it by a little. Zero means no bound.
	Bytes int
	// ThinLow sends low-priority changes in every fourth snapshot only.
	ThinLow bool
	// Final is for a view that no other follows soon, and a viewer who knows no revisions. The snapshot
	// is complete whatever its size, and so may be made again under the same stamp.
	Final bool
}

// Encoder makes the snapshots of one link. Its zero value is ready.
type Encoder struct {
	// Format must not change after the first snapshot.
	Format Format

	// slots has an entry, by rising id, for each entity that the viewer may hold or should.
	slots []slot
	// transfers are for some of the slots, and in no order.
	transfers []*transfer
	lastTag   uint16
	history   history
	window    window
	// completeFrom is the first of an unbroken run of complete snapshots of the last view, or 0.
	completeFrom Stamp
}

// scratch is what it takes to make one snapshot. Encoders share it, so that none holds a second table.
type scratch struct {
	sightings []view.Sighting
	slots     []slot
	// plans are parallel to the encoder's slots.
	plans  []plan
	writer deltaWriter
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// Ack notes that the viewer applied a snapshot. One that was not sent is ignored.
func (e *Encoder) Ack(stamp Stamp) { e.history.ack(stamp) }

// Settled reports whether the viewer is known to have all of the last view, or can be sent no more of it.
func (e *Encoder) Settled() bool {
	return e.completeFrom != 0 && e.history.base >= e.completeFrom || e.history.newest.Revision() == maxRevision
}

// Acked reports whether a snapshot has been acknowledged since the last Reset. Until then every
// snapshot is a full one.
func (e *Encoder) Acked() bool { return e.history.base != 0 }

// Reset forgets what the viewer holds, so that the next snapshot is a full one.
func (e *Encoder) Reset() {
	*e = Encoder{Format: e.Format, lastTag: e.lastTag, history: history{newest: e.history.newest}}
}

// Encode appends to dst the body of a snapshot that brings the viewer to v. Ticks must not fall from call to
// call, and the viewer must stay the same.
func (e *Encoder) Encode(dst []byte, v *view.View, viewer Viewer, limits Limits) (Header, []byte) {
	work, _ := scratches.Get().(*scratch)
	defer scratches.Put(work)
	hash := e.compare(v, viewer, work)
	budget, stamp := e.window.bound(limits.Bytes, &e.history), StampOf(v.Tick, 0)
	if limits.Final {
		budget, limits.ThinLow = 0, false
	} else if stamp <= e.history.newest {
		stamp = e.history.newest + 1
	}
	size, partial := e.plan(v.Tick, budget, work)
	room := e.roomBesideTransfers(budget)
	if (room > 0 && size > room) || limits.ThinLow {
		partial = e.choose(work.plans, room, limits.ThinLow) || partial
	}
	start := len(dst)
	if e.Format == Delta {
		dst = e.appendDelta(dst, budget, work)
	} else {
		dst = e.appendWhole(dst, work.plans)
	}
	e.noteSent(work.plans)
	if partial {
		e.completeFrom = 0
	} else if e.completeFrom.Tick() != v.Tick {
		e.completeFrom = stamp
	}
	e.history.add(stamp)
	e.window.sent(len(dst) - start)
	return Header{Tick: v.Tick, Revision: stamp.Revision(), Base: e.history.base.Tick(), Hash: hash, Partial: partial, Format: e.Format}, dst
}

func (e *Encoder) appendWhole(dst []byte, plans []plan) []byte {
	previous := uint32(0)
	for i := range e.slots {
		if s := &e.slots[i]; plans[i].chosen {
			dst, previous = s.record().append(dst, previous), s.id
		}
	}
	return dst
}

func (e *Encoder) appendDelta(dst []byte, budget int, work *scratch) []byte {
	e.choosePieces(budget, work.plans)
	records, lastID := 0, uint32(0)
	for i := range e.slots {
		if p := &work.plans[i]; p.chosen || p.hasPieces() {
			records, lastID = records+1, e.slots[i].id
		}
	}
	if records == 0 {
		return dst
	}
	w := &work.writer
	w.begin(dst, records, lastID)
	for i := range e.slots {
		switch s, p := &e.slots[i], &work.plans[i]; {
		case p.hasPieces():
			w.pieces(p.transfer)
		case !p.chosen:
		case s.entity == nil:
			w.remove(s.id)
		case p.patches:
			w.patch(s.entity, &p.difference)
		default:
			w.whole(s.entity)
		}
	}
	return w.align()
}

// noteSent notes what the snapshot has carried.
func (e *Encoder) noteSent(plans []plan) {
	for i := range e.slots {
		s := &e.slots[i]
		s.carried, s.sent = s.carried<<1, s.sent<<1
		switch {
		case plans[i].chosen:
			s.carried, s.sent = s.carried|1, s.sent|1
			s.known, s.urgency = true, 0
		case plans[i].transfer != nil:
			s.known = true
		case !e.Acked():
			// A full snapshot wipes what earlier ones delivered.
			s.carried, s.sent = 0, 0
		}
	}
}
