//go:build unix

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/rally/rally/client"
	"github.com/rally/rally/examples/probe"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/api/apiclient"
	"github.com/rally/rally/internal/cli/load"
	"github.com/rally/rally/internal/lab/netsim"
	"github.com/rally/rally/internal/lab/netsim/proxy"
	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

// loadCommand runs `rally load --json`, and returns its report and what it said on failure.
func loadCommand(t *testing.T, cluster *testcluster.Cluster, args string) (report load.Report, failure string) {
	t.Helper()
	out, err := cluster.Command(strings.Fields("load --json " + args)...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		failure = exit.String() + ": " + string(exit.Stderr)
	} else if err != nil {
		t.Fatal(err)
	}
	if len(out) > 0 {
		if err := json.Unmarshal(out, &report); err != nil {
			t.Fatalf("%v in %s", err, out)
		}
	}
	return report, failure
}

func TestLoadOnThreeNodes(t *testing.T) {
	cluster := testcluster.Start(t, testcluster.Options{WebTransport: true, Config: "queues:\n  duel: {game: arena, teams: 2, teamSize: 1}\n"})
	for _, transport := range []string{"udp", "ws", "webtransport"} {
		t.Run(transport, func(t *testing.T) {
			r, failure := loadCommand(t, cluster, "--players 22 --match-size 4 --duration 2s --transport "+transport)
			if failure != "" || r.Joined != 22 || len(r.Matches) != 6 || r.CommandsSent == 0 || r.InputsSent == 0 || r.Snapshots == 0 ||
				r.EchoMS.P50 == 0 || r.SnapshotGapMS.P50 == 0 || r.BytesUp == 0 || r.BytesDown == 0 {
				t.Errorf("%s %+v", failure, r)
			}
		})
	}
	t.Run("arena through a queue", func(t *testing.T) {
		r, failure := loadCommand(t, cluster, "--queue duel --players 4 --duration 1s")
		if failure != "" || r.Game != "arena" || r.Joined != 4 || len(r.Matches) != 2 || r.InputsSent == 0 {
			t.Errorf("%s %+v", failure, r)
		}
	})
	t.Run("mistakes", func(t *testing.T) {
		for args, want := range map[string]string{"--game chess": "chess", "--queue solo": `only ["duel"]`, "--snapshot-hz 500": "snapshotHz", "--game cards --match-size 5": "--match-size"} {
			if _, failure := loadCommand(t, cluster, "--players 4 "+args); !strings.Contains(failure, want) {
				t.Errorf("%s gave %q", args, failure)
			}
		}
	})
	t.Run("an outage loses nothing", func(t *testing.T) { loadThroughAnOutage(t, cluster) })
}

// badNetwork is a proxy before each node, by the node's addresses.
type badNetwork map[string]*proxy.Proxy

func newBadNetwork(t testing.TB, cluster *testcluster.Cluster, profile netsim.Profile) badNetwork {
	network := badNetwork{}
	for i, node := range cluster.Nodes {
		p := startProxy(t, proxy.Config{UDP: node.UDP, TCP: node.WS, Profile: profile, Seed: uint64(i)})
		network[node.UDP], network[node.WS] = p, p
		if node.WebTransport != "" {
			network[node.WebTransport] = startProxy(t, proxy.Config{UDP: node.WebTransport, Profile: profile, Seed: uint64(i)})
		}
	}
	return network
}

func (n badNetwork) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if network == "udp" {
		return new(net.Dialer).DialContext(ctx, network, n[address].UDPAddr())
	}
	return new(net.Dialer).DialContext(ctx, network, n[address].TCPAddr())
}

// load is 40 probe bots behind the proxies.
func (n badNetwork) load(cluster *testcluster.Cluster, duration time.Duration) load.Options {
	return load.Options{
		APIs: cluster.APIs(), APIKey: testcluster.APIKey, Players: 40, MatchSize: 4, Duration: duration,
		CommandsHz: 10, SnapshotHz: 60, Join: []client.Option{client.WithDialer(n.dial)},
	}
}

const outageLength = 5 * time.Second

func (n badNetwork) outage() {
	for _, p := range n {
		p.SetDown(true, true)
	}
	time.Sleep(outageLength)
	for _, p := range n {
		p.SetDown(false, false)
	}
}

func loadThroughAnOutage(t *testing.T, cluster *testcluster.Cluster) {
	network, owners := newBadNetwork(t, cluster, netsim.Profile{}), map[string]bool{}
	var meanwhile sync.WaitGroup
	options := network.load(cluster, outageLength+time.Second)
	options.OnJoined = func(matches []string) {
		meanwhile.Go(network.outage)
		meanwhile.Go(func() {
			api := apiclient.New(cluster.API(), testcluster.APIKey).Matches
			for _, id := range matches {
				if got, err := api.GetMatch(t.Context(), connect.NewRequest(&rallyv1.GetMatchRequest{MatchId: id})); err == nil {
					owners[got.Msg.GetMatch().GetNode()] = true
				}
			}
		})
	}
	report, err := load.Run(t.Context(), options)
	meanwhile.Wait()
	if err := errors.Join(err, report.Err()); err != nil || report.Resyncs > 0 || report.EchoMS.Max < 3000 || len(owners) < 3 {
		t.Errorf("%v: %+v, with matches on %v", err, report, owners)
	}
}

// stutteringProbe runs every tick twice, and reports no result.
var stutteringProbe = testcluster.Games("stuttering probe", func() game.Definition {
	definition := probe.Game
	definition.New = func(setup game.Setup) (game.State, error) {
		state, err := probe.Game.New(setup)
		return stutter{state}, err
	}
	return definition
}())

type stutter struct{ game.State }

func (s stutter) Step(tick game.Tick) {
	s.State.Step(tick)
	s.State.Step(tick)
}

func TestLoadFailsWhenAPromiseIsBroken(t *testing.T) {
	cluster := testcluster.Start(t, testcluster.Options{Nodes: 1, Games: stutteringProbe})
	r, failure := loadCommand(t, cluster, "--players 2 --duration 1s")
	if r.Duplicated == 0 || !strings.Contains(failure, "commands duplicated") || !strings.Contains(failure, "counted 0 commands") {
		t.Errorf("%s %+v", failure, r)
	}
}
