package snapshot

import (
	"encoding/binary"
	"errors"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/rally/rally/game"
)

// maxBody leaves room for a view at game.MaxView and the removal of as many other entities.
const maxBody = 2 * game.MaxView

// ErrMalformed means that a snapshot breaks the format or its limits.
var ErrMalformed = errors.New("malformed snapshot")

// Header is what a wirev1.Snapshot says about its body.
type Header struct {
	// Base is zero for a full snapshot.
	Tick, Base uint64
	// Revision counts the earlier snapshots of the tick.
	Revision uint32
	Hash     uint32
	// Partial means that some changes were left out, so that Hash does not apply.
	Partial bool
	Format  Format
}

// maxRevision is more than a view needs to arrive over the thinnest link.
const maxRevision = 1<<revisionBits - 1

const revisionBits = 12

// Stamp orders the snapshots of an epoch. It is 0 for none.
type Stamp uint64

// StampOf takes any numbers that a peer sends.
func StampOf(tick uint64, revision uint32) Stamp {
	return Stamp(min(tick, math.MaxUint64>>revisionBits)<<revisionBits | uint64(min(revision, maxRevision)))
}

func (s Stamp) Tick() uint64     { return uint64(s >> revisionBits) }
func (s Stamp) Revision() uint32 { return uint32(s & maxRevision) }

// Stamp is that of the snapshot.
func (h Header) Stamp() Stamp { return StampOf(h.Tick, h.Revision) }

// Format is how a body is written. It is the same for all of a link's.
type Format uint8

const (
	// Whole sends all of an entity that has changed. Every client reads it.
	Whole Format = iota
	// Delta sends the bytes that have changed, and a large entity in pieces.
	Delta
)

// record is one entry of a Whole body: an entity's new data, or its removal.
type record struct {
	data    []byte
	id      uint32
	removed bool
}

// size is the most that the record takes in a body, where only its distance from the last id is kept.
func (r record) size() int {
	return protowire.SizeVarint(uint64(r.id)) + protowire.SizeVarint(uint64(len(r.data))+1) + len(r.data)
}

func (r record) append(body []byte, previous uint32) []byte {
	body = binary.AppendUvarint(body, uint64(r.id-previous))
	if r.removed {
		return append(body, 0)
	}
	return append(binary.AppendUvarint(body, uint64(len(r.data))+1), r.data...)
}

func readWhole(body []byte, m *merger) (err error) {
	var r record
	for first := true; len(body) > 0; first = false {
		r, body, err = readRecord(body, r.id, first)
		switch {
		case err != nil:
			return err
		case r.removed:
			m.remove(r.id)
		case !m.put(r.id, r.data):
			return ErrMalformed
		}
	}
	return nil
}

// readRecord takes the first record off a body. The one before it, if any, had the id previous.
func readRecord(body []byte, previous uint32, first bool) (r record, rest []byte, err error) {
	gap, n := binary.Uvarint(body)
	if n <= 0 || gap > uint64(math.MaxUint32-previous) || (gap == 0 && !first) {
		return r, nil, ErrMalformed
	}
	body = body[n:]
	length, n := binary.Uvarint(body)
	if n <= 0 || length > uint64(len(body)-n)+1 {
		return r, nil, ErrMalformed
	}
	body = body[n:]
	r.id, r.removed = previous+uint32(gap), length == 0
	if r.removed {
		return r, body, nil
	}
	r.data = body[: length-1 : length-1]
	return r, body[length-1:], nil
}
