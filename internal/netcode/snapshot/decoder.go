package snapshot

import (
	"bytes"
	"errors"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/sim/view"
)

// Why a snapshot was not applied. After any but ErrStale, ask for a full one.
var (
	ErrStale       = errors.New("the snapshot is not newer than the one held")
	ErrUnknownBase = errors.New("the snapshot builds on one that is not held")
	ErrHash        = errors.New("the snapshot's hash does not match")
)

// maxHeld bounds what a decoder holds, counted as game.MaxView is. Removals may lag behind
// additions while snapshots are partial.
const maxHeld = 4 * game.MaxView

// Entity is one thing that a viewer holds.
type Entity struct {
	ID   uint32
	Data []byte
}

// Decoder holds a viewer's entities within one epoch. Its zero value is ready.
type Decoder struct {
	entities []Entity
	tick     uint64
	hash     uint32
	size     int
}

// Tick is that of the newest snapshot applied, or zero.
func (d *Decoder) Tick() uint64 { return d.tick }

// Entities are sorted by id. Neither the slice nor the data is ever written again.
func (d *Decoder) Entities() []Entity { return d.entities }

// Apply applies a whole snapshot, and keeps no reference to the body. An error changes nothing.
func (d *Decoder) Apply(h Header, body []byte) error {
	next := *d
	switch {
	case h.Tick <= d.tick:
		return ErrStale
	case h.Base == 0:
		next = Decoder{}
	case h.Base > d.tick:
		return ErrUnknownBase
	}
	if err := next.merge(body); err != nil {
		return err
	}
	if !h.Partial && next.hash != h.Hash {
		return ErrHash
	}
	next.tick = h.Tick
	*d = next
	return nil
}

func (d *Decoder) merge(body []byte) error {
	if len(body) == 0 {
		return nil
	}
	old := d.entities
	merged := make([]Entity, 0, len(old))
	var r record
	for first := true; len(body) > 0; first = false {
		var err error
		if r, body, err = readRecord(body, r.id, first); err != nil {
			return err
		}
		for len(old) > 0 && old[0].ID < r.id {
			merged, old = append(merged, old[0]), old[1:]
		}
		if len(old) > 0 && old[0].ID == r.id {
			d.hash -= view.Term(r.id, old[0].Data)
			d.size -= len(old[0].Data) + 8
			old = old[1:]
		}
		if r.removed {
			continue
		}
		// Each entity gets its own copy: one that never changes must not pin a whole body.
		merged = append(merged, Entity{ID: r.id, Data: bytes.Clone(r.data)})
		d.hash += view.Term(r.id, r.data)
		d.size += len(r.data) + 8
		if d.size > maxHeld {
			return ErrMalformed
		}
	}
	merged = append(merged, old...)
	d.entities = merged
	return nil
}
