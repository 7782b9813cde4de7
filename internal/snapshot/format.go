package snapshot

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/view"
)

// The tags of wirev1.Snapshot and wirev1.Entity. They are written by hand, straight from the view,
// because building the generated message first would allocate for every viewer.
const (
	tagBase    = 1<<3 | byte(protowire.VarintType)
	tagHash    = 2<<3 | byte(protowire.Fixed32Type)
	tagEntity  = 3<<3 | byte(protowire.BytesType)
	tagRemoved = 4<<3 | byte(protowire.VarintType)
	tagPartial = 5<<3 | byte(protowire.VarintType)

	tagID   = 1<<3 | byte(protowire.VarintType)
	tagData = 2<<3 | byte(protowire.BytesType)
)

// headerSize is the most that base, hash and partial take.
const headerSize = 11 + 5 + 2

// FragmentSize is the length of every piece of a snapshot but the last.
const FragmentSize = 1000

func bodySize(e *view.Entity) int {
	return 2 + protowire.SizeVarint(uint64(e.ID)) + protowire.SizeBytes(len(e.Data))
}

func entitySize(e *view.Entity) int { return 1 + protowire.SizeBytes(bodySize(e)) }

func removalSize(id uint32) int { return 1 + protowire.SizeVarint(uint64(id)) }

func appendEntity(dst []byte, e *view.Entity) []byte {
	dst = protowire.AppendVarint(append(dst, tagEntity), uint64(bodySize(e)))
	dst = protowire.AppendVarint(append(dst, tagID), uint64(e.ID))
	return protowire.AppendBytes(append(dst, tagData), e.Data)
}

// maxEncoded bounds an encoded snapshot. A view at game.MaxView, with the framing of its entities
// and the removal of as many others, stays below it.
const maxEncoded = 3 * game.MaxView
