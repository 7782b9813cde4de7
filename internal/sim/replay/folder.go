package replay

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/rally/rally/internal/base/blob"
)

var segmentName = regexp.MustCompile(`^\d+-[A-Z2-7]{8}\.replay$`)

// Folder is an Archive with a folder for each match, and in that a file for each segment.
type Folder string

// matchFolder holds the segments of one match. No id can name a path outside dir.
func matchFolder(dir, matchID string) string { return filepath.Join(dir, blob.Escape(matchID)) }

// newSegmentName differs even when two nodes try for one epoch.
func newSegmentName(epoch uint64) string {
	return fmt.Sprintf("%06d-%s.replay", epoch, rand.Text()[:8])
}

func (f Folder) create(_ *Recorder, matchID string, epoch uint64) (io.WriteCloser, error) {
	return createSegment(string(f), matchID, epoch)
}

// createSegment never opens a file that exists.
func createSegment(dir, matchID string, epoch uint64) (*os.File, error) {
	folder := matchFolder(dir, matchID)
	if err := os.MkdirAll(folder, 0o750); err != nil {
		return nil, err
	}
	return os.OpenFile(filepath.Join(folder, newSegmentName(epoch)), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o640)
}

// listSegments leaves out every file that a recorder did not name.
func listSegments(folder string) ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(folder)
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool {
		return !entry.Type().IsRegular() || !segmentName.MatchString(entry.Name())
	}), err
}

func (f Folder) open(_ context.Context, matchID string) (segments []io.ReadCloser, _ error) {
	folder := matchFolder(string(f), matchID)
	entries, err := listSegments(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		file, err := os.Open(filepath.Join(folder, entry.Name()))
		if errors.Is(err, fs.ErrNotExist) {
			continue // swept since it was listed
		} else if err != nil {
			return segments, err
		}
		segments = append(segments, file)
	}
	return segments, nil
}

func (f Folder) survey(ctx context.Context) (matches []storedMatch, _ error) {
	folders, err := os.ReadDir(string(f))
	for _, folder := range folders {
		if !folder.IsDir() || ctx.Err() != nil {
			continue
		}
		match := storedMatch{folder: filepath.Join(string(f), folder.Name())}
		segments, _ := listSegments(match.folder) // one that cannot be read is not ours to delete
		for _, segment := range segments {
			if info, err := segment.Info(); err == nil {
				match.count(info.Size(), info.ModTime())
			}
		}
		if !match.written.IsZero() {
			matches = append(matches, match)
		}
	}
	return matches, err
}

func (Folder) remove(_ context.Context, match storedMatch) (err error) {
	segments, _ := listSegments(match.folder)
	for _, segment := range segments {
		if failure := os.Remove(filepath.Join(match.folder, segment.Name())); err == nil && !errors.Is(failure, fs.ErrNotExist) {
			err = failure
		}
	}
	_ = os.Remove(match.folder) // stays if someone keeps other files in it
	return err
}
