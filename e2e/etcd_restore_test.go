//go:build unix

package e2e

import (
	"fmt"
	"slices"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

func (r etcdRig) listsOnly(ids ...string) {
	r.t.Helper()
	slices.Sort(ids)
	for range r.APIs() {
		var listed []string
		for _, match := range r.api.list(`{}`).GetMatches() {
			listed = append(listed, match.GetId())
		}
		if slices.Sort(listed); !slices.Equal(listed, ids) {
			r.t.Errorf("the live matches are %v, want %v", listed, ids)
		}
	}
}

func (r etcdRig) refusesCursor(cursor string) {
	r.t.Helper()
	r.api.fails("MatchService/ListResults", fmt.Sprintf(`{"after":%q}`, cursor), "out_of_range", "restored")
}

// runAhead starts a stopped etcd with a revision above any before, as --bump-revision does.
func runAhead(t *testing.T, etcd *testcluster.EtcdMember, user, password string) {
	public := etcd.Endpoint
	etcd.Endpoint = "http://" + testcluster.FreeAddress(t)
	etcd.Start()
	admin := etcdAdmin(t, etcd, user, password)
	for range 300 {
		succeeds(t)(admin.Put(t.Context(), "/theirs", ""))
	}
	etcd.Stop()
	etcd.Endpoint = public
	etcd.Start()
}

func TestEtcdRestoredFromASnapshot(t *testing.T) {
	onEachEtcd(t, func(t *testing.T, build testcluster.EtcdBuild) {
		members := testcluster.StartEtcd(t, build, 1, nil)
		etcd := members[0]
		requirePasswords(t, etcd, "secret")
		r := startOn(t, members, testcluster.Options{Args: []string{"--etcd-user=rally"}, Env: []string{"RALLY_ETCD_PASSWORD=secret"}})
		kept := r.finish(1)
		moved, ada := r.start()
		ended, _ := r.start()
		snapshot := etcd.Snapshot()

		r.api.end(ended)
		r.finish(1)
		cursor := r.api.results("").GetCursor()
		drained := r.owner(moved)
		drained.Drain()
		drained.Restart()
		made, bob := r.start()
		epoch := r.protected(moved).GetEpoch()
		r.everyNode("rally_etcd_restores_total", 0)

		for restores, start := range []func(){etcd.Start, func() { runAhead(t, etcd, "root", "secret") }} {
			etcd.Stop()
			etcd.Restore(snapshot)
			start()
			r.everyNode("rally_etcd_restores_total", float64(restores+1))
			r.listsOnly(moved, made)
			r.api.fails("MatchService/GetMatch", fmt.Sprintf(`{"matchId":%q}`, ended), "not_found", "")
			want := append(slices.Clone(kept), r.finish(4)...)
			r.refusesCursor(cursor)
			page := r.api.results("")
			if !slices.EqualFunc(page.GetResults(), want, func(got *rallyv1.Result, id string) bool { return got.GetMatchId() == id }) {
				t.Errorf("the results are %v, want those of %v", page.GetResults(), want)
			}
			cursor = page.GetCursor()
			r.api.results(cursor)
		}

		if match := r.protected(moved); match.GetEpoch() != epoch {
			t.Errorf("the match was in epoch %d, and is %v", epoch, match)
		}
		r.owner(made).Kill()
		ada.echo("after")
		bob.echo("after")
		r.duel("after")
	})
}

func TestARestoreRepeatsNoReport(t *testing.T) {
	onEachEtcd(t, func(t *testing.T, build testcluster.EtcdBuild) {
		members := testcluster.StartEtcd(t, build, 1, nil)
		etcd, r := members[0], startOn(t, members, testcluster.Options{Nodes: 2, Games: innGames})
		id, players := r.api.inn("ann")
		report := func(stored string) (cursor string) {
			r.api.ask(players[0], "report it")
			testcluster.Eventually(t, "the reports "+stored, func() bool {
				page := apiCall[rallyv1.ListResultsResponse](r.api, "MatchService/ListResults", `{"includeReports":true}`)
				var numbers []uint32
				for _, result := range page.GetResults() {
					numbers = append(numbers, result.GetReport())
				}
				cursor = page.GetCursor()
				return fmt.Sprint(numbers) == stored
			})
			return cursor
		}
		report("[1]")
		snapshot := etcd.Snapshot()
		cursor := report("[1 2]")
		etcd.Stop()
		etcd.Restore(snapshot)
		etcd.Start()
		r.everyNode("rally_etcd_restores_total", 1)
		report("[1 3]")
		r.owner(id).Kill()
		report("[1 3 4]")
		r.refusesCursor(cursor)
	})
}

func TestEtcdReplacedByAnEmptyOneWhileANodeDies(t *testing.T) {
	onEachEtcd(t, func(t *testing.T, build testcluster.EtcdBuild) {
		members := testcluster.StartEtcd(t, build, 1, nil)
		etcd, r := members[0], startOn(t, members, testcluster.Options{})
		var ids []string
		var players []seated
		for range 3 {
			id, player := r.start()
			ids, players = append(ids, id), append(players, player)
		}
		playOn := func(command string) {
			t.Helper()
			for _, player := range players {
				player.echo(command)
			}
			r.listsOnly(ids...)
		}
		owner := r.owner(ids[0])
		etcd.Stop()
		owner.Kill()
		etcd.Restore("")
		etcd.Start()
		playOn("replaced")
		r.agree()

		succeeds(t)(etcdAdmin(t, etcd, "", "").Delete(t.Context(), "/rally/", clientv3.WithPrefix()))
		r.everyNode("rally_etcd_restores_total", 2)
		playOn("wiped")
		r.agree()
		r.duel("after")
	})
}

// The snapshot names the frozen node as owner, and has all that this node knows, so it sees no restore.
func TestEtcdRestoreDoesNotBringBackAFormerOwner(t *testing.T) {
	onEachEtcd(t, func(t *testing.T, build testcluster.EtcdBuild) {
		members := testcluster.StartEtcd(t, build, 1, nil)
		etcd, r := members[0], startOn(t, members, testcluster.Options{})
		id, ada := r.start()
		former := r.owner(id)
		// The others are held still too, so that the failover comes after the snapshot.
		for _, node := range r.Nodes {
			node.Pause()
		}
		snapshot := etcd.Snapshot()
		for _, node := range r.Nodes {
			if node != former {
				node.Resume()
			}
		}
		ada.echo("failed over")
		successor := r.protected(id)

		etcd.Stop()
		etcd.Restore(snapshot)
		former.Resume()
		etcd.Start()
		r.everyNode("rally_etcd_restores_total", 1)
		testcluster.Eventually(t, "the former owner to let go", func() bool { return former.Metric("rally_matches") == 0 })
		ada.echo("restored")
		if match := r.protected(id); match.GetNode() != successor.GetNode() || match.GetEpoch() != successor.GetEpoch() {
			t.Errorf("the match was %v, and is %v", successor, match)
		}
	})
}

func TestEtcdRestoredWhileNoNodeRuns(t *testing.T) {
	t.Parallel()
	members := testcluster.StartEtcd(t, testcluster.EmbeddedEtcd, 1, nil)
	etcd, r := members[0], startOn(t, members, testcluster.Options{Nodes: 2})
	r.finish(1)
	early := r.api.results("").GetCursor()
	snapshot := etcd.Snapshot()
	r.finish(1)
	late := r.api.results("").GetCursor()
	for _, node := range r.Nodes {
		node.Kill()
	}
	etcd.Stop()
	etcd.Restore(snapshot)
	etcd.Start()
	for _, node := range r.Nodes {
		node.Restart()
	}
	r.refusesCursor(late)
	r.finish(4)
	r.refusesCursor(late)
	if got := r.api.results(early).GetResults(); len(got) != 4 {
		t.Errorf("after a cursor that the snapshot has come %d results", len(got))
	}
}
