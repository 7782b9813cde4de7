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
	chaosFor  = flag.Duration("chaos", 0, "how long TestChaos runs")
	chaosSeed = flag.Uint64("chaos-seed", 0, "seed of TestChaos's faults (default random)")
)

// TestChaos breaks one thing at a time, for as long as it is asked to, while bots check the promises.
func TestChaos(t *testing.T) {
	if *chaosFor == 0 {
		t.Skip("run it with make chaos")
	}
	seed := *chaosSeed
	if seed == 0 {
		seed = rand.Uint64()
	}
	t.Logf("-chaos-seed %d", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	linger := func() { time.Sleep(time.Duration(random.Int64N(int64(4 * time.Second)))) }
	// Kills come faster here than the crash-loop rule allows.
	f := startFaulty(t, testcluster.Options{Nodes: 4, Cuttable: runtime.GOOS == "linux", Config: "    failover: {crashLimit: 1000}\n"})
	faults := []struct {
		name   string
		inject func(*testcluster.Node)
	}{
		{"kill", func(n *testcluster.Node) { n.Kill(); linger(); n.Restart() }},
		{"kill and restart at once", func(n *testcluster.Node) { n.Restart() }},
		{"drain", func(n *testcluster.Node) { n.Drain(); n.Restart() }},
		{"pause", func(n *testcluster.Node) { n.Pause(); linger(); n.Resume() }},
		{"stop etcd", func(*testcluster.Node) { f.Etcd.Stop(); linger(); f.must(f.Etcd.Restart()) }},
		{"cut off", func(n *testcluster.Node) { n.Cut(); linger(); n.Heal() }},
	}
	if runtime.GOOS != "linux" {
		faults = faults[:len(faults)-1]
	}
	transport := []client.Transport{client.Auto, client.UDP, client.WebSocket}[random.IntN(3)]
	report := f.underLoad(load.Options{Players: 40, Transport: transport}, func(matches []string) {
		for end := time.Now().Add(*chaosFor); time.Now().Before(end); {
			// A match outlives one fault at a time.
			for _, id := range matches {
				f.protected(id)
			}
			fault, node := faults[random.IntN(len(faults))], f.Nodes[random.IntN(len(f.Nodes))]
			t.Logf("%s %s: %s", time.Now().Format("15:04:05.000"), node.Name, fault.name)
			fault.inject(node)
			f.agree()
			for _, node := range f.Nodes {
				testcluster.Eventually(t, "etcd to answer", func() bool { return node.Metric("rally_etcd_up") == 1 })
			}
			// Clients need a moment on each owner to learn of its standby.
			f.playing(matches[random.IntN(len(matches))])
		}
		f.playing(matches...)
	})
	t.Logf("%d commands over %v, %d resumes, longest snapshot gap %.0f ms", report.CommandsSent, transport, report.Resumes, report.SnapshotGapMS.Max)
}
