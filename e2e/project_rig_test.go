//go:build unix

package e2e

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/rally/rally/client"
	"github.com/rally/rally/client/lobby"
	"github.com/rally/rally/game/typed"
	"github.com/rally/rally/internal/cli/dev/devfile"
	"github.com/rally/rally/internal/lab/child"
	"github.com/rally/rally/internal/testcluster"
)

// studioProject is a folder that `rally new` has written.
type studioProject struct {
	*testing.T
	devfile.Cluster
	dir string
	env []string
	// page hears what an open page would.
	page *websocket.Conn
}

func newProject(t *testing.T) *studioProject {
	p := &studioProject{T: t, dir: filepath.Join(t.TempDir(), "gems")}
	p.env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "RALLY_") })
	p.env = append(p.env, "RALLY_DEV_STATE="+t.TempDir(), "GOWORK=off", "GOPROXY=off")
	if output, err := testcluster.Command(t, "new", p.dir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return p
}

func (p *studioProject) startDev(words ...string) {
	command := p.command(words...)
	command.Env = append(command.Env, "RALLY_JSON=true", "RALLY_PORT=0")
	stdout, err := command.StdoutPipe()
	p.must(err)
	process, err := child.Start(command)
	p.must(err)
	p.Cleanup(func() {
		// As Ctrl-C does, since `go run` passes no signal on.
		_ = syscall.Kill(-process.Pid, syscall.SIGINT)
		<-process.Done()
	})
	p.must(json.NewDecoder(stdout).Decode(&p.Cluster))
	p.page, _, err = websocket.Dial(p.Context(), p.Play+"rally-dev.js", nil) //nolint:bodyclose // The socket owns the body.
	p.must(err)
	p.Cleanup(func() { _ = p.page.CloseNow() })
}

// patience is enough for a build on a busy machine.
func (p *studioProject) patience() context.Context {
	ctx, cancel := context.WithTimeout(p.Context(), 2*time.Minute)
	p.Cleanup(cancel)
	return ctx
}

type watchStatus struct {
	Build           int
	Building        bool
	Problem, Notice string
}

func (p *studioProject) await(wanted func(watchStatus) bool) (status watchStatus) {
	p.Helper()
	for heard := false; !heard || !wanted(status); heard = true {
		p.must(wsjson.Read(p.patience(), p.page, &status))
	}
	return status
}

// built waits for a build to begin, and gives its outcome.
func (p *studioProject) built() watchStatus {
	p.Helper()
	p.await(func(s watchStatus) bool { return s.Building })
	return p.await(func(s watchStatus) bool { return !s.Building })
}

func (p *studioProject) edit(name, from, to string) {
	p.Helper()
	content, err := os.ReadFile(filepath.Join(p.dir, name))
	p.must(err)
	if !strings.Contains(string(content), from) {
		p.Fatalf("%s has no %q", name, from)
	}
	p.write(name, strings.Replace(string(content), from, to, 1))
}

func (p *studioProject) write(name, content string) {
	path := filepath.Join(p.dir, name)
	p.must(os.MkdirAll(filepath.Dir(path), 0o700))
	p.must(os.WriteFile(path, []byte(content), 0o600))
}

func (p *studioProject) command(words ...string) *exec.Cmd {
	command := exec.Command(words[0], words[1:]...)
	command.Dir, command.Env, command.Stderr = p.dir, slices.Clone(p.env), p.Output()
	return command
}

func (p *studioProject) output(words ...string) string {
	p.Helper()
	output, err := p.command(words...).Output()
	if err != nil {
		p.Fatalf("%s: %v\n%s", strings.Join(words, " "), err, output)
	}
	return string(output)
}

func (p *studioProject) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

// As much of the game's types as the tests read. Types are matched by name.
type (
	Board struct{ GemValue int }
	Ship  struct{ Name string }
)

var (
	gemsSchema = typed.NewSchema()
	gemsBoards = typed.NewEntity[Board](gemsSchema)
	gemsShips  = typed.NewEntity[Ship](gemsSchema)
)

func (p *studioProject) createRoom(queue string) *lobby.Match {
	p.Helper()
	match, err := lobby.New(p.Lobby, lobby.Options{Name: "Ann", Join: []client.Option{client.WithSchema(gemsSchema)}}).CreateRoom(p.Context(), queue)
	p.must(err)
	p.Cleanup(match.Close)
	return match
}

// sees reads on until Ann is in a game whose gems have a value. Nothing may have been lost on the way.
func (p *studioProject) sees(match *lobby.Match, gemValue int) {
	p.Helper()
	for ctx := p.patience(); ; {
		update, err := match.Next(ctx)
		p.must(err)
		if _, lost := update.(client.Resync); lost {
			p.Fatal("the client had to resync")
		}
		snapshot, ok := update.(*client.Snapshot)
		if ok && maps.Collect(gemsBoards.In(snapshot.All()))[999].GemValue == gemValue && maps.Collect(gemsShips.In(snapshot.All()))[0].Name == "Ann" {
			return
		}
	}
}
