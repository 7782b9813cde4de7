//go:build unix

package e2e

import (
	"errors"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/rally/rally/client"
	"github.com/rally/rally/internal/api/apiclient"
	"github.com/rally/rally/internal/cli/dev/devfile"
	"github.com/rally/rally/internal/cli/load"
	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

// startPoisonable starts a cluster on default settings.
func startPoisonable(t *testing.T, options testcluster.Options) faulty {
	t.Helper()
	if options.Cuttable && runtime.GOOS != "linux" {
		t.Skip("the proxies between nodes need Linux")
	}
	t.Parallel()
	options.Games = withPoison
	return faulty{testcluster.Start(t, options), t}
}

// amongNeighbours runs a test while other matches, which must lose nothing, play on every node.
func (f faulty) amongNeighbours(test func()) {
	f.t.Helper()
	f.underLoad(load.Options{Players: 2 * len(f.Nodes)}, func(matches []string) {
		for _, id := range matches {
			f.protected(id)
		}
		test()
		f.playing(matches...)
	})
}

// poisonedMatch returns a protected match of the poison game, and its one player.
func (f faulty) poisonedMatch() (string, seated) {
	f.t.Helper()
	id, tokens := f.create("poison", "mallory")
	player := f.join(tokens[0])
	player.echo("hello")
	f.protected(id)
	return id, player
}

func (f faulty) wantGameError(id, detail string) {
	f.t.Helper()
	if result := f.result(id); result.GetReason() != rallyv1.EndReason_END_REASON_GAME_ERROR || !strings.Contains(result.GetDetail(), detail) {
		f.t.Errorf("the result is %v, want a game error with %q", result, detail)
	}
}

// wantDead waits until the survivors agree on who they are.
func (f faulty) wantDead(nodes int) {
	f.t.Helper()
	testcluster.Eventually(f.t, "nodes to die", func() bool { return len(f.APIs()) <= len(f.Nodes)-nodes })
	f.agree()
	if dead := len(f.Nodes) - len(f.APIs()); dead != nodes {
		f.t.Errorf("%d nodes died, want %d", dead, nodes)
	}
}

func (s seated) wantEnd(reason string) {
	s.t.Helper()
	testcluster.Eventually(s.t, "the client to stop", func() bool { return s.Status().State >= client.Failed })
	if status := s.Status(); status.EndReason != reason || status.Err != nil && !errors.Is(status.Err, client.ErrMatchOver) {
		s.t.Errorf("the client's status is %+v, want the ending %q", status, reason)
	}
}

func logsLine(node *testcluster.Node, parts ...string) bool {
	return slices.ContainsFunc(strings.Split(node.Log(), "\n"), func(line string) bool {
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) })
	})
}

func TestAFatalErrorCostsOneNodeAndEndsOneMatch(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		command, cause, frame string
		binary                func(*testing.T) string
	}{
		"a stack overflow":       {"overflow", "stack overflow", "e2e.bottomless", nil},
		"a panic in a goroutine": {"panic in a goroutine", "astray", "(*poison).Step", nil},
		"on a starved node":      {"starve, then overflow", "stack overflow", "e2e.bottomless", nil},
		"in a container":         {"overflow", "stack overflow", "e2e.bottomless", asProcessOne},
		"with rally.Start":       {"panic in a goroutine", "astray", "(*poison).Step", throughStart},
	} {
		t.Run(name, func(t *testing.T) {
			var options testcluster.Options
			if test.binary != nil {
				options.Binary = test.binary(t)
			}
			f := startPoisonable(t, options)
			f.amongNeighbours(func() {
				id, player := f.poisonedMatch()
				owner := f.owner(id)
				player.send(test.command)
				f.wantGameError(id, test.cause)
				player.wantEnd("game_error")
				f.wantDead(1)
				for _, node := range f.Nodes {
					if !logsLine(node, "a match killed", id, test.frame) {
						t.Errorf("%s does not log the match and its stack", node.Name)
					}
					if node != owner && node.Metric("rally_game_fatal_faults_total") != 1 {
						t.Errorf("%s does not count the fault", node.Name)
					}
				}
			})
		})
	}
}

func TestAFatalErrorUnderDevCostsOneRestart(t *testing.T) {
	t.Parallel()
	dev := startDevWith(t, withPoison)
	created, err := apiclient.New(dev.API, dev.APIKey).Matches.CreateMatch(t.Context(), connect.NewRequest(&rallyv1.CreateMatchRequest{Game: "poison", Seats: []*rallyv1.SeatRequest{{PlayerId: "mallory"}}}))
	if err != nil {
		t.Fatal(err)
	}
	player := faulty{t: t}.join(created.Msg.GetSeats()[0].GetToken())
	player.send("overflow")
	player.wantEnd("game_error")
	if dead := slices.DeleteFunc(dev.Nodes, func(node devfile.Node) bool { return syscall.Kill(node.PID, 0) == nil }); len(dead) > 1 {
		t.Errorf("these nodes died: %v", dead)
	}
}

func TestParamsThatKillANodeAreRefusedFromThenOn(t *testing.T) {
	f := startPoisonable(t, testcluster.Options{Nodes: 5})
	params, err := structpb.NewStruct(map[string]any{"overflow": true})
	f.must(err)
	f.amongNeighbours(func() {
		for _, key := range []string{"first", "first", "second"} {
			request := &rallyv1.CreateMatchRequest{Key: key, Game: "poison", Params: params, Seats: []*rallyv1.SeatRequest{{PlayerId: "mallory"}}}
			// The node that answers may be the one that dies.
			testcluster.Eventually(t, "an answer", func() bool {
				_, err = f.matches().CreateMatch(t.Context(), connect.NewRequest(request))
				return connect.CodeOf(err) != connect.CodeUnavailable
			})
			if connect.CodeOf(err) != connect.CodeInvalidArgument || !strings.Contains(err.Error(), "poison") {
				t.Errorf("CreateMatch with the key %s: %v", key, err)
			}
		}
		f.wantDead(1)
		f.poisonedMatch()
	})
}

func TestASaveThatKillsTheStandbyEndsOneMatch(t *testing.T) {
	f := startPoisonable(t, testcluster.Options{Nodes: 4})
	f.amongNeighbours(func() {
		id, player := f.poisonedMatch()
		player.echo("overflow in Load")
		// A drain hands over a checkpoint of this moment.
		f.owner(id).Terminate()
		f.wantGameError(id, "stack overflow")
		f.wantDead(2)
	})
}

func TestDeathsWithNoReportConvictTheMatchThatWasStepping(t *testing.T) {
	f := startPoisonable(t, testcluster.Options{Nodes: 5})
	f.amongNeighbours(func() {
		id, player := f.poisonedMatch()
		player.send("exit")
		f.wantGameError(id, "crash loop")
		f.wantDead(3)
	})
}

func TestAMatchThatLeaksIsFound(t *testing.T) {
	f := startPoisonable(t, testcluster.Options{Nodes: 4})
	f.amongNeighbours(func() {
		id, player := f.poisonedMatch()
		player.echo("leak")
		f.wantDead(1)
		f.wantGameError(id, "memory leak")
		f.wantDead(2)
	})
}

func TestLinkResetsEndNothing(t *testing.T) {
	f := startPoisonable(t, testcluster.Options{Cuttable: true})
	f.underLoad(load.Options{Players: 24}, func(matches []string) {
		for range 8 {
			for _, id := range matches {
				f.protected(id)
			}
			testcluster.Eventually(t, "links to reset", func() bool { return f.ResetLinks() > 0 })
			f.playing(matches...)
		}
	})
}

func TestKillsFromOutsideEndNothing(t *testing.T) {
	f := startPoisonable(t, testcluster.Options{})
	f.underLoad(load.Options{Players: 2}, func(matches []string) {
		for range 5 {
			owner := f.owner(matches[0])
			f.playing(matches...)
			f.restart(owner)
		}
		f.playing(matches...)
	})
}

func TestAnUnprotectedMatchOutlivesItsOwnersLease(t *testing.T) {
	f := startPoisonable(t, testcluster.Options{Nodes: 1, Cuttable: true})
	id, tokens := f.create("poison", "ada")
	ada, owner := f.join(tokens[0]), f.Nodes[0]
	reaper := f.Add(testcluster.NodeOptions{Games: oldParrots})
	f.agree()
	owner.CutFromEtcd()
	testcluster.Eventually(t, "the lease to run out", func() bool { return len(reaper.Members()) == 1 })
	// Nothing is to happen, so there is no condition to wait for. This outlasts lostAfter.
	for end := time.Now().Add(25 * time.Second); time.Now().Before(end); time.Sleep(time.Second) {
		ada.echo("still here")
	}
	owner.Heal()
	f.agree()
	ada.echo("after")
	if match := f.await(id, "an answer", func(*rallyv1.Match) bool { return true }); match.GetState() != rallyv1.MatchState_MATCH_STATE_RUNNING {
		t.Errorf("the match is %v", match)
	}
}

func TestAShortStallLeavesAMatchProtected(t *testing.T) {
	f := startPoisonable(t, testcluster.Options{})
	id, ada := f.poisonedMatch()
	owner := f.owner(id)
	peers := slices.DeleteFunc(slices.Clone(f.Nodes), func(node *testcluster.Node) bool { return node == owner })
	for _, peer := range peers {
		peer.Pause()
	}
	time.Sleep(800 * time.Millisecond)
	owner.Kill()
	for _, peer := range peers {
		peer.Resume()
	}
	ada.echo("still here")
}

func TestTheLossOfOwnerAndStandbyIsToldTruly(t *testing.T) {
	f := startPoisonable(t, testcluster.Options{})
	id, tokens := f.create("poison", "ada", "bob")
	players := []seated{f.join(tokens[0]), f.join(tokens[1], client.WithTransport(client.WebSocket))}
	match := f.protected(id)
	owner, standby := f.Node(match.GetNode()), f.Node(match.GetStandby())
	standby.Pause()
	owner.Kill()
	standby.Kill()
	f.await(id, "the match to be unreachable", func(m *rallyv1.Match) bool { return m.GetState() == rallyv1.MatchState_MATCH_STATE_UNREACHABLE })
	if result := f.result(id); result.GetReason() != rallyv1.EndReason_END_REASON_LOST {
		t.Errorf("the result is %v", result)
	}
	for _, player := range players {
		player.wantEnd("lost")
	}
}
