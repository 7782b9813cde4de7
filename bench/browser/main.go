//go:build linux

// Browser measures what a player in Chromium sees on each transport: under packet loss, and when a node is killed.
//
// It runs in a network namespace of its own, where a TUN device delays and drops the IP packets between the
// browser and three real nodes. It needs Chromium, ip, /dev/net/tun and user namespaces. The command fails if a
// command is lost, repeated or reordered. A missed target is shown in the tables.
package main

import (
	"context"
	"flag"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"connectrpc.com/connect"

	"github.com/rally/rally/examples/probe"
	"github.com/rally/rally/internal/api/apiclient"
	"github.com/rally/rally/internal/lab/netsim"
	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

// warmUp lets both ends measure the link.
const warmUp = 5 * time.Second

var (
	duration   = flag.Duration("duration", time.Minute, "how long to play on each transport under loss; 0 skips that")
	loss       = flag.Float64("loss", 0.1, "the share of packets lost in each direction")
	delay      = flag.Duration("delay", 50*time.Millisecond, "the delay in each direction under loss")
	kills      = flag.Int("kills", 5, "how many nodes to kill on each transport; 0 skips that")
	killDelay  = flag.Duration("kill-delay", 0, "the delay in each direction while nodes are killed")
	transports = flag.String("transports", "webtransport,websocket", "those to measure")
	seed       = flag.Uint64("seed", 1, "decides the losses")
)

func main() {
	testcluster.Main(probe.Game)
	flag.Parse()
	isolate()
	link, err := startNetwork(*seed)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	status := 0
	each := func(measure func(*rig)) {
		for transport := range strings.SplitSeq(*transports, ",") {
			if err := testcluster.Run(func(t testcluster.T) { measure(newRig(t, link, transport)) }); err != nil {
				fmt.Fprintf(os.Stderr, "%s: %v\n", transport, err)
				status = 1
			}
		}
	}
	if *duration > 0 {
		fmt.Printf("At %v each way and %.0f%% loss, for %v\n", *delay, 100**loss, *duration)
		each((*rig).measureLoss)
	}
	if *kills > 0 {
		fmt.Printf("The longest gap between snapshots after each kill -9, at %v each way\n", *killDelay)
		each((*rig).measureKills)
	}
	os.Exit(status)
}

// rig is a cluster with one match of one seat.
type rig struct {
	t                         testcluster.T
	link                      *network
	cluster                   *testcluster.Cluster
	transport, matchID, token string
}

func newRig(t testcluster.T, link *network, transport string) *rig {
	r := &rig{t: t, link: link, transport: transport, cluster: testcluster.Start(t, testcluster.Options{Nodes: -1})}
	link.set(netsim.Profile{})
	for range 3 {
		_, port, _ := net.SplitHostPort(testcluster.FreeAddress(t))
		listen, public := near+":"+port, far+":"+port
		r.cluster.Add(testcluster.NodeOptions{Args: []string{
			"--ws", listen, "--public-ws", "ws://" + public, "--webtransport", listen, "--public-webtransport", "https://" + public,
		}})
	}
	request := &rallyv1.CreateMatchRequest{Game: "probe", Seats: []*rallyv1.SeatRequest{{PlayerId: "ann"}}}
	created, err := r.api().Matches.CreateMatch(context.Background(), connect.NewRequest(request))
	if err != nil {
		t.Fatalf("create a match: %v", err)
	}
	r.matchID, r.token = created.Msg.GetMatch().GetId(), created.Msg.GetSeats()[0].GetToken()
	return r
}

func (r *rig) api() *apiclient.Client { return apiclient.New(r.cluster.API(), testcluster.APIKey) }

func (r *rig) play(profile netsim.Profile, during func()) report {
	seen := play(r.t, r.token, r.transport, func() {
		r.link.set(profile)
		time.Sleep(warmUp)
	}, during)
	if len(seen.Echoes) != seen.Sent || seen.Disordered > 0 || seen.Sent == 0 {
		r.t.Fatalf("of %d commands, %d came back, and %d out of turn", seen.Sent, len(seen.Echoes), seen.Disordered)
	}
	if seen.OtherTransport > 0 {
		fmt.Printf("  (%d snapshots of the next line came by the other transport)\n", seen.OtherTransport)
	}
	return seen
}

func (r *rig) measureLoss() {
	seen := r.play(netsim.Profile{Delay: *delay, Loss: *loss}, func() { time.Sleep(*duration) })
	slices.Sort(seen.Echoes)
	echo := func(share float64) float64 { return seen.Echoes[int(share*float64(seen.Sent-1))] }
	fmt.Printf("  %-12s  %.1f%% dropped; %d echoes: p50 %.0f ms, p99 %.0f ms%s; inputs missed %.2f%%%s; longest gap %.0f ms; %d resumes\n",
		r.transport, 100*r.link.lost(), seen.Sent, echo(0.5), echo(0.99), r.verdict(echo(0.99), 200),
		100*seen.Missed, r.verdict(100*seen.Missed, 0.5), slices.Max(seen.Gaps), seen.Resumes)
}

func (r *rig) measureKills() {
	seen := r.play(netsim.Profile{Delay: *killDelay}, func() {
		time.Sleep(time.Second) // The gap before the first kill is there for comparison.
		for range *kills {
			owner := r.protectedOwner()
			owner.Kill()
			time.Sleep(time.Second)
			owner.Restart()
		}
	})
	if len(seen.Gaps) != *kills+1 {
		r.t.Fatalf("the page saw %d epochs for %d kills", len(seen.Gaps), *kills)
	}
	fmt.Printf("  %-12s  %.0f ms%s; before the first, %.0f ms\n", r.transport, seen.Gaps[1:], r.verdict(slices.Max(seen.Gaps[1:]), 200), seen.Gaps[0])
}

// protectedOwner returns the match's owner, once its standby has the player's standby link.
func (r *rig) protectedOwner() (owner *testcluster.Node) {
	testcluster.Eventually(r.t, "a standby link", func() bool {
		got, err := r.api().Matches.GetMatch(context.Background(), connect.NewRequest(&rallyv1.GetMatchRequest{MatchId: r.matchID}))
		if err != nil || got.Msg.GetMatch().GetStandby() == "" {
			return false
		}
		owner = r.cluster.Node(got.Msg.GetMatch().GetNode())
		return r.cluster.Node(got.Msg.GetMatch().GetStandby()).Metric("rally_standby_links") > 0
	})
	return owner
}

// verdict is empty for WebSocket, which is measured for comparison.
func (r *rig) verdict(value, target float64) string {
	switch {
	case r.transport != "webtransport":
		return ""
	case value <= target:
		return fmt.Sprintf(" (target %v, met)", target)
	}
	return fmt.Sprintf(" (target %v, MISSED)", target)
}
