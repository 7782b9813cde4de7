//go:build unix

package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rally/rally/internal/cli/dev/devfile"
	"github.com/rally/rally/internal/lab/child"
	"github.com/rally/rally/internal/testcluster"
)

var tutorialFile = regexp.MustCompile("(?s)Save this as\\s`([^`]+)`.*?```go\n(.*?)```")

// tutorial is the reader's folder, as docs/writing-a-game.md leaves it.
type tutorial struct {
	t    *testing.T
	page string
	dir  string
	env  []string
}

func TestTheTutorialWorksAsWritten(t *testing.T) {
	reader := newTutorial(t)
	reader.follow("go test ./...")
	reader.follow("go build -o race .")
	if cluster := reader.startDev(); len(cluster.Nodes) != 3 {
		t.Errorf("%d nodes are running", len(cluster.Nodes))
	}
	played := reader.follow("./race load --game race --players 2 --match-size 2 --duration 5s")
	matchID := regexp.MustCompile(`first match +(\S+)`).FindStringSubmatch(played)[1]
	testcluster.Eventually(t, "a winner", func() bool {
		return strings.Contains(reader.follow("./race match get MATCH_ID", "MATCH_ID", matchID), `"winner"`)
	})
	reader.follow("./race match replay MATCH_ID --output race.replay", "MATCH_ID", matchID)
	if report := reader.follow("./race replay verify race.replay"); !strings.Contains(report, ": finished") {
		t.Errorf("verify printed %q", report)
	}
}

func newTutorial(t *testing.T) *tutorial {
	r := &tutorial{t: t, dir: t.TempDir()}
	r.env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "RALLY_") })
	r.env = append(r.env, "RALLY_DEV_STATE="+t.TempDir(), "GOWORK=off", "GOFLAGS=-mod=mod")
	r.page = r.read("docs/writing-a-game.md")
	files := tutorialFile.FindAllStringSubmatch(r.page, -1)
	if len(files) != 3 {
		t.Fatalf("the page has %d files to save", len(files))
	}
	for _, file := range files {
		r.write(file[1], file[2])
	}
	// This stands in for `go mod tidy`, which would fetch the last release and not this tree.
	root, err := filepath.Abs("..")
	r.must(err)
	const module = "github.com/rally/rally"
	r.write("go.mod", r.read("go.mod"))
	r.write("go.sum", r.read("go.sum"))
	r.output("go", "mod", "edit", "-module=example.com/race", "-require="+module+"@v0.0.0", "-replace="+module+"="+root)
	return r
}

// follow runs a command that the page must show, with its placeholders filled in.
func (r *tutorial) follow(line string, placeholders ...string) string {
	r.t.Helper()
	if !strings.Contains(r.page, "\n"+line+"\n") {
		r.t.Fatalf("the page does not show %q", line)
	}
	return r.output(strings.Fields(strings.NewReplacer(placeholders...).Replace(line))...)
}

func (r *tutorial) startDev() (cluster devfile.Cluster) {
	command := r.command("./race", "dev", "--json")
	stdout, err := command.StdoutPipe()
	r.must(err)
	process, err := child.Start(command)
	r.must(err)
	r.t.Cleanup(func() {
		_ = process.Signal(syscall.SIGINT)
		r.must(process.Wait())
	})
	r.must(json.NewDecoder(stdout).Decode(&cluster))
	return cluster
}

func (r *tutorial) command(words ...string) *exec.Cmd {
	command := exec.Command(words[0], words[1:]...)
	command.Dir, command.Env, command.Stderr = r.dir, r.env, r.t.Output()
	return command
}

func (r *tutorial) output(words ...string) string {
	r.t.Helper()
	output, err := r.command(words...).Output()
	if err != nil {
		r.t.Fatalf("%s: %v\n%s", strings.Join(words[:2], " "), err, output)
	}
	return string(output)
}

func (r *tutorial) read(inRepository string) string {
	content, err := os.ReadFile(filepath.Join("..", inRepository))
	r.must(err)
	return string(content)
}

func (r *tutorial) write(name, content string) {
	path := filepath.Join(r.dir, name)
	r.must(os.MkdirAll(filepath.Dir(path), 0o700))
	r.must(os.WriteFile(path, []byte(content), 0o600))
}

func (r *tutorial) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}
