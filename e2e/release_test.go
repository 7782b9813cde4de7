//go:build unix

package e2e

import (
	"os"
	"testing"

	"github.com/rally/rally/internal/testcluster"
)

func TestReleasedAndCurrentClientsPlayOnEachOthersNodes(t *testing.T) {
	t.Parallel()
	released, current := bothBuilds(t)
	for _, pair := range []struct{ clients, nodes build }{{released, current}, {current, released}} {
		t.Run(pair.clients.name+" clients on "+pair.nodes.name+" nodes", func(t *testing.T) {
			cluster := testcluster.Start(t, testcluster.Options{Nodes: 2, Binary: pair.nodes.Binary, Config: neverOverloaded})
			// Probe checks commands and events, arena has views and prediction, and skirmish is lockstep.
			t.Run("Go", func(t *testing.T) {
				for _, game := range []string{"probe", "arena", "skirmish"} {
					udp, ws := pair.clients.goBots(t, cluster, game, "udp", "2"), pair.clients.goBots(t, cluster, game, "ws", "2")
					udp.check()
					ws.check()
				}
			})
			t.Run("TypeScript", func(t *testing.T) {
				probe, skirmish := pair.clients.typeScriptBots(t, cluster, "probe", "2"), pair.clients.typeScriptBots(t, cluster, "skirmish", "2")
				probe.check()
				skirmish.check()
			})
		})
	}
}

// The nodes have default settings, since an operator's have.
func TestRollingUpgradeFromTheReleaseLosesNothing(t *testing.T) {
	t.Parallel()
	released, current := bothBuilds(t)
	api := startAPIRig(t, testcluster.Options{
		Binary: released.Binary, Args: []string{"--replay-dir", t.TempDir()},
		Config: "queues:\n  duel: {game: probe, teams: 2, teamSize: 1, timeout: 1h}\n",
	})
	u := upgrade{faulty: faulty{api.Cluster, t}}
	stored := storeOneOfEach(api)

	const untilInterrupted = "3600"
	var players []*bots
	wantMatches := 1
	for _, clients := range []build{released, current} {
		for _, transport := range []string{"udp", "ws"} {
			players = append(players, clients.goBots(t, u.Cluster, "probe", transport, untilInterrupted))
			wantMatches += 2
		}
		// Without npm, the test above says that it skipped the TypeScript client.
		if hasESBuild() {
			players = append(players, clients.typeScriptBots(t, u.Cluster, "probe", untilInterrupted))
			wantMatches++
		}
	}
	testcluster.Eventually(t, "the bots' matches", func() bool { return len(api.list(`{}`).GetMatches()) == wantMatches })
	for _, match := range api.list(`{}`).GetMatches() {
		u.ids = append(u.ids, match.GetId())
	}
	u.playing(u.ids...)

	// Matches cross between the builds both ways, by a drain and by a kill. There are two kills, as a
	// third within a minute would count as a crash loop.
	first, second, third := u.Nodes[0], u.Nodes[1], u.Nodes[2]
	drain, kill := (*testcluster.Node).Drain, (*testcluster.Node).Kill
	u.replace(first, drain, current.Binary)
	u.moveToOtherBuild(first, drain, current.Binary)
	u.moveToOtherBuild(first, kill, current.Binary)
	u.replace(second, drain, current.Binary)
	u.moveToOtherBuild(third, kill, released.Binary)
	u.moveToOtherBuild(third, drain, current.Binary)

	for _, bots := range players {
		u.must(bots.Signal(os.Interrupt))
	}
	for _, bots := range players {
		bots.check()
	}
	stored.check(api)
}

// upgrade is a cluster of two builds, with matches that must play on.
type upgrade struct {
	faulty
	ids []string
}

// replace stops a node and starts it on a binary. It returns how many matches it had to give up.
func (u upgrade) replace(node *testcluster.Node, stop func(*testcluster.Node), binary string) (owned int) {
	u.t.Helper()
	for _, id := range u.ids {
		if u.owner(id) == node {
			owned++
		}
	}
	stop(node)
	for _, id := range u.ids {
		u.protected(id)
	}
	u.playing(u.ids...)
	for _, heir := range u.Nodes {
		if heir.Metric("rally_divergences_total") > 0 {
			u.t.Fatalf("%s ran the log of %s, and got another state or other events", heir.Name, node.Name)
		}
	}
	node.Options.Binary = binary
	node.Restart()
	u.agree()
	return owned
}

// moveToOtherBuild replaces the only node of its build. It drains the others first, so that it has matches.
func (u upgrade) moveToOtherBuild(node *testcluster.Node, stop func(*testcluster.Node), binary string) {
	u.t.Helper()
	for _, other := range u.Nodes {
		if other != node {
			u.replace(other, (*testcluster.Node).Drain, other.Options.Binary)
		}
	}
	if u.replace(node, stop, binary) == 0 {
		u.t.Fatalf("%s had no match to give up", node.Name)
	}
}
