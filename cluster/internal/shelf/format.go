package shelf

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"path"
	"regexp"
	"strconv"

	"github.com/rally/rally/internal/base/blob"
	"github.com/rally/rally/internal/store"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

const root = "checkpoints"

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	wholeName  = regexp.MustCompile(`/(\d{1,19})-(\d{1,19})\.checkpoint$`)
	// partialName is what a node leaves in a folder if it dies in the middle of a write.
	partialName = regexp.MustCompile(`/\d+-\d+\.checkpoint\.\d+\.partial$`)
)

// Compare orders the checkpoints of a match, oldest first.
func Compare(a, b *storev1.Position) int {
	return cmp.Or(cmp.Compare(a.GetEpoch(), b.GetEpoch()), cmp.Compare(a.GetIndex(), b.GetIndex()))
}

func dirOf(id string) string { return path.Join(root, blob.Escape(id)) }

func nameOf(id string, position *storev1.Position) string {
	return fmt.Sprintf("%s/%06d-%d.checkpoint", dirOf(id), position.GetEpoch(), position.GetIndex())
}

// positionOf is nil for a name that is no checkpoint's.
func positionOf(name string) *storev1.Position {
	found := wholeName.FindStringSubmatch(name)
	if found == nil {
		return nil
	}
	epoch, _ := strconv.ParseUint(found[1], 10, 64)
	index, _ := strconv.ParseUint(found[2], 10, 64)
	return &storev1.Position{Epoch: epoch, Index: index}
}

func encode(stored *storev1.StoredCheckpoint) []byte {
	size := stored.SizeVT()
	data := make([]byte, size, size+crc32.Size)
	// Only a buffer of the wrong size can fail.
	_, _ = stored.MarshalToSizedBufferVT(data)
	return binary.LittleEndian.AppendUint32(data, crc32.Checksum(data, castagnoli))
}

func decode(data []byte) (*storev1.StoredCheckpoint, error) {
	size, stored := len(data)-crc32.Size, new(storev1.StoredCheckpoint)
	if size <= 0 || binary.LittleEndian.Uint32(data[size:]) != crc32.Checksum(data[:size], castagnoli) || stored.UnmarshalVT(data[:size]) != nil {
		return nil, fmt.Errorf("%w: it fails its checksum", ErrDamaged)
	}
	if stored.GetFormat() > store.Format {
		return nil, fmt.Errorf("needs a later release of Rally: %w", store.ErrNewerFormat)
	}
	return stored, nil
}
