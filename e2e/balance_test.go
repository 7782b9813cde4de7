//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"connectrpc.com/connect"

	"github.com/rally/rally/examples/probe"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/api/apiclient"
	"github.com/rally/rally/internal/cli/load"
	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

// at10Hz is probe at a rate that lets a small machine run a hundred matches.
var at10Hz = testcluster.Games("probe at 10 Hz", func() game.Definition {
	slow := probe.Game
	slow.TickRate, slow.SnapshotRate = 10, 10
	return slow
}())

// startOnDefaults leaves every setting as an operator would find it.
func startOnDefaults(t *testing.T, options testcluster.Options) faulty {
	t.Helper()
	return faulty{testcluster.Start(t, options), t}
}

// takesMatch creates a match of two seats, and reports false if there was no room for it.
func (f faulty) takesMatch() bool {
	f.t.Helper()
	_, err := f.matches().CreateMatch(f.t.Context(), connect.NewRequest(&rallyv1.CreateMatchRequest{
		Game: "probe", Seats: []*rallyv1.SeatRequest{{PlayerId: "ada"}, {PlayerId: "bo"}},
	}))
	if connect.CodeOf(err) != connect.CodeResourceExhausted {
		f.must(err)
	}
	return err == nil
}

// amongMatches runs a test with so many matches in the cluster, of which bots play four.
func (f faulty) amongMatches(total int, test func()) {
	f.t.Helper()
	f.underLoad(load.Options{Players: 8, SnapshotHz: 10}, func(played []string) {
		for range total - len(played) {
			testcluster.Eventually(f.t, "room for a match", f.takesMatch)
		}
		test()
		f.playing(played...)
	})
}

// spread waits for some running nodes to own all the matches, and returns how many each has.
func (f faulty) spread(total int, nodes ...*testcluster.Node) (counts []int) {
	f.t.Helper()
	testcluster.Eventually(f.t, "these nodes to own every match", func() bool {
		listed, err := apiclient.Over(f.HTTP, f.API()).Cluster.ListNodes(f.t.Context(), connect.NewRequest(new(rallyv1.ListNodesRequest)))
		if err != nil {
			return false
		}
		owned, sum := map[string]int{}, 0
		for _, node := range listed.Msg.GetNodes() {
			owned[node.GetName()] = int(node.GetMatches())
		}
		counts = nil
		for _, node := range nodes {
			counts, sum = append(counts, owned[node.Name]), sum+owned[node.Name]
		}
		return sum == total
	})
	return counts
}

// evenOut waits until each of the nodes is within 30% of an even share of the matches.
func (f faulty) evenOut(total int, nodes ...*testcluster.Node) {
	f.t.Helper()
	even := float64(total) / float64(len(nodes))
	testcluster.Eventually(f.t, "the matches to be spread evenly", func() bool {
		counts := f.spread(total, nodes...)
		return float64(slices.Min(counts)) >= 0.7*even && float64(slices.Max(counts)) <= 1.3*even
	})
}

func TestRollingRestartPilesMatchesOnNoNode(t *testing.T) {
	f := startOnDefaults(t, testcluster.Options{Nodes: 4, Games: at10Hz})
	f.amongMatches(96, func() {
		for i, node := range f.Nodes {
			node.Drain()
			if counts := f.spread(96, slices.Delete(slices.Clone(f.Nodes), i, i+1)...); slices.Max(counts) > 40 {
				t.Errorf("after the drain of %s, the others have %v matches", node.Name, counts)
			}
			f.restart(node)
		}
		if moves := f.Nodes[2].Metric("rally_moves_total", `cause="drain"`); moves == 0 {
			t.Error("no move was counted for the last drain")
		}
	})
}

func TestNodesThatDrainTogetherKeepToMaxMatches(t *testing.T) {
	f := startOnDefaults(t, testcluster.Options{Nodes: 3, Games: at10Hz})
	f.amongMatches(36, func() {
		small := f.Add(testcluster.NodeOptions{Args: []string{"--max-matches", "5"}})
		f.agree()
		f.Nodes[1].Terminate()
		f.Nodes[2].Drain()
		f.must(f.Nodes[1].Wait())
		if counts := f.spread(36, f.Nodes[0], small); counts[1] != 5 {
			t.Errorf("the nodes have %v matches, and the second may have 5", counts)
		}
	})
}

func TestRunningMatchesMoveToAddedNodesUnlessThatIsOff(t *testing.T) {
	f := startOnDefaults(t, testcluster.Options{Nodes: 2, Games: at10Hz})
	off := filepath.Join(f.Dir, "off.yaml")
	f.must(os.WriteFile(off, []byte("tuning: {cluster: {rebalance: {enabled: false}}}"), 0o600))
	f.amongMatches(48, func() {
		for _, args := range [][]string{nil, nil, {"--no-rebalance"}, {"--config", off}} {
			f.Add(testcluster.NodeOptions{Args: args})
		}
		f.evenOut(48, f.Nodes[:4]...)
		for i, node := range f.Nodes {
			if moves := node.Metric("rally_moves_total", `cause="rebalance"`); (moves > 0) != (i == 2 || i == 3) {
				t.Errorf("%s was sent %v matches", node.Name, moves)
			}
		}
	})
}

func TestRebalancingBesideAReleasedNodeLosesNothing(t *testing.T) {
	t.Parallel()
	released, _ := bothBuilds(t)
	f := startOnDefaults(t, testcluster.Options{Nodes: 1})
	// Bots play every match, so that those which move are checked.
	f.underLoad(load.Options{Players: 12}, func(played []string) {
		old := f.Add(testcluster.NodeOptions{Binary: released.Binary})
		f.Add(testcluster.NodeOptions{})
		f.evenOut(len(played), f.Nodes...)
		f.playing(played...)
		old.Drain()
		f.evenOut(len(played), f.Nodes[0], f.Nodes[2])
		f.playing(played...)
	})
}
