package replay

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// recentlyWritten is how long after its last write a match may still be running on some node.
const recentlyWritten = time.Minute

type storedMatch struct {
	folder   string
	segments []fs.DirEntry
	bytes    int64
	written  time.Time
}

// sweep deletes whole matches, oldest first, until the folder is within its limits. Every node
// sweeps, so any file may vanish meanwhile.
func sweep(dir string, settings Settings, now time.Time) error {
	matches, err := survey(dir)
	var total int64
	for _, match := range matches {
		total += match.bytes
	}
	slices.SortFunc(matches, func(a, b storedMatch) int { return a.written.Compare(b.written) })
	for _, match := range matches {
		age := now.Sub(match.written)
		if age < recentlyWritten || age <= settings.MaxAge && total <= settings.MaxBytes {
			break
		}
		total -= match.bytes
		for _, segment := range match.segments {
			if failure := os.Remove(filepath.Join(match.folder, segment.Name())); err == nil && !errors.Is(failure, fs.ErrNotExist) {
				err = failure
			}
		}
		_ = os.Remove(match.folder) // stays if someone keeps other files in it
	}
	return err
}

func survey(dir string) ([]storedMatch, error) {
	folders, err := os.ReadDir(dir)
	var matches []storedMatch
	for _, folder := range folders {
		if !folder.IsDir() {
			continue
		}
		match := storedMatch{folder: filepath.Join(dir, folder.Name())}
		match.segments, _ = listSegments(match.folder) // one that cannot be read is not ours to delete
		for _, segment := range match.segments {
			if info, err := segment.Info(); err == nil {
				match.bytes += info.Size()
				if info.ModTime().After(match.written) {
					match.written = info.ModTime()
				}
			}
		}
		if len(match.segments) > 0 {
			matches = append(matches, match)
		}
	}
	return matches, err
}
