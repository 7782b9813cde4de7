// Package project writes a new game's folder.
package project

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rally/rally/deploy/k8s"
	"github.com/rally/rally/examples"
)

// kept are the files that a repository often begins with. The folder's own stand.
var kept = []string{"README.md", ".gitignore"}

// harmless are what a folder may hold and still count as empty, beside hidden files.
var harmless = regexp.MustCompile(`(?i)^(\.|readme|licen[sc]e|copying|thumbs\.db$|desktop\.ini$)`)

// Check says why a project cannot go in a folder.
func Check(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("%s cannot hold a project: %w", dir, err)
	}
	for _, entry := range entries {
		if !harmless.MatchString(entry.Name()) {
			return fmt.Errorf("%s is not empty (it has %s): name a new folder, or an empty one", dir, entry.Name())
		}
	}
	return nil
}

// Write overwrites nothing, and lists the files of the folder's own that it left in place.
func Write(dir string, rally *Rally) (left []string, err error) {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	name := nameFor(filepath.Base(absolute))
	files := map[string][]byte{"go.mod": rally.goMod("example.com/" + name), "go.sum": rally.sums}
	if err := cmp.Or(gather(files, examples.Starter, "starter", ""), gather(files, k8s.Files, ".", "deploy")); err != nil {
		return nil, err
	}
	files[".gitignore"] = bytes.Replace(files[".gitignore"], []byte("/starter"), []byte("/"+name), 1)
	for _, file := range slices.Sorted(maps.Keys(files)) {
		switch err := create(filepath.Join(dir, file), files[file]); {
		case errors.Is(err, fs.ErrExist) && slices.Contains(kept, file):
			left = append(left, file)
		case err != nil:
			return nil, err
		}
	}
	return left, nil
}

func gather(files map[string][]byte, from fs.FS, root, to string) error {
	return fs.WalkDir(from, root, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path.Join(to, strings.TrimPrefix(name, root+"/"))], err = fs.ReadFile(from, name)
		}
		return err
	})
}

func create(name string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return cmp.Or(err, file.Close())
}

var (
	separators = regexp.MustCompile(`[^a-z0-9]+`)
	// unusable names mean something else to Go or Windows, or would give a binary the name of one of the project's folders.
	unusable = regexp.MustCompile(`^(|v\d+|vendor|internal|web|deploy|con|prn|aux|nul|com\d|lpt\d)$`)
)

// nameFor gives the last part of the module's path, which is also the binary's name.
func nameFor(folder string) string {
	name := strings.Trim(separators.ReplaceAllString(strings.ToLower(folder), "-"), "-")
	if unusable.MatchString(name) {
		return "game"
	}
	return name
}
