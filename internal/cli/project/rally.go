package project

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/rally/rally/internal/version"
)

const (
	module = "github.com/rally/rally"
	// advice ends each error that a copy of the source would mend.
	advice = "get Rally's source (git clone https://" + module + "), and run this again with --rally and that folder"
)

var declaresRally = regexp.MustCompile(`(?m)^module ` + regexp.QuoteMeta(module) + `\s*$`)

// Rally is the source that a new project builds on.
type Rally struct {
	// Checkout is the folder that go.mod points to. It is empty for a Version that Go fetches.
	Checkout, Version string

	// A project starts with Rally's own requirements and sums, so that it builds at once, on what was tested.
	requirements struct {
		Go      string
		Require []struct{ Path, Version string }
	}
	sums []byte
}

// Find takes a folder or a version. With neither, it looks for the source that this binary was built from.
func Find(ctx context.Context, wanted string) (*Rally, error) {
	if _, err := exec.LookPath("go"); err != nil {
		return nil, errors.New("a game needs Go, and there is no go on the PATH: install it from https://go.dev/dl")
	}
	if wanted == "" {
		_, thisFile, _, _ := runtime.Caller(0)
		// A build from a checkout with changes knows only the commit under them.
		wanted = cmp.Or(checkoutAbove(thisFile), strings.TrimSuffix(version.String(), "+dirty"))
	}
	if wanted == "devel" {
		self, _ := os.Executable()
		here, _ := os.Getwd()
		if wanted = cmp.Or(checkoutAbove(self), checkoutAbove(here)); wanted == "" {
			return nil, errors.New("this binary does not know which version of Rally it is, and its source is not here: " + advice)
		}
	}
	if _, err := os.Stat(wanted); err != nil && !strings.ContainsAny(wanted, `/\`) {
		return fetch(ctx, wanted)
	}
	dir, err := filepath.Abs(wanted)
	if err != nil || !isRally(dir) {
		return nil, fmt.Errorf("--rally: %s does not hold Rally's go.mod", wanted)
	}
	r := &Rally{Checkout: dir, Version: "v0.0.0"}
	return r, r.read(ctx, dir)
}

func isRally(dir string) bool {
	goMod, _ := os.ReadFile(filepath.Join(dir, "go.mod"))
	return declaresRally.Match(goMod)
}

// checkoutAbove passes over the module cache, whose folders are named for their versions, and may be cleared.
func checkoutAbove(path string) string {
	for ; filepath.IsAbs(path) && path != filepath.Dir(path); path = filepath.Dir(path) {
		if isRally(path) && !strings.HasPrefix(filepath.Base(path), "rally@v") {
			return path
		}
	}
	return ""
}

func fetch(ctx context.Context, wanted string) (*Rally, error) {
	var fetched struct{ Version, Dir, Sum, GoModSum, Error string }
	if err := goJSON(ctx, &fetched, "mod", "download", "-json", module+"@"+wanted); err != nil {
		return nil, fmt.Errorf("cannot fetch Rally %s (%s); %s", wanted, cmp.Or(fetched.Error, err.Error()), advice)
	}
	r := &Rally{Version: fetched.Version}
	r.sums = fmt.Appendf(nil, "%[1]s %[2]s %[3]s\n%[1]s %[2]s/go.mod %[4]s\n", module, r.Version, fetched.Sum, fetched.GoModSum)
	return r, r.read(ctx, fetched.Dir)
}

func (r *Rally) read(ctx context.Context, dir string) error {
	if _, err := os.Stat(filepath.Join(dir, "examples", "starter")); err != nil {
		return fmt.Errorf("the Rally in %s is too old for this project: %s", dir, advice)
	}
	sums, err := os.ReadFile(filepath.Join(dir, "go.sum"))
	r.sums = append(sums, r.sums...)
	return cmp.Or(err, goJSON(ctx, &r.requirements, "mod", "edit", "-json", filepath.Join(dir, "go.mod")))
}

func (r *Rally) goMod(path string) []byte {
	text := fmt.Appendf(nil, "module %s\n\ngo %s\n\nrequire %s %s\n\n", path, r.requirements.Go, module, r.Version)
	if r.Checkout != "" {
		text = fmt.Appendf(text, "// To build without this folder, remove the line, and run: go get %s@latest\n", module)
		text = fmt.Appendf(text, "replace %s => %q\n\n", module, filepath.ToSlash(r.Checkout))
	}
	text = append(text, "require (\n"...)
	for _, required := range r.requirements.Require {
		text = fmt.Appendf(text, "\t%s %s // indirect\n", required.Path, required.Version)
	}
	return append(text, ")\n"...)
}

// goJSON runs go outside any module, and decodes what it prints, even if it fails.
func goJSON(ctx context.Context, into any, args ...string) error {
	var complaint bytes.Buffer
	command := exec.CommandContext(ctx, "go", args...)
	command.Dir, command.Env, command.Stderr = os.TempDir(), append(os.Environ(), "GOWORK=off", "GIT_TERMINAL_PROMPT=0"), &complaint
	output, err := command.Output()
	if undecoded := json.Unmarshal(output, into); err == nil {
		return undecoded
	}
	return fmt.Errorf("go %s: %s", strings.Join(args[:2], " "), cmp.Or(strings.TrimSpace(complaint.String()), err.Error()))
}
