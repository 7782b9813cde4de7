//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/rally/rally/internal/testcluster"
)

func renewals(etcd *testcluster.EtcdMember) float64 {
	return etcd.Metric("etcd_debugging_lease_renewed_total")
}

func logins(etcd *testcluster.EtcdMember) float64 {
	return etcd.Metric("grpc_server_started_total", `grpc_method="Authenticate"`)
}

func TestEtcdPasswordsCostOneLoginAndCanChange(t *testing.T) {
	onEachEtcd(t, func(t *testing.T, build testcluster.EtcdBuild) {
		members := testcluster.StartEtcd(t, build, 1, map[string]any{"auth-token-ttl": 5})
		etcd, file := members[0], filepath.Join(t.TempDir(), "password")
		requirePasswords(t, etcd, "first")
		succeeds(t)(nil, os.WriteFile(file, []byte("first\n"), 0o600))
		r := startOn(t, members, testcluster.Options{Nodes: 2, Args: []string{"--etcd-user=rally", "--etcd-password-file", file}})
		r.duel("early")
		// Two nodes and two duties renew once a second each.
		testcluster.Eventually(t, "a token's life to pass", func() bool {
			for _, node := range r.Nodes {
				if node.Metric("rally_etcd_up") != 1 {
					t.Fatalf("rally_etcd_up is 0 on %s", node.Name)
				}
			}
			return renewals(etcd) >= 28
		})
		r.duel("late")
		if got := logins(etcd); got != 2 {
			t.Errorf("two nodes logged in %v times", got)
		}
		if said := r.logged("--etcd-shared"); said != 1 {
			t.Errorf("the remedy for a user that may not compact was logged %d times", said)
		}

		succeeds(t)(etcdAdmin(t, etcd, "root", "first").UserChangePassword(t.Context(), "rally", "second"))
		for _, node := range r.Nodes {
			testcluster.Eventually(t, "a refused login", func() bool { return node.Metric("rally_etcd_logins_refused_total") > 0 })
		}
		testcluster.Eventually(t, "a warning that names the cause", func() bool { return r.logged("etcd refuses this node's user or password") > 0 })
		r.must(os.WriteFile(file, []byte("second\n"), 0o600))
		r.everyNode("rally_etcd_logins_total", 2)
		r.duel("after")
	})
}

func TestEtcdTokensThatExpireInUse(t *testing.T) {
	onEachEtcd(t, func(t *testing.T, build testcluster.EtcdBuild) {
		key := filepath.Join(t.TempDir(), "key")
		succeeds(t)(nil, os.WriteFile(key, []byte(testcluster.ClusterKey), 0o600))
		members := testcluster.StartEtcd(t, build, 1, map[string]any{"auth-token": "jwt,sign-method=HS256,ttl=3s,priv-key=" + key})
		requirePasswords(t, members[0], "secret")
		r := startOn(t, members, testcluster.Options{Nodes: 2, Args: []string{"--etcd-user=rally"}, Env: []string{"RALLY_ETCD_PASSWORD=secret"}})
		id, ada := r.start()
		for _, node := range r.Nodes {
			testcluster.Eventually(t, "a third token", func() bool { return node.Metric("rally_etcd_logins_total") >= 3 })
		}
		r.duel("late")
		r.owner(id).Kill()
		ada.echo("failed over")
		r.api.end(id)
		if got := r.api.results("").GetResults(); len(got) != 1 {
			t.Errorf("the results are %v", got)
		}
	})
}

func TestEtcdThatIsSharedIsSaidOnceAndCanBeLeftAlone(t *testing.T) {
	onEachEtcd(t, func(t *testing.T, build testcluster.EtcdBuild) {
		members := testcluster.StartEtcd(t, build, 1, nil)
		admin := etcdAdmin(t, members[0], "", "")
		succeeds(t)(admin.Put(t.Context(), "/theirs", ""))
		compactions := func() float64 { return members[0].Metric("grpc_server_started_total", `grpc_method="Compact"`) }
		const often = "tuning:\n  api:\n    results: {retention: 400ms, compactEvery: 100ms}\n"

		r := startOn(t, members, testcluster.Options{Nodes: 1, Config: often, Env: []string{"RALLY_ETCD_SHARED=true"}})
		r.api.end(r.api.create(`{"game":"probe","seats":[{"playerId":"ada"}]}`).GetMatch().GetId())
		testcluster.Eventually(t, "several sweeps", func() bool { return len(r.api.results("").GetResults()) == 0 })
		node := r.Nodes[0]
		if compactions() != 0 || r.logged("--etcd-shared") != 0 || node.Metric("rally_etcd_shared") != 0 {
			t.Errorf("with --etcd-shared there were %v compactions, or a warning", compactions())
		}

		node.Drain()
		node.Options.Env = []string{"RALLY_ETCD_SHARED=false"}
		node.Restart()
		testcluster.Eventually(t, "several compactions", func() bool { return compactions() >= 3 })
		if said := r.logged("--etcd-shared"); said != 1 || node.Metric("rally_etcd_shared") != 1 {
			t.Errorf("the remedy was logged %d times, and the metric is %v", said, node.Metric("rally_etcd_shared"))
		}
	})
}

// It follows the runbook in docs/etcd.md.
func TestEtcdThatIsFull(t *testing.T) {
	onEachEtcd(t, func(t *testing.T, build testcluster.EtcdBuild) {
		members := testcluster.StartEtcd(t, build, 1, map[string]any{"quota-backend-bytes": 4 << 20})
		admin, done := etcdAdmin(t, members[0], "", ""), succeeds(t)
		r := startOn(t, members, testcluster.Options{Config: "tuning:\n  api:\n    results: {maxCount: 2}\n"})
		id, ada := r.start()
		unread := r.api.results("").GetCursor()
		sweeper, err := admin.Get(t.Context(), "/rally/leaders/sweeper")
		r.must(err)
		leader := r.Node(string(sweeper.Kvs[0].Value))
		ended := r.finish(4)
		for err == nil {
			_, err = admin.Put(t.Context(), "/rally/history", strings.Repeat("x", 256<<10))
		}
		r.everyNode("rally_etcd_full", 1)
		leader.Kill() // A full etcd can elect no other.

		if reply := r.api.postAs("", "MatchService/CreateMatch", `{"game":"probe","seats":[{"playerId":"bob"}]}`); reply.Code != "unavailable" {
			t.Errorf("CreateMatch gave %+v", reply)
		}
		testcluster.Eventually(t, "a sweeper to delete results", func() bool { return len(r.api.results("").GetResults()) == 2 })
		if kept := r.api.results("").GetResults(); kept[0].GetMatchId() != ended[2] {
			t.Errorf("%v were kept of %v", kept, ended)
		}
		r.api.fails("MatchService/ListResults", fmt.Sprintf(`{"after":%q}`, unread), "out_of_range", "deleted")
		if listed := r.api.list(`{}`).GetMatches(); len(listed) != 1 {
			t.Errorf("the live matches are %v", listed)
		}

		testcluster.Eventually(t, "defragmenting to free the history that the sweeper compacted", func() bool {
			done(admin.Defragment(t.Context(), members[0].Endpoint))
			status, err := admin.Status(t.Context(), members[0].Endpoint)
			return err == nil && status.DbSize < 1<<20
		})
		done(admin.AlarmDisarm(t.Context(), &clientv3.AlarmMember{Alarm: etcdserverpb.AlarmType_NONE}))
		r.everyNode("rally_etcd_full", 0)
		r.protected(id)
		ada.echo("space again")
		r.duel("after")
	})
}

// A member's keep-alive takes 13 s to notice, so a call that waited for it would fail.
func TestEtcdWithOneMemberFrozen(t *testing.T) {
	onEachEtcd(t, func(t *testing.T, build testcluster.EtcdBuild) {
		members := testcluster.StartEtcd(t, build, 3, nil)
		isLeader := func(m *testcluster.EtcdMember) bool { return m.Metric("etcd_server_is_leader") == 1 }
		followers := slices.DeleteFunc(slices.Clone(members), isLeader)
		// The nodes start with only one follower in reach, so that all of them use it.
		followers[1].Pause()
		r := startOn(t, followers, testcluster.Options{})
		id, ada := r.start()
		followers[1].Resume()
		r.everyNode("rally_etcd_silent_endpoints", 0)

		owner := r.owner(id)
		followers[0].Pause()
		owner.Pause()
		for range 10 {
			if reply := r.api.postAs("", "TicketService/ListQueues", `{}`); reply.Code != "ok" {
				t.Fatalf("with one member frozen, a call gave %+v", reply)
			}
		}
		ada.echo("failed over")
		r.everyNode("rally_etcd_silent_endpoints", 1)
		r.protected(id)
		r.api.end(id)
		if results := r.api.results("").GetResults(); len(results) != 1 || r.logged("cannot reach etcd;") > 0 {
			t.Errorf("the results are %v, or a node lost etcd", results)
		}
	})
}
