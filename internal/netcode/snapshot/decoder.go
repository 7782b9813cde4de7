package snapshot

import (
	"errors"

	"github.com/rally/rally/game"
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
	stamp    Stamp
	hash     uint32
	size     int
	arrivals arrivals
	reopened bool
	// updates counts the entities that the last snapshot added or changed.
	updates int
}

// Tick is that of the newest snapshot applied, or zero.
func (d *Decoder) Tick() uint64 { return d.stamp.Tick() }

// Stamp is that of the same snapshot.
func (d *Decoder) Stamp() Stamp { return d.stamp }

// Entities are sorted by id. Neither the slice nor the data is ever written again. An entity that has
// not changed keeps its very bytes.
func (d *Decoder) Entities() []Entity { return d.entities }

// Updates counts the entities that the last snapshot added or changed.
func (d *Decoder) Updates() int { return d.updates }

// Reopen is for a new link, whose first snapshot may be of the very tick that is held.
func (d *Decoder) Reopen() { d.reopened = true }

// Wants tells whether a snapshot is new.
func (d *Decoder) Wants(h Header) bool {
	return h.Stamp() > d.stamp || d.reopened && h.Tick == d.Tick() && h.Tick != 0
}

// Apply applies a whole snapshot, and keeps no reference to the body. An error leaves the entities as they were.
func (d *Decoder) Apply(h Header, body []byte) error {
	m := merger{old: d.entities, hash: d.hash, size: d.size, replaces: h.Base == 0}
	switch {
	case !d.Wants(h):
		return ErrStale
	case h.Base > d.Tick():
		return ErrUnknownBase
	case m.replaces:
		d.arrivals, m.hash, m.size = nil, 0, 0
	}
	var err error
	switch {
	case len(body) == 0:
	case h.Format == Delta:
		err = readDelta(body, &m, &d.arrivals)
	default:
		err = readWhole(body, &m)
	}
	entities := m.finish()
	switch {
	case err != nil:
		return err
	case !h.Partial && m.hash != h.Hash:
		return ErrHash
	}
	d.entities, d.stamp, d.hash, d.size, d.updates = entities, h.Stamp(), m.hash, m.size, m.updates
	d.reopened = false
	return nil
}
