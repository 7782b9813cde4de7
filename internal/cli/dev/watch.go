package dev

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rally/rally/internal/base/wait"
	"github.com/rally/rally/internal/cli/dev/source"
)

// lookEvery is also how long files must lie still, so that a burst of saves is one change.
const lookEvery = 150 * time.Millisecond

// watcher turns changes of the source and the config file into releases.
type watcher struct {
	*cluster
	program *source.Program
	// seen are the files as they were when the last build began. inputs are those that Sources leaves out.
	seen   source.Stamps
	inputs []string
	builds int
}

// first gives the release to begin with. Only a binary that `go run` has just made is sure to be up to date.
func (w *watcher) first(ctx context.Context, self string) (*release, error) {
	w.seen = w.stamps()
	if !w.program.Self || !w.options.JustBuilt {
		w.options.Log.Info("building")
		return w.build(ctx, 1)
	}
	return w.releaseOf(self, 1)
}

func (w *watcher) stamps() source.Stamps {
	stamps := w.program.Sources()
	for _, path := range w.inputs {
		stamps[path] = source.StampOf(path)
	}
	stamps[w.options.ConfigFile] = source.StampOf(w.options.ConfigFile)
	return stamps
}

// findInputs leaves out the page's files, which are served from their folder even if the program embeds them.
func (w *watcher) findInputs(ctx context.Context) {
	page, _ := filepath.Abs(w.options.Web)
	for _, path := range w.program.Inputs(ctx) {
		isPage := w.options.Web != "" && strings.HasPrefix(path, page+string(filepath.Separator))
		if _, known := w.seen[path]; !known && !isPage {
			w.inputs, w.seen[path] = append(w.inputs, path), source.StampOf(path)
		}
	}
}

func (w *watcher) run(ctx context.Context) {
	for w.findInputs(ctx); awaitChange(ctx, &w.seen, w.stamps); w.findInputs(ctx) {
		began := time.Now()
		w.board.update(func(s *status) { s.Building, s.Notice = true, "" })
		w.options.Log.Info("building")
		err := w.rebuild(ctx, began)
		if ctx.Err() != nil {
			return
		}
		w.board.update(func(s *status) {
			if s.Building, s.Problem = false, ""; err != nil {
				s.Problem = err.Error()
			}
		})
		if err != nil {
			fmt.Fprintf(w.options.NodeOutput, "\n%v\n\nThe last good build plays on.\n\n", err)
		}
	}
}

func (w *watcher) rebuild(ctx context.Context, began time.Time) error {
	old := w.release.Load()
	next, err := w.build(ctx, old.number+1)
	if err != nil {
		return err
	}
	defer func() {
		for _, r := range []*release{old, next} {
			if r != w.release.Load() && filepath.Dir(r.binary) == w.dir {
				_ = os.Remove(r.binary)
			}
		}
	}()
	if next.digest == old.digest {
		w.options.Log.Info("nothing has changed", "build", old.number)
		return nil
	}
	if err := w.rehearse(ctx, next); err != nil {
		return err
	}
	return w.replace(ctx, next, func() {
		w.board.update(func(s *status) { s.Build, s.Building, s.Problem = next.number, false, "" })
		w.options.Log.Info("matches are on the new build", "build", next.number, "took", time.Since(began).Round(100*time.Millisecond))
	})
}

func (w *watcher) build(ctx context.Context, number uint32) (*release, error) {
	w.builds++
	// Windows runs no file without the suffix, and elsewhere it does no harm.
	binary := filepath.Join(w.dir, fmt.Sprintf("build-%d.exe", w.builds))
	if err := w.program.Build(ctx, binary); err != nil {
		return nil, err
	}
	return w.releaseOf(binary, number)
}

// releaseOf copies the config file, so that a node which restarts does not meet an edit that was turned down.
func (w *watcher) releaseOf(binary string, number uint32) (*release, error) {
	r := &release{binary: binary, number: number}
	code, err := os.ReadFile(binary)
	if err != nil {
		return nil, err
	}
	var config []byte
	if w.options.ConfigFile != "" {
		if config, err = os.ReadFile(w.options.ConfigFile); err != nil {
			return nil, fmt.Errorf("read the config: %w", err)
		}
		r.config, r.configCopy = w.options.ConfigFile, filepath.Join(w.dir, fmt.Sprintf("config-%d.yaml", number))
		err = os.WriteFile(r.configCopy, config, 0o600)
	}
	r.digest = sha256.Sum256(append(code, config...))
	return r, err
}

// watchPage has open pages reload when their files change.
func (c *cluster) watchPage(ctx context.Context) {
	stamps := func() source.Stamps {
		return source.Scan(c.options.Web, func(name string) bool { return !strings.HasSuffix(name, ".go") })
	}
	seen := stamps()
	for awaitChange(ctx, &seen, stamps) {
		c.board.update(func(s *status) { s.Page = rand.Text() })
	}
}

// awaitChange returns once the files differ from those seen and have settled, or with false once ctx has ended.
func awaitChange(ctx context.Context, seen *source.Stamps, look func() source.Stamps) bool {
	for before := *seen; wait.Sleep(ctx, lookEvery); {
		now := look()
		if maps.Equal(now, before) && !maps.Equal(now, *seen) {
			*seen = now
			return true
		}
		before = now
	}
	return false
}
