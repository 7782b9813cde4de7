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

const (
	// longestFault is longer than a lease, so that some faults outlast one.
	longestFault = 7 * time.Second
	// burst is how many kills or resets follow one another as fast as matches find new standbys.
	burst = 8
)

// chaos is a cluster under load, and the source of its faults.
type chaos struct {
	faulty
	random  *rand.Rand
	matches []string
	kills   int
}

// A fault breaks something, and mends it.
type fault struct {
	name   string
	inject func(*testcluster.Node)
}

func (c *chaos) faults() []fault {
	faults := []fault{
		{"kill", func(n *testcluster.Node) { c.kill(n); c.linger(); c.restart(n) }},
		{"kill nodes and restart them at once", func(n *testcluster.Node) {
			for range burst {
				c.kill(n)
				c.restart(n)
				c.awaitStandbys()
				n = c.anyNode()
			}
		}},
		{"drain", func(n *testcluster.Node) { n.Drain(); c.restart(n) }},
		{"pause", func(n *testcluster.Node) { n.Pause(); c.linger(); n.Resume() }},
		{"stop etcd", func(*testcluster.Node) { c.Etcd.Stop(); c.linger(); c.must(c.Etcd.Restart()) }},
		{"poison a match", func(*testcluster.Node) { c.poison() }},
	}
	if runtime.GOOS != "linux" {
		return faults
	}
	return append(faults,
		fault{"cut off", func(n *testcluster.Node) { n.Cut(); c.linger(); n.Heal() }},
		fault{"reset the links", func(*testcluster.Node) {
			for range burst {
				c.ResetLinks()
				c.awaitStandbys()
			}
		}})
}

func (c *chaos) kill(n *testcluster.Node) {
	n.Kill()
	c.kills++
}

func (c *chaos) linger() { time.Sleep(time.Duration(c.random.Int64N(int64(longestFault)))) }

func (c *chaos) anyNode() *testcluster.Node { return c.Nodes[c.random.IntN(len(c.Nodes))] }

// poison has a new match overflow its node's stack.
func (c *chaos) poison() {
	id, player := c.poisonedMatch()
	defer player.Close()
	player.send("overflow")
	c.wantGameError(id, "stack overflow")
	c.wantDead(1)
	for _, node := range c.Nodes {
		if !node.Running() {
			c.restart(node)
		}
	}
}

// awaitStandbys comes before each fault, since a match outlives one at a time.
func (c *chaos) awaitStandbys() {
	for _, id := range c.matches {
		c.protected(id)
	}
	// Clients need a moment on each owner to learn of its standby.
	c.playing(c.matches[c.random.IntN(len(c.matches))])
}

func (c *chaos) round() {
	faults := c.faults()
	for _, i := range c.random.Perm(len(faults)) {
		c.awaitStandbys()
		node := c.anyNode()
		c.t.Logf("%s %s: %s", time.Now().Format("15:04:05.000"), node.Name, faults[i].name)
		faults[i].inject(node)
		c.agree()
		for _, node := range c.Nodes {
			testcluster.Eventually(c.t, "etcd to answer", func() bool { return node.Metric("rally_etcd_up") == 1 })
		}
	}
}

// TestChaos breaks one thing at a time, on default settings, while bots check the promises and that
// none of their matches ends. A round has each fault once. The seed picks their order, nodes and lengths.
func TestChaos(t *testing.T) {
	seed := *chaosSeed
	if seed == 0 {
		seed = rand.Uint64()
	}
	t.Logf("to repeat these faults: go test ./e2e -count 1 -timeout 0 -v -run TestChaos -chaos %v -chaos-seed %d", *chaosFor, seed)
	players := 16
	if *chaosFor > 0 {
		players = 40
	}
	nodes := testcluster.Options{Nodes: 4, Cuttable: runtime.GOOS == "linux", Games: withPoison}
	c := &chaos{faulty: faulty{testcluster.Start(t, nodes), t}, random: rand.New(rand.NewPCG(seed, 0))}
	transport := []client.Transport{client.Auto, client.UDP, client.WebSocket}[c.random.IntN(3)]
	report := c.underLoad(load.Options{Players: players, Transport: transport}, func(matches []string) {
		c.matches = matches
		end := time.Now().Add(*chaosFor)
		for more := true; more; more = time.Now().Before(end) {
			c.round()
		}
		c.playing(matches...)
	})
	t.Logf("%d kills, %d commands over %v, %d resumes, longest snapshot gap %.0f ms", c.kills, report.CommandsSent, transport, report.Resumes, report.SnapshotGapMS.Max)
}
