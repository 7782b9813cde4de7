//go:build unix

package e2e

import (
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/rally/rally/client"
	_ "github.com/rally/rally/client/webtransport"
	"github.com/rally/rally/internal/cli/load"
	"github.com/rally/rally/internal/lab/child"
	"github.com/rally/rally/internal/lab/netsim/proxy"
	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
	"github.com/rally/rally/proto/rally/v1/rallyv1connect"
)

// balanced is three nodes that all advertise one load balancer.
type balanced struct {
	*testcluster.Cluster
	balancer *proxy.Proxy
}

func startBalanced(t *testing.T) balanced {
	public, publicQUIC := testcluster.FreeAddress(t), testcluster.FreeAddress(t)
	cluster := testcluster.Start(t, testcluster.Options{
		WebTransport: true, Args: []string{"--public-udp", public, "--public-ws", "ws://" + public, "--public-webtransport", "https://" + publicQUIC},
	})
	var udp, ws, quic []string
	for _, node := range cluster.Nodes {
		udp, ws, quic = append(udp, node.UDP), append(ws, node.WS), append(quic, node.WebTransport)
	}
	startProxy(t, proxy.Config{Listen: publicQUIC, UDP: strings.Join(quic, ",")})
	return balanced{cluster, startProxy(t, proxy.Config{Listen: public, UDP: strings.Join(udp, ","), TCP: strings.Join(ws, ",")})}
}

func startProxy(t testing.TB, config proxy.Config) *proxy.Proxy {
	running, err := proxy.Listen(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(running.Close)
	return running
}

var everyTransport = map[string]client.Transport{"udp": client.UDP, "ws": client.WebSocket, "webtransport": client.WebTransport}

// play runs one match of six bots, and checks that nothing was lost. The balancer gives each node
// some of the bots, so most are relayed. The fault comes once all have joined.
func (b balanced) play(t *testing.T, transport client.Transport, fault func(matchID string)) load.Report {
	t.Helper()
	report, err := load.Run(t.Context(), load.Options{
		APIs: b.APIs(), HTTP: b.HTTP, Players: 6, MatchSize: 6, Duration: time.Second, Transport: transport, CommandsHz: 20,
		OnJoined: func(matches []string) { fault(matches[0]) },
	})
	if err != nil || report.Err() != nil || report.CommandsSent == 0 {
		t.Fatalf("%v, %v, after %d commands", err, report.Err(), report.CommandsSent)
	}
	return report
}

func (b balanced) total(metric string) (sum float64) {
	for _, node := range b.Nodes {
		sum += node.Metric(metric)
	}
	return sum
}

// protected waits until a match has a standby.
func (b balanced) protected(t *testing.T, matchID string) (match *rallyv1.Match) {
	matches := rallyv1connect.NewMatchServiceClient(b.HTTP, b.API())
	testcluster.Eventually(t, "a standby", func() bool {
		if reply, err := matches.GetMatch(t.Context(), connect.NewRequest(&rallyv1.GetMatchRequest{MatchId: matchID})); err == nil {
			match = reply.Msg.GetMatch()
		}
		return match.GetStandby() != ""
	})
	return match
}

func TestOneAddressForTheCluster(t *testing.T) {
	t.Parallel()
	b := startBalanced(t)
	for name, transport := range everyTransport {
		t.Run(name+" is relayed", func(t *testing.T) {
			before := b.total("rally_packets_relayed_total")
			report := b.play(t, transport, func(string) {})
			if relayed := b.total("rally_packets_relayed_total") - before; relayed < 12 {
				t.Errorf("%v packets were relayed, for %d commands", relayed, report.CommandsSent)
			}
		})
	}
	t.Run("clients move to other ports and nodes", func(t *testing.T) {
		b.play(t, client.UDP, func(string) { b.balancer.Rebind() })
	})
	for name, transport := range everyTransport {
		t.Run(name+" outlives the owner", func(t *testing.T) {
			var owner *testcluster.Node
			report := b.play(t, transport, func(matchID string) {
				owner = b.Node(b.protected(t, matchID).GetNode())
				owner.Kill()
				testcluster.Eventually(t, "all to be back", func() bool { return b.total("rally_players") == 6 })
			})
			if report.Resumes < 6 {
				t.Errorf("%d of 6 bots resumed", report.Resumes)
			}
			owner.Restart()
		})
	}
}

func TestProxyCommandPutsABadNetworkBeforeANode(t *testing.T) {
	public := testcluster.FreeAddress(t)
	cluster := testcluster.Start(t, testcluster.Options{Nodes: 1, Args: []string{"--public-udp", public}})
	running, err := child.Start(testcluster.Command(t,
		"proxy", "--listen", public, "--to-udp", cluster.Nodes[0].UDP, "--delay", "50ms", "--jitter", "5ms", "--loss", "10%"))
	if err != nil {
		t.Fatal(err)
	}
	defer running.Stop()
	if report := (balanced{Cluster: cluster}).play(t, client.UDP, func(string) {}); report.EchoMS.P50 < 100 {
		t.Errorf("echoes took %v, which is less than the delay", report.EchoMS)
	}
}
