//go:build unix

package testcluster

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// ErrNoHistory means that git's history lacks the last release, as in a shallow clone.
var ErrNoHistory = errors.New("the released commit is not in git's history")

// noHistoryStatus is how compat/released.sh says so.
const noHistoryStatus = 3

// Build is one version of Rally.
type Build struct {
	// Source is the root of its source tree, and Binary its cmd/rally.
	Source, Binary string
}

// Released builds the last release from git's history, once.
var Released = sync.OnceValues(func() (Build, error) {
	root, err := Root()
	if err != nil {
		return Build{}, err
	}
	output, err := exec.Command("bash", filepath.Join(root, "compat", "released.sh")).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		if exit.ExitCode() == noHistoryStatus {
			return Build{}, ErrNoHistory
		}
		err = fmt.Errorf("%w\n%s", err, exit.Stderr)
	}
	if err != nil {
		return Build{}, fmt.Errorf("unpack the last release: %w", err)
	}
	source := strings.TrimSpace(string(output))
	// The repository around the source is at another commit, which must not be stamped on it.
	binary, err := compile(source, "-buildvcs=false")
	return Build{source, binary}, err
})
