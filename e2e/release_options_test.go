//go:build unix

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

// via sends every call to one node.
func (r apiRig) via(node *testcluster.Node) apiRig {
	only := &testcluster.Cluster{Nodes: []*testcluster.Node{node}, HTTP: r.HTTP}
	return apiRig{r.T, only, r.turn}
}

func TestReleasedNodesAreSparedWhatTheyWouldDrop(t *testing.T) {
	released, _ := bothBuilds(t)
	all := startAPIRig(t, testcluster.Options{Nodes: -1, Games: innGames, Config: "queues:\n  duel: {game: probe}\n  war: {game: skirmish}\n" + neverOverloaded})
	f := faulty{all.Cluster, t}
	oldNode := all.Add(testcluster.NodeOptions{Binary: released.Binary})
	old := all.via(oldNode)
	testcluster.Eventually(t, "the released node to lead", func() bool { return strings.Contains(oldNode.Log(), "now runs the matchmaker") })
	onOld := old.create(`{"game":"probe"}`).GetMatch().GetId()
	r := all.via(all.Add(testcluster.NodeOptions{}))
	f.agree()
	const seat = `{"playerId":"ann","data":{"hat":"red"}}`

	r.fails("MatchService/CreateMatch", `{"game":"skirmish","lifetime":{"seatHold":"1s"}}`, "failed_precondition", "upgraded")
	r.fails("TicketService/CreateTicket", `{"queue":"war","players":[`+seat+`]}`, "failed_precondition", "upgraded")
	r.fails("MatchService/AddSeats", `{"matchId":"`+onOld+`","seats":[`+seat+`]}`, "failed_precondition", "without seat data")
	for range 4 {
		if match := r.create(`{"game":"probe","seats":[` + seat + `]}`).GetMatch(); match.GetNode() == oldNode.Name || match.GetStandby() != "" {
			t.Errorf("a match with seat data is %v", match)
		}
	}
	var plain *rallyv1.Match
	testcluster.Eventually(t, "a match whose standby is the released node", func() bool {
		plain = r.create(`{"game":"probe"}`).GetMatch()
		return plain.GetStandby() == oldNode.Name
	})
	r.add(plain.GetId(), seat)
	if standby := r.get(plain.GetId()).GetStandby(); standby != "" {
		t.Errorf("a match that has come to have seat data kept the standby %s", standby)
	}

	// The released node led, and would have put the first two together.
	mode := func(name string) string { return fmt.Sprintf(`,"attributes":{"mode":%q}`, name) }
	first, _, third := r.party("duel", mode("a"), "p1"), r.party("duel", mode("b"), "p2"), r.party("duel", mode("a"), "p3")
	if r.matched(first).GetMatchId() != r.matched(third).GetMatchId() {
		t.Error("tickets of two modes met")
	}

	id, players := r.inn("bob")
	r.ask(players[0], "report 1")
	r.ask(players[0], "finish 2")
	r.awaitResult(id)
	page := old.results("")
	if len(page.GetResults()) != 1 || len(old.results(page.GetCursor()).GetResults())+len(r.results(page.GetCursor()).GetResults()) != 0 {
		t.Errorf("the released node gives the results %v", page)
	}
	withReports := apiCall[rallyv1.ListResultsResponse](r, "MatchService/ListResults", `{"includeReports":true}`)
	if len(withReports.GetResults()) != 3 {
		t.Errorf("with reports, the results are %v", withReports)
	}
	old.fails("MatchService/ListResults", `{"after":"`+withReports.GetCursor()+`"}`, "invalid_argument", "after")
}

// Skirmish waits for its players, and sleeps meanwhile if no released node is there yet.
func TestAReleasedNodeTakesOverMatchesThatSlept(t *testing.T) {
	t.Parallel()
	released, _ := bothBuilds(t)
	for name, stop := range map[string]func(*testcluster.Node){"kill": (*testcluster.Node).Kill, "drain": (*testcluster.Node).Drain} {
		t.Run(name, func(t *testing.T) {
			f := startFaulty(t, testcluster.Options{Nodes: 1, Args: []string{"--replay-dir", t.TempDir()}})
			r := apiRig{t, f.Cluster, new(atomic.Uint32)}
			var ids []string
			for _, game := range []string{"probe", "arena", "skirmish", "skirmish"} {
				created := r.create(`{"game":"` + game + `","maxSeats":2,"seats":[{"playerId":"a"},{"playerId":"b","team":1}]}`)
				id, tokens := created.GetMatch().GetId(), []string{created.GetSeats()[0].GetToken(), created.GetSeats()[1].GetToken()}
				f.await(id, "some ticks to pass", func(m *rallyv1.Match) bool { return m.GetTick() > 10 })
				f.join(tokens[0])
				// The last match still waits when it moves.
				if ids = append(ids, id); len(ids) < 4 {
					f.join(tokens[1])
				}
			}
			heir := f.Add(testcluster.NodeOptions{Binary: released.Binary})
			for _, id := range ids {
				f.protected(id)
			}
			stop(f.Nodes[0])
			f.await(ids[3], "the move", func(m *rallyv1.Match) bool { return m.GetNode() == heir.Name })
			f.join(apiCall[rallyv1.FindPlayerResponse](r, "MatchService/FindPlayer", `{"playerId":"b"}`).GetSeat().GetToken())
			f.playing(ids...)
			f.Add(testcluster.NodeOptions{Binary: released.Binary})
			for _, id := range ids {
				f.protected(id)
				f.end(id)
				if result := f.result(id); result.GetReason() != rallyv1.EndReason_END_REASON_ENDED_BY_API {
					t.Errorf("the result is %v", result)
				}
			}
			if heir.Metric("rally_divergences_total") > 0 {
				t.Error("the released node ran a log, and got another state")
			}
		})
	}
}

// Arena locks its match once it has a winner, which the release did not.
func TestAReleasedReplayOfArenaVerifiesToItsEnd(t *testing.T) {
	t.Parallel()
	released, current := bothBuilds(t)
	r := startAPIRig(t, testcluster.Options{Nodes: 1, Binary: released.Binary, Args: []string{"--replay-dir", t.TempDir()}, Config: neverOverloaded})
	created := r.create(`{"game":"arena","params":{"roundsToWin":1,"roundSeconds":1,"pauseSeconds":1},"seats":[{"playerId":"ann"},{"playerId":"bob"}]}`)
	id, file := created.GetMatch().GetId(), filepath.Join(t.TempDir(), "arena.replay")
	for _, seat := range created.GetSeats() {
		r.join(seat.GetToken())
	}
	result := r.awaitResult(id)
	if result.GetData().AsMap()["winner"] != "ann" {
		t.Fatalf("the result is %v", result)
	}
	testcluster.Eventually(t, "the whole replay", func() bool {
		if r.Command("match", "replay", id, "--output", file).Run() != nil {
			return false
		}
		output, err := r.CommandOf(current.Binary, "replay", "verify", file).CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		return strings.Contains(string(output), fmt.Sprint(result.GetTick()))
	})
}
