//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"connectrpc.com/connect"

	"github.com/rally/rally/internal/lab/s3test"
	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

// unstored waits until the API and the metrics show why a match has stayed on its node.
func (f faulty) unstored(id, why string) {
	f.t.Helper()
	f.await(id, "the match to say "+why, func(m *rallyv1.Match) bool {
		return m.GetNode() != "" && m.GetResult() == nil && strings.Contains(m.GetParkingError(), why)
	})
	testcluster.Eventually(f.t, "the metrics", func() bool {
		return f.sum("rally_matches_unstored") >= 1 && f.sum("rally_storage_errors_total", `"write"`) >= 1
	})
}

func TestStorageThatIsDownKeepsAMatchOnItsNode(t *testing.T) {
	f, dir := startParking(t, 1)
	mend := f.breakStorage(dir)
	id, tokens := f.create("diary", "ada")
	ada := f.join(tokens[0])
	ada.note("one", "one")
	ada.Close()
	f.unstored(id, "not a directory")
	ada = f.join(tokens[0])
	ada.note("two", "one,two")
	ada.Close()
	mend()
	f.parked(id)
	f.join(tokens[0]).note("three", "one,two,three")
}

func TestALoneNodeParksInEtcdWhileItsBucketIsDown(t *testing.T) {
	t.Parallel()
	f := startFaulty(t, testcluster.Options{
		Nodes: 1, Games: diaryGames, Env: s3test.Env, Args: []string{"--storage", "s3://bucket?endpoint=http://" + testcluster.FreeAddress(t)},
	})
	id, tokens := f.create("diary", "ada")
	ada := f.join(tokens[0])
	ada.note("one", "one")
	f.unstored(id, "s3://bucket")
	f.stopAll()
	f.startAll(diaryGames)
	ada.note("two", "one,two")
}

func TestEtcdTakesCheckpointsUpToItsLimits(t *testing.T) {
	t.Parallel()
	f := startFaulty(t, testcluster.Options{Nodes: 1, Games: diaryGames, Config: "    parking: {after: 200ms, maxEtcdBytes: 300000}\n"})
	leave := func(command string) string {
		id, tokens := f.create("diary", "ada")
		ada := f.join(tokens[0])
		ada.note(command, command)
		ada.Close()
		return id
	}
	// JSON makes four bytes of three.
	f.unstored(leave("ballast 200000"), "over the 262144 that tuning.cluster.parking.maxEtcdCheckpoint allows")
	first := leave("ballast 190000")
	f.parked(first)
	second := leave("ballast 190000")
	f.unstored(second, "maxEtcdBytes")
	f.end(first)
	f.parked(second)
}

func TestAMatchThatCannotBeWokenIsKept(t *testing.T) {
	f, dir := startParking(t, 1)
	damaged, damagedToken := f.parkedWith("one")
	refused, refusedToken := f.parkedWith("on-load refuse")
	f.awaitStored(dir, damaged, "one")
	file := checkpointsOf(dir, damaged)[0]
	whole, err := os.ReadFile(file)
	f.must(err)

	f.must(os.WriteFile(file, []byte(strings.Replace(string(whole), "ada", "eve", 1)), 0o600))
	f.refusesToWake(damaged, damagedToken, connect.CodeDataLoss, "is damaged")
	f.must(os.Remove(file))
	f.refusesToWake(damaged, damagedToken, connect.CodeDataLoss, "is missing")
	f.must(os.WriteFile(file, whole, 0o600))
	ada := f.join(damagedToken)
	ada.note("two", "one,two")
	f.refusesToWake(refused, refusedToken, connect.CodeFailedPrecondition, "the ink has faded")

	// A newer version saves the match, and is rolled back.
	f.stopAll()
	f.startAll(newerDiaryGames)
	ada.note("three", "one,two,three")
	f.stopAll()
	f.startAll(diaryGames)
	f.refusesToWake(damaged, damagedToken, connect.CodeFailedPrecondition, "version 2 of diary saved it")
	f.end(refused)
	if result := f.result(refused); !strings.Contains(result.GetDetail(), "no last step") {
		t.Errorf("its result is %v", result)
	}
	f.stopAll()
	f.startAll(newerDiaryGames)
	ada.note("four", "one,two,three,four")
}

func TestALoadThatKillsItsNodeDoesNotGoRoundTheCluster(t *testing.T) {
	t.Parallel()
	for how, want := range map[string]struct {
		deaths int
		why    string
	}{"overflow": {1, "killed or hung a node"}, "exit": {2, "died soon after waking it 2 times"}} {
		t.Run(how, func(t *testing.T) {
			f, _ := startParking(t, 3)
			id, tokens := f.create("diary", "ada")
			ada := f.join(tokens[0])
			ada.note("on-load "+how, "on-load "+how)
			ada.note("alarm 120", "on-load "+how+",alarm 120")
			ada.Close()
			testcluster.Eventually(t, "the match to be left alone", func() bool {
				got, err := f.matches().GetMatch(t.Context(), connect.NewRequest(&rallyv1.GetMatchRequest{MatchId: id}))
				return err == nil && strings.Contains(got.Msg.GetMatch().GetParkingError(), want.why)
			})
			if dead := slices.DeleteFunc(slices.Clone(f.Nodes), (*testcluster.Node).Running); len(dead) != want.deaths {
				t.Fatalf("%d nodes died", len(dead))
			}
			if how == "overflow" {
				f.Add(testcluster.NodeOptions{Games: newerDiaryGames})
				testcluster.Eventually(t, "the newer version to wake it", func() bool { return len(f.reports()) == 1 })
			}
		})
	}
}

func TestParkedMatchesOutliveARestoreOfEtcd(t *testing.T) {
	onEachEtcd(t, func(t *testing.T, build testcluster.EtcdBuild) {
		members, dir := testcluster.StartEtcd(t, build, 1, nil), t.TempDir()
		r := startOn(t, members, testcluster.Options{
			Nodes: 2, Games: diaryGames, Config: shortLeases + quickParking, Args: []string{"--storage", dir},
		})
		_, untouched := r.parkedWith("one")
		_, woken := r.parkedWith("one")
		parkedAgainID, parkedAgain := r.parkedWith("one")
		parkedLaterID, parkedLater := r.create("diary", "ada")
		endedID, ended := r.create("diary", "ada")
		later := r.join(parkedLater[0])
		r.join(ended[0])
		snapshot := members[0].Snapshot()

		playing, again := r.join(woken), r.join(parkedAgain)
		playing.note("two", "one,two")
		again.note("two", "one,two")
		later.note("one", "one")
		again.Close()
		later.Close()
		r.end(endedID)
		r.parked(parkedAgainID)
		r.parked(parkedLaterID)
		members[0].Stop()
		members[0].Restore(snapshot)
		members[0].Start()
		r.everyNode("rally_etcd_restores_total", 1)

		r.join(untouched).note("two", "one,two")
		playing.note("three", "one,two,three")
		r.join(woken).note("four", "one,two,three,four")
		// Nothing of these is lost either, but nobody can be sure of that.
		r.join(parkedAgain).note("three", "one,two,rewound,three")
		r.join(parkedLater[0]).note("two", "one,rewound,two")
		testcluster.Eventually(t, "the ended match to be forgotten", func() bool {
			_, err := r.matches().GetMatch(t.Context(), connect.NewRequest(&rallyv1.GetMatchRequest{MatchId: endedID}))
			return connect.CodeOf(err) == connect.CodeNotFound
		})
	})
}

func TestReleasedNodesLeaveMatchesThatParkAlone(t *testing.T) {
	released, _ := bothBuilds(t)
	f := startFaulty(t, testcluster.Options{Nodes: -1})
	dir := t.TempDir()
	config := filepath.Join(dir, "rally.yaml")
	f.must(os.WriteFile(config, []byte(shortLeases+quickParking), 0o600))
	today := f.Add(testcluster.NodeOptions{Games: diaryGames, Args: []string{"--config", config}})
	parked, token := f.parkedWith("one")
	old := f.Add(testcluster.NodeOptions{Binary: released.Binary})
	f.agree()

	// The released node would tell a player that a parked match is over, so this one waits on its node.
	waiting, _ := f.create("diary", "bo")
	rested := f.now(waiting).GetTick() + 60
	if match := f.await(waiting, "a second to pass", func(m *rallyv1.Match) bool { return m.GetTick() > rested || m.GetNode() == "" }); match.GetNode() != today.Name || match.GetStandby() != "" {
		t.Errorf("beside a released node, the match is %v", match)
	}
	today.Drain()
	if log := old.Log(); strings.Contains(log, "match ended") || strings.Contains(log, "skipped a record") {
		t.Errorf("the released node said:\n%s", log)
	}
	today.Restart()
	f.parked(parked)
	f.join(token).note("two", "one,two")
	old.Drain()
	f.parked(waiting)
}
