//go:build unix

package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rally/rally/internal/cli/load"
	"github.com/rally/rally/internal/lab/child"
	"github.com/rally/rally/internal/testcluster"
)

// build is the last release, or the code under test.
type build struct {
	name string
	testcluster.Build
}

func bothBuilds(t *testing.T) (released, current build) {
	t.Helper()
	last, err := testcluster.Released()
	if errors.Is(err, testcluster.ErrNoHistory) {
		skipOutsideCI(t, err.Error())
	}
	root, rootErr := testcluster.Root()
	if err := errors.Join(err, rootErr); err != nil {
		t.Fatal(err)
	}
	return build{"released", last}, build{"current", testcluster.Build{Source: root, Binary: testcluster.Binary(t)}}
}

func skipOutsideCI(t *testing.T, reason string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

const esbuild, botsSource = "../node_modules/.bin/esbuild", "../compat/bots.ts"

func hasESBuild() bool {
	_, err := os.Stat(esbuild)
	return err == nil
}

// bundle links a program with this build's TypeScript client, and returns the script.
func (b build) bundle(t *testing.T, program string) string {
	t.Helper()
	if !hasESBuild() {
		skipOutsideCI(t, "the TypeScript client needs npm ci")
	}
	// The test cache does not see what esbuild reads, so look at those files from here too.
	sources := filepath.Join(b.Source, "client", "ts", "src")
	for _, path := range []string{sources, program} {
		if err := filepath.WalkDir(path, func(_ string, _ fs.DirEntry, err error) error { return err }); err != nil {
			t.Fatal(err)
		}
	}
	script := filepath.Join(t.TempDir(), "bots.mjs")
	output, err := exec.Command(esbuild, program, "--bundle", "--platform=node", "--format=esm", "--outfile="+script,
		"--alias:@rally/client="+filepath.Join(sources, "index.ts"), "--tsconfig-raw={}",
		// ws is CommonJS.
		`--banner:js=import { createRequire } from "node:module"; const require = createRequire(import.meta.url);`,
	).CombinedOutput()
	if err != nil {
		t.Fatalf("bundle the %s client: %v\n%s", b.name, err, output)
	}
	return script
}

// bots is a process that creates matches, plays and ends them, and fails if anything was lost.
type bots struct {
	*child.Process
	t              *testing.T
	name           string
	stdout, stderr bytes.Buffer
}

// goBots is this build's `rally load`, with two matches.
func (b build) goBots(t *testing.T, cluster *testcluster.Cluster, game, transport, seconds string) *bots {
	t.Helper()
	return startBots(t, b.name+" Go bots on "+transport, cluster.CommandOf(b.Binary, "load", "--json",
		"--players", "4", "--match-size", "2", "--commands-hz", "20", "--game", game, "--transport", transport, "--duration", seconds+"s"))
}

// typeScriptBots plays one match.
func (b build) typeScriptBots(t *testing.T, cluster *testcluster.Cluster, game, seconds string) *bots {
	t.Helper()
	return startBots(t, b.name+" TypeScript bots", cluster.CommandOf("node", b.bundle(t, botsSource), game, seconds))
}

func startBots(t *testing.T, name string, command *exec.Cmd) *bots {
	t.Helper()
	b := &bots{t: t, name: name}
	command.Stdout, command.Stderr = &b.stdout, &b.stderr
	process, err := child.Start(command)
	if err != nil {
		t.Fatal(err)
	}
	b.Process = process
	t.Cleanup(func() {
		process.Stop()
		if t.Failed() && b.stderr.Len() > 0 {
			t.Logf("the %s said: %s", name, strings.TrimSpace(b.stderr.String()))
		}
	})
	return b
}

// check waits for the bots to finish.
func (b *bots) check() (report load.Report) {
	b.t.Helper()
	testcluster.Eventually(b.t, "the "+b.name+" to finish", b.Exited)
	if err := b.Wait(); err != nil {
		b.t.Errorf("the %s failed: %v", b.name, err)
	} else if err := json.Unmarshal(b.stdout.Bytes(), &report); err != nil || report.Resyncs > 0 || report.BytesUp+report.CommandsSent == 0 {
		b.t.Errorf("the %s had a resync, or did not play: %s", b.name, &b.stdout)
	}
	return report
}
