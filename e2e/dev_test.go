//go:build unix

package e2e

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rally/rally/internal/cli/dev/devfile"
	"github.com/rally/rally/internal/lab/child"
	"github.com/rally/rally/internal/testcluster"
)

// devRun is a `rally dev`, with folders of its own.
type devRun struct {
	devfile.Cluster
	process *child.Process
	temp    string
	env     []string
}

func startDev(t *testing.T, args ...string) *devRun {
	t.Helper()
	return startDevWith(t, "", args...)
}

// startDevWith takes a name from testcluster.Games.
func startDevWith(t *testing.T, games string, args ...string) *devRun {
	t.Helper()
	run := &devRun{temp: t.TempDir()}
	run.env = []string{"TMPDIR=" + run.temp, "RALLY_DEV_STATE=" + filepath.Join(run.temp, "state")}
	command := testcluster.CommandWith(t, games, append([]string{"dev", "--json"}, args...)...)
	command.Env, command.Dir, command.Stderr = append(command.Env, run.env...), t.TempDir(), t.Output()
	stdout, err := command.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if run.process, err = child.Start(command); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(run.process.Stop)
	if err := json.NewDecoder(stdout).Decode(&run.Cluster); err != nil {
		t.Fatalf("rally dev printed no JSON: %v", err)
	}
	return run
}

// cli gives a command no address and no key.
func (run *devRun) cli(t *testing.T, args ...string) []byte {
	t.Helper()
	command := testcluster.Command(t, args...)
	command.Env, command.Stderr = append(command.Env, run.env...), t.Output()
	output, err := command.Output()
	if err != nil {
		t.Fatalf("rally %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return output
}

func (run *devRun) serving() bool {
	return slices.ContainsFunc(run.APIs(), func(api string) bool { return plainGet(api+"/healthz") != 0 })
}

func plainGet(url string) (status int) {
	response, err := http.Get(url)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.StatusCode
}

func TestDevFromStartToCtrlC(t *testing.T) {
	taken := testcluster.FreeAddress(t)
	busy, err := net.Listen("tcp", taken)
	if err != nil {
		t.Fatal(err)
	}
	defer busy.Close()
	run := startDev(t, "--port", strconv.Itoa(busy.Addr().(*net.TCPAddr).Port))
	if len(run.Nodes) != 3 || run.API == "http://"+taken || len(run.APIKey) < 32 {
		t.Fatalf("got %d nodes and the API at %s, want 3 and another port than the busy one", len(run.Nodes), run.API)
	}
	for _, page := range []string{run.Play, run.Console} {
		if status := plainGet(page); status != http.StatusOK {
			t.Errorf("%s gives status %d", page, status)
		}
	}

	for _, transport := range []string{"udp", "ws", "webtransport"} {
		var report struct {
			Joined       int
			CommandsSent int `json:"commands_sent"`
		}
		output := run.cli(t, "load", "--players=6", "--match-size=2", "--duration=1s", "--json", "--transport", transport)
		if err := json.Unmarshal(output, &report); err != nil || report.Joined != 6 || report.CommandsSent == 0 {
			t.Errorf("rally load over %s: %v\n%s", transport, err, output)
		}
	}

	first := run.Nodes[0]
	if err := syscall.Kill(first.PID, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	testcluster.Eventually(t, "the node to die", func() bool { return syscall.Kill(first.PID, 0) != nil })
	if listed := run.cli(t, "nodes"); !strings.Contains(string(listed), "node-2") {
		t.Errorf("with the first node dead, rally nodes printed:\n%s", listed)
	}
	testcluster.Eventually(t, "the node to be back", func() bool { return plainGet(first.API+"/readyz") == http.StatusOK })

	if err := run.process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	if err := run.process.Wait(); err != nil {
		t.Errorf("after Ctrl-C: %v", err)
	}
	if run.serving() {
		t.Error("a node outlived rally dev")
	}
	for _, pattern := range []string{"rally-dev-*", "state/*"} {
		if left, _ := filepath.Glob(filepath.Join(run.temp, pattern)); len(left) > 0 {
			t.Errorf("left behind: %v", left)
		}
	}
}

func TestKillingDevKillsItsNodes(t *testing.T) {
	run := startDev(t, "--nodes=2", "--port=0")
	if !run.serving() {
		t.Fatal("no node serves")
	}
	run.process.Stop()
	testcluster.Eventually(t, "the nodes to exit", func() bool { return !run.serving() })
}
