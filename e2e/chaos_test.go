//go:build unix

package e2e

import (
	"flag"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/rally/rally/client"
	"github.com/rally/rally/internal/cli/load"
	"github.com/rally/rally/internal/testcluster"
)

var (
	chaosFor  = flag.Duration("chaos", 0, "how long TestChaos goes on (default one round)")
	chaosSeed = flag.Uint64("chaos-seed", 0, "seed of TestChaos's faults (default random)")
)

// longestFault is longer than a lease, so that some faults outlast one.
const longestFault = 7 * time.Second

// A fault breaks something, calls linger, and mends it.
type fault struct {
	name   string
	inject func(node *testcluster.Node, linger func())
}

// faults has two kills, which is the most that a match is promised to outlive in a minute.
func (f faulty) faults() []fault {
	faults := []fault{
		{"kill", func(n *testcluster.Node, linger func()) { n.Kill(); linger(); n.Restart() }},
		{"kill and restart at once", func(n *testcluster.Node, _ func()) { n.Restart() }},
		{"drain", func(n *testcluster.Node, _ func()) { n.Drain(); n.Restart() }},
		{"pause", func(n *testcluster.Node, linger func()) { n.Pause(); linger(); n.Resume() }},
		{"stop etcd", func(_ *testcluster.Node, linger func()) { f.Etcd.Stop(); linger(); f.must(f.Etcd.Restart()) }},
	}
	if runtime.GOOS == "linux" {
		faults = append(faults, fault{"cut off", func(n *testcluster.Node, linger func()) { n.Cut(); linger(); n.Heal() }})
	}
	return faults
}

// TestChaos breaks one thing at a time, while bots check the promises. A round has each fault once.
// The seed picks their order, nodes and lengths.
func TestChaos(t *testing.T) {
	seed := *chaosSeed
	if seed == 0 {
		seed = rand.Uint64()
	}
	t.Logf("to repeat these faults: go test ./e2e -count 1 -timeout 0 -v -run TestChaos -chaos %v -chaos-seed %d", *chaosFor, seed)
	random := rand.New(rand.NewPCG(seed, 0))
	nodes, players := testcluster.Options{Nodes: 4, Cuttable: runtime.GOOS == "linux"}, 16
	if *chaosFor > 0 {
		// Over several rounds, kills come faster than the crash-loop rule allows.
		nodes.Config, players = "tuning: {cluster: {failover: {crashLimit: 1000}}}", 40
	}
	f := faulty{testcluster.Start(t, nodes), t}
	transport := []client.Transport{client.Auto, client.UDP, client.WebSocket}[random.IntN(3)]
	report := f.underLoad(load.Options{Players: players, Transport: transport}, func(matches []string) {
		end := time.Now().Add(*chaosFor)
		f.chaosRound(random, matches)
		for time.Now().Before(end) {
			f.chaosRound(random, matches)
		}
		f.playing(matches...)
	})
	t.Logf("%d commands over %v, %d resumes, longest snapshot gap %.0f ms", report.CommandsSent, transport, report.Resumes, report.SnapshotGapMS.Max)
}

func (f faulty) chaosRound(random *rand.Rand, matches []string) {
	faults := f.faults()
	for _, i := range random.Perm(len(faults)) {
		// A match outlives one fault at a time.
		for _, id := range matches {
			f.protected(id)
		}
		node, length := f.Nodes[random.IntN(len(f.Nodes))], time.Duration(random.Int64N(int64(longestFault)))
		f.t.Logf("%s %s: %s", time.Now().Format("15:04:05.000"), node.Name, faults[i].name)
		faults[i].inject(node, func() { time.Sleep(length) })
		f.agree()
		for _, node := range f.Nodes {
			testcluster.Eventually(f.t, "etcd to answer", func() bool { return node.Metric("rally_etcd_up") == 1 })
		}
		// Clients need a moment on each owner to learn of its standby.
		f.playing(matches[random.IntN(len(matches))])
	}
}
