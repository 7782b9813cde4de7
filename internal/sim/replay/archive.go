package replay

import (
	"context"
	"io"

	"github.com/rally/rally/internal/base/blob"
)

// Archive is where segments are kept.
type Archive interface {
	// create starts a segment that no other owner writes to. Its writer may count on the recorder to
	// limit what it holds.
	create(r *Recorder, matchID string, epoch uint64) (io.WriteCloser, error)
	// open gives the segments of a match. The caller closes them, also after an error.
	open(ctx context.Context, matchID string) ([]io.ReadCloser, error)
	// survey lists the matches, and remove deletes one.
	survey(ctx context.Context) ([]storedMatch, error)
	remove(ctx context.Context, match storedMatch) error
}

// In is the archive in a node's storage. In a folder it is laid out as a Folder, so that one can become the other.
func In(storage blob.Store) Archive {
	if folder, ok := storage.(*blob.Folder); ok {
		return Folder(folder.String())
	}
	return bucket{storage}
}
