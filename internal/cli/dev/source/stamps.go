package source

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Stamps are the sizes and times of files, by path. Comparing them sees what a watch on files would miss: a
// save by renaming, a new folder, or a change on a mounted disk.
type Stamps map[string]Stamp

// Stamp is zero for a file that is not there.
type Stamp struct{ Size, Changed int64 }

// StampOf follows links.
func StampOf(path string) Stamp {
	info, err := os.Stat(path)
	if err != nil {
		return Stamp{}
	}
	return Stamp{info.Size(), info.ModTime().UnixNano()}
}

// Scan stamps the wanted files under a folder, but for hidden ones, an editor's own, and npm's.
func Scan(dir string, wanted func(name string) bool) Stamps {
	stamps := Stamps{}
	_ = fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return nil //nolint:nilerr // What has just gone is a change like any other.
		}
		name := entry.Name()
		passed := name[0] == '.' || name[0] == '#' || strings.HasSuffix(name, "~") || name == "node_modules"
		switch {
		case passed && entry.IsDir():
			return fs.SkipDir
		case !passed && !entry.IsDir() && wanted(name):
			path = filepath.Join(dir, path)
			stamps[path] = StampOf(path)
		}
		return nil
	})
	return stamps
}
