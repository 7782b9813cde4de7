package link

import (
	"bytes"
	"slices"

	"github.com/rally/rally/internal/netcode/reliable"
	"github.com/rally/rally/internal/sim/schema"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

const maxSchemaPieces = schema.MaxSize/reliable.SchemaPieceSize + 1

// collect takes a piece of the schema, and returns the answer that was waiting for it, if it was the last.
func (c *claim) collect(piece *wirev1.SchemaPiece) (welcome []byte) {
	if piece == nil || piece.Index >= piece.Count || piece.Count > maxSchemaPieces {
		return nil
	}
	if len(c.pieces) != int(piece.Count) {
		c.pieces = make([][]byte, piece.Count)
	}
	c.pieces[piece.Index] = append([]byte{}, piece.Data...)
	if c.hasAllPieces() {
		welcome, c.welcome = c.welcome, nil
	}
	return welcome
}

func (c *claim) hasAllPieces() bool {
	return len(c.pieces) > 0 && !slices.ContainsFunc(c.pieces, func(piece []byte) bool { return piece == nil })
}

// learnSchema reports whether the client has the schema that a welcome names. If not, it keeps the packet.
func (c *claimer) learnSchema(w *wirev1.Welcome, packet []byte) bool {
	switch {
	case w.SchemaHash == 0:
		c.schema = nil
		return true
	case c.schema != nil && c.schema.Hash == w.SchemaHash:
		return true
	case !c.pending.hasAllPieces():
		c.pending.welcome = bytes.Clone(packet)
		return false
	}
	// One that this release cannot read leaves the client with the bytes alone.
	c.schema, _ = schema.Parse(slices.Concat(c.pending.pieces...))
	return true
}
