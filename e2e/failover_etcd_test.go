//go:build unix

package e2e

import (
	"os/exec"
	"testing"

	"connectrpc.com/connect"

	"github.com/rally/rally/internal/cli/load"
	"github.com/rally/rally/internal/lab/child"
	"github.com/rally/rally/internal/store/etcdembed/etcdtest"
	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

func TestMatchesIgnoreAnEtcdOutage(t *testing.T) {
	t.Parallel()
	f := startFaulty(t, testcluster.Options{Nodes: 2})
	id, tokens := f.create("probe", "ada", "bob")
	ada := f.join(tokens[0])
	f.protected(id)
	f.Etcd.Stop()
	for _, node := range f.Nodes {
		testcluster.Eventually(t, "the outage to be noticed", func() bool { return node.Metric("rally_etcd_up") == 0 })
	}
	ada.echo("during")
	f.join(tokens[1]).echo("joined")
	ada.expect("joined")
	f.playing(id)
	_, err := f.matches().CreateMatch(t.Context(), connect.NewRequest(&rallyv1.CreateMatchRequest{Game: "probe", Seats: []*rallyv1.SeatRequest{{PlayerId: "cy"}}}))
	if connect.CodeOf(err) != connect.CodeUnavailable {
		t.Errorf("CreateMatch without etcd: %v", err)
	}

	f.must(f.Etcd.Restart())
	for _, node := range f.Nodes {
		testcluster.Eventually(t, "etcd to be found again", func() bool { return node.Metric("rally_etcd_up") == 1 })
	}
	ada.echo("after")
	if match := f.protected(id); match.GetEpoch() != 1 {
		t.Errorf("the match moved: %v", match)
	}
	f.end(id)
}

func TestResultOutlivesEtcdAndTheOwner(t *testing.T) {
	t.Parallel()
	f := startFaulty(t, testcluster.Options{Nodes: 2, Games: oldParrots})
	id, tokens := f.create("loads", "ada")
	ada, owner := f.join(tokens[0]), f.owner(id)
	f.Etcd.Stop()
	ada.echo("finish")
	owner.Kill()
	f.must(f.Etcd.Restart())
	if result := f.result(id); result.GetReason() != rallyv1.EndReason_END_REASON_FINISHED || result.GetData().AsMap()["commands"] != 1.0 {
		t.Errorf("the result is %v", result)
	}
}

func TestMembersAgreeAfterEtcdRestartsAndCompacts(t *testing.T) {
	t.Parallel()
	f := startFaulty(t, testcluster.Options{})
	// The sleeper's watch will resume from a revision that is gone.
	sleeper, leaver := f.Nodes[0], f.Nodes[1]
	sleeper.Pause()
	f.Etcd.Stop()
	f.must(f.Etcd.Restart())
	leaver.Kill()
	newcomer := f.Add(testcluster.NodeOptions{})
	testcluster.Eventually(t, "two leases to run out", func() bool { return len(newcomer.Members()) == 2 })
	etcd := etcdtest.Client(t, f.Etcd)
	written, err := etcd.Put(t.Context(), "/elsewhere", "")
	f.must(err)
	_, err = etcd.Compact(t.Context(), written.Header.GetRevision())
	f.must(err)
	sleeper.Resume()
	f.agree()
}

// Debian's etcd is 3.4, the oldest that Rally supports.
func TestFailoverAndDrainOnTheInstalledEtcd(t *testing.T) {
	path, err := exec.LookPath("etcd")
	if err != nil {
		t.Skip("etcd is not installed")
	}
	t.Parallel()
	clients, peers := "http://"+testcluster.FreeAddress(t), "http://"+testcluster.FreeAddress(t)
	etcd := exec.Command(path, "--data-dir", t.TempDir(), "--listen-client-urls", clients, "--advertise-client-urls", clients,
		"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers, "--initial-cluster", "default="+peers)
	process, err := child.Start(etcd)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(process.Stop)
	f := startFaulty(t, testcluster.Options{Etcd: clients})
	f.underLoad(load.Options{Players: 6}, func(matches []string) {
		for _, id := range matches {
			f.protected(id)
		}
		f.owner(matches[0]).Kill()
		f.owner(matches[0]).Drain()
		f.playing(matches...)
	})
}
