package replay

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

var (
	plainID     = regexp.MustCompile(`^[A-Za-z0-9_-]{1,100}$`)
	segmentName = regexp.MustCompile(`^\d+-[A-Z2-7]{8}\.replay$`)
)

// matchFolder holds the segments of one match. No id can name a path outside dir.
func matchFolder(dir, matchID string) string {
	if !plainID.MatchString(matchID) {
		matchID = fmt.Sprintf("~%x", sha256.Sum256([]byte(matchID)))
	}
	return filepath.Join(dir, matchID)
}

// createSegment never opens a file that exists, even when two nodes try for one epoch.
func createSegment(dir, matchID string, epoch uint64) (*os.File, error) {
	folder := matchFolder(dir, matchID)
	if err := os.MkdirAll(folder, 0o750); err != nil {
		return nil, err
	}
	name := fmt.Sprintf("%06d-%s.replay", epoch, rand.Text()[:8])
	return os.OpenFile(filepath.Join(folder, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o640)
}

// listSegments leaves out every file that a recorder did not name.
func listSegments(folder string) ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(folder)
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool {
		return !entry.Type().IsRegular() || !segmentName.MatchString(entry.Name())
	}), err
}
