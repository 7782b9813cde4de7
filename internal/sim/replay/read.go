package replay

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/rally/rally/internal/sim"
	"github.com/rally/rally/internal/sim/schema"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// Part is one record of a replay. Just one of its fields is set, or the first two.
type Part struct {
	// Epoch and Node are those of the owner whose parts follow. The first release recorded no Node.
	Epoch      uint64
	Node       string
	Checkpoint *logv1.Checkpoint
	Schema     *schema.Schema
	Entry      *logv1.Entry
	// Damage says why an owner's segment stops here.
	Damage string
}

// Parts reads a replay without its game. An error is the last thing that it yields.
func Parts(file io.Reader) iter.Seq2[Part, error] {
	return func(yield func(Part, error) bool) {
		r, err := newReader(file)
		for err == nil {
			var next record
			var part Part
			if next, err = r.next(); err == nil {
				part, err = decodePart(next)
			}
			if err == nil && part != (Part{}) && !yield(part, nil) {
				return
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(Part{}, err)
		}
	}
}

func decodePart(r record) (part Part, err error) {
	switch r.kind {
	case kindOwner:
		part.Epoch, part.Node = r.number, string(r.data)
	case kindNote:
		part.Damage = string(r.data)
	case kindCheckpoint:
		part.Checkpoint, err = sim.DecodeCheckpoint(slices.Clone(r.data))
	case kindSchema:
		part.Schema, err = schema.Parse(slices.Clone(r.data))
	case kindEntry:
		part.Entry = new(logv1.Entry)
		err = part.Entry.UnmarshalVT(r.data)
	}
	if err != nil {
		err = fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	return part, err
}
