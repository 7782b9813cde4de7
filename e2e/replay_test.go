//go:build unix

package e2e

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/rally/rally/client"
	"github.com/rally/rally/examples/arena/arenabot"
	"github.com/rally/rally/examples/skirmish/skirmishbot"
	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

func TestReplaysVerifyAfterAFailoverInMidMatch(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, testcluster.Options{Games: studioGames, Args: []string{"--replay-dir", t.TempDir()}})
	for _, test := range []struct {
		game, params string
		bot          func(context.Context, *client.Client) error
		// ticks are played before the failover, and again after it.
		ticks uint32
	}{
		{"arena", `{"pauseSeconds":0,"killsToWin":200,"roundSeconds":600}`, arenabot.Play, 100},
		{"skirmish", `{"baseHealth":1000000}`, skirmishbot.Play, 35},
	} {
		t.Run(test.game, func(t *testing.T) {
			m := newStudioMatch(t, cluster, test.game, test.params, "udp", "ws")
			var bots errgroup.Group
			var clients []*client.Client
			for i, transport := range []client.Transport{client.UDP, client.WebSocket} {
				c := m.join(m.tokens[i], client.WithTransport(transport))
				clients = append(clients, c)
				bots.Go(func() error { return test.bot(m.ctx, c) })
			}
			m.until("some play", func(match *rallyv1.Match) bool { return match.Tick > test.ticks })
			dead, moved := m.killOwner()
			m.until("more play", func(match *rallyv1.Match) bool {
				return match.Tick > moved.Tick+test.ticks && clients[0].Stats().Resumes > 0 && clients[1].Stats().Resumes > 0
			})
			m.end()
			m.must(bots.Wait())
			dead.Restart()

			// Only the folder can tell the restarted node anything about the match.
			file := filepath.Join(t.TempDir(), "match.replay")
			m.run(0, "match", "replay", m.id, "--output", file, "--api", dead.API)
			report := m.run(0, "replay", "verify", file)
			t.Log(report)
			if !regexp.MustCompile(`epochs \[1 2.*\nverified \d{2,} ticks and [1-9]\d* hashes\nended at tick \d+: ended by api`).MatchString(report) {
				t.Error("the replay does not hold both owners and the end")
			}
			m.checkSpoiltReplays(file)
		})
	}
}

func TestAFailingReplayFolderStopsTheRecordingAndNotTheMatch(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "replays")
	cluster := testcluster.Start(t, testcluster.Options{Nodes: 1, Games: studioGames, Args: []string{"--replay-dir", dir}})
	if err := errors.Join(os.Remove(dir), os.WriteFile(dir, nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	m, node := newStudioMatch(t, cluster, "probe", "{}", "ada"), cluster.Nodes[0]
	testcluster.Eventually(t, "the failure to be reported", func() bool {
		return node.Metric("rally_replay_errors_total") == 1 && strings.Contains(node.Log(), "recording stopped")
	})
	ada := m.join(m.tokens[0])
	_, err := ada.Send([]byte("still here"))
	m.must(err)
	if echo := nextOfKind[client.Event](m, ada); string(echo.Payload) != "still here" {
		t.Errorf("got %q", echo.Payload)
	}
}

func (m *studioMatch) checkSpoiltReplays(file string) {
	m.t.Helper()
	whole, err := os.ReadFile(file)
	m.must(err)
	half := len(whole) / 2
	for _, test := range []struct {
		content, flag, want string
		status              int
	}{
		{string(whole[:len(whole)-20]), "--strict=false", "truncated", 0},
		{string(whole[:len(whole)-20]), "--strict", "does not cover the whole match", 1},
		{string(whole[:half]) + "?!" + string(whole[half:]), "--strict=false", "corrupt", 1},
		{"a shopping list", "--strict=false", "not a Rally replay", 1},
	} {
		m.must(os.WriteFile(file, []byte(test.content), 0o600))
		if output := m.run(test.status, "replay", "verify", file, test.flag); !strings.Contains(output, test.want) {
			m.t.Errorf("got %q, want %q", output, test.want)
		}
	}
}

// run runs the command line, and checks its exit status.
func (m *studioMatch) run(status int, args ...string) string {
	m.t.Helper()
	command := m.cluster.Command(args...)
	output, err := command.CombinedOutput()
	if command.ProcessState.ExitCode() != status {
		m.t.Fatalf("rally %s: %v, want status %d\n%s", strings.Join(args, " "), err, status, output)
	}
	return string(output)
}
