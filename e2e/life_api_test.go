//go:build unix

package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"connectrpc.com/connect"

	"github.com/rally/rally/client"
	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

func (r apiRig) cli(args ...string) string {
	r.Helper()
	output, err := r.Command(args...).CombinedOutput()
	if err != nil {
		r.Fatalf("rally %q: %v\n%s", args, err, output)
	}
	return string(output)
}

func (r apiRig) add(id, seat string) string {
	r.Helper()
	return apiCall[rallyv1.AddSeatsResponse](r, "MatchService/AddSeats", `{"matchId":"`+id+`","seats":[`+seat+`]}`).GetSeats()[0].GetToken()
}

func (r apiRig) awaitResult(id string) (result *rallyv1.Result) {
	r.Helper()
	testcluster.Eventually(r, "a result", func() bool {
		result = r.get(id).GetResult()
		return result != nil
	})
	return result
}

func (r apiRig) lists(filter, id string) bool {
	return slices.ContainsFunc(r.list(filter).GetMatches(), func(match *rallyv1.Match) bool { return match.GetId() == id })
}

func TestAMatchsOptions(t *testing.T) {
	t.Parallel()
	r := startAPIRig(t, testcluster.Options{Games: innGames, Args: []string{"--replay-dir", t.TempDir()}, Config: neverOverloaded + "  api: {tokenLife: 1s}\n"})
	const create, longClaim = "MatchService/CreateMatch", `"lifetime":{"seatClaim":"7200s"}`
	patient := r.create(`{"game":"inn","seats":[{"playerId":"slow"}],` + longClaim + `}`)
	hasty := r.create(`{"game":"inn","seats":[{"playerId":"slower"}]}`)

	r.run("limits name their field", func(r apiRig) {
		sized := func(bytes int) string { return `{"a":"` + strings.Repeat("x", bytes-8) + `"}` }
		id := r.create(`{"game":"inn","seats":[{"playerId":"a","data":` + sized(4096) + `}],"lifetime":{"keepEmpty":"315360000s"}}`).GetMatch().GetId()
		for _, c := range [][3]string{
			{create, `{"game":"inn","seats":[{"playerId":"a","data":` + sized(4097) + `}]}`, "seats[0].data: is 4097 bytes long, and the limit is 4096"},
			{create, `{"game":"inn","seats":[{"playerId":"a","data":[]}]}`, "seats"},
			{create, `{"game":"inn","seats":[{"playerId":"a","data":{"id":76561197960265729}}]}`, "seats[0].data.id: 76561197960265729 would be rounded"},
			{create, `{"game":"inn","params":{"id":76561197960265729}}`, "params.id: 76561197960265729 would be rounded"},
			{create, `{"game":"inn","lifetime":{"seatHold":"0s"}}`, "lifetime.seatHold"},
			{create, `{"game":"inn","lifetime":{"seatClaim":"-1s"}}`, "lifetime.seatClaim"},
			{create, `{"game":"inn","lifetime":{"keepEmpty":"315360001s"}}`, "lifetime.keepEmpty"},
			{create, `{"game":"inn","lifetime":{"parkFor":"315576000000s"}}`, "lifetime.parkFor"},
			{"MatchService/AddSeats", `{"matchId":"` + id + `","seats":[{"playerId":"b","data":` + sized(4097) + `}]}`, "seats[0].data"},
			{"TicketService/CreateTicket", `{"queue":"q","players":[{"playerId":"b","data":` + sized(4097) + `}]}`, "players[0].data"},
			{"TicketService/CreateTicket", `{"queue":"q","players":[{"playerId":"b"}],"attributes":{"m":"` + strings.Repeat("x", 129) + `"}}`, `attributes["m"]`},
			{"TicketService/CreateTicket", `{"queue":"q","players":[{"playerId":"b"}],"attributes":{"` + strings.Join(strings.Split("abcdefghi", ""), `":"","`) + `":""}}`, "attributes: has 9"},
			{"MatchService/ListMatches", `{"labels":{"` + strings.Repeat("x", 65) + `":"a"}}`, "labels: a name has 65 bytes"},
			{"MatchService/ListMatches", `{"labels":{"map":"` + strings.Repeat("x", 257) + `"}}`, `labels["map"]`},
		} {
			r.fails(c[0], c[1], "invalid_argument", c[2])
		}
		keyed := `{"key":"k","matchId":"` + id + `","seats":[{"playerId":"b","data":{"n":%d}}]}`
		apiCall[rallyv1.AddSeatsResponse](r, "MatchService/AddSeats", fmt.Sprintf(keyed, 1))
		r.fails("MatchService/AddSeats", fmt.Sprintf(keyed, 2), "already_exists", "key")
	})

	r.run("lifetimes and data from the command line", func(r apiRig) {
		printed := strings.Fields(r.cli("match", "create", "--game", "inn", "--seat-hold", "50ms", "--seat-claim", "1m", "--data", `a=b={"hat":"red, tall"}`, "a=b"))
		player := r.join(printed[len(printed)-1])
		r.hears(player, `a=b came{"hat":"red, tall"}`)
		player.Close()
		if result := r.awaitResult(printed[1]); !strings.Contains(result.GetData().String(), "a=b left by timed_out") || result.GetTick() > 25*60 {
			r.Errorf("the result is %v", result)
		}
	})

	r.run("labels and the lock", func(r apiRig) {
		created := r.create(`{"game":"inn","seats":[{"playerId":"keeper"}],` + longClaim + `}`)
		id, keeper := created.GetMatch().GetId(), r.join(created.GetSeats()[0].GetToken())
		r.ask(keeper, "label dunes")
		r.ask(keeper, "open no")
		if match := r.get(id); !match.GetLocked() || match.GetOpenSeats() != 0 || match.GetLabels()["map"] != "dunes" {
			r.Errorf("the match is %v", match)
		}
		for range r.Nodes {
			r.fails("MatchService/AddSeats", `{"matchId":"`+id+`","seats":[{"playerId":"late"}]}`, "failed_precondition", "locked")
		}
		testcluster.Eventually(r, "the listing", func() bool { return r.lists(`{"labels":{"map":"dunes"}}`, id) && !r.lists(`{"minOpenSeats":1}`, id) })
		r.ask(keeper, "open yes")
		r.add(id, `{"playerId":"late"}`)
		if !strings.Contains(r.cli("match", "list", "--label", "map=dunes", "--player", "late", "--open-seats", "1"), id) ||
			r.lists(`{"labels":{"map":"ice"}}`, id) || r.lists(`{"playerId":"stranger"}`, id) {
			r.Error("the filters are wrong")
		}
		r.end(id)
		if past := r.list(`{"includeEnded":true,"pageSize":1,"playerId":"late","labels":{"map":"dunes"}}`).GetMatches(); len(past) != 1 || past[0].GetId() != id {
			r.Errorf("the player's past matches are %v", past)
		}
	})

	r.run("a token lasts while its seat waits", func(r apiRig) {
		testcluster.Eventually(r, "tokenLife to pass", func() bool { return r.get(hasty.GetMatch().GetId()).GetTick() > 150 })
		if _, err := client.Join(r.patiently(), hasty.GetSeats()[0].GetToken()); err == nil {
			r.Error("a token outlasted tokenLife")
		}
		r.join(patient.GetSeats()[0].GetToken())
	})

	r.run("data, requests and reports cross a failover", func(r apiRig) {
		created := r.create(`{"game":"inn","seats":[{"playerId":"ann","data":{"hat":"secret-red"}}],` + longClaim + `}`)
		id, cursor := created.GetMatch().GetId(), r.results("").GetCursor()
		ann, bob := r.join(created.GetSeats()[0].GetToken()), r.join(r.add(id, `{"playerId":"bob","data":{"hat":"secret-blue"}}`))
		catToken := r.add(id, `{"playerId":"cat","data":{"hat":"secret-green"}}`)
		held := make(chan string, 1)
		go func() {
			reply, err := ann.Request(r.patiently(), []byte("hold"))
			held <- fmt.Sprint(string(reply), err)
		}()
		testcluster.Eventually(r, "the request to be held", func() bool { return r.ask(bob, "look").Held != 0 })
		var want []string
		report := func(verb string, count int) {
			for range count {
				want = append(want, fmt.Sprint(len(want)+1, ":", len(want)+1))
				r.ask(bob, fmt.Sprint(verb, " ", len(want)))
			}
		}
		// The first reports are stored, and the next are not when the owner dies.
		report("report", 5)
		r.Etcd.Stop()
		report("report", 5)
		if err := r.Etcd.Restart(); err != nil {
			r.Fatal(err)
		}
		r.killOwner(id)
		report("report", 5)
		r.ask(bob, "release at last")
		if got := <-held; got != "at last<nil>" {
			r.Errorf("the request gave %q", got)
		}
		r.hears(r.join(catToken), `cat came{"hat":"secret-green"}`)
		if log := strings.Join(r.ask(ann, "data").Log, " "); !strings.Contains(log, `ann has{"hat":"secret-red"} bob has{"hat":"secret-blue"}`) {
			r.Errorf("the game has %s", log)
		}
		report("finish", 1)

		stream, err := r.typed().Matches.WatchResults(r.patiently(), connect.NewRequest(&rallyv1.WatchResultsRequest{After: cursor, IncludeReports: true}))
		if err != nil {
			r.Fatal(err)
		}
		defer stream.Close()
		var got []string
		for want = append(want, "0:16"); !slices.Contains(got, "0:16") && stream.Receive(); {
			for _, result := range stream.Msg().GetResults() {
				if result.GetMatchId() == id {
					got = append(got, fmt.Sprint(result.GetReport(), ":", result.GetData().AsMap()["said"]))
				}
			}
		}
		if !slices.Equal(got, want) {
			r.Errorf("the reports are %q, want %q: %v", got, want, stream.Err())
		}
		if plain, all := r.cli("match", "results"), r.cli("match", "results", "--reports"); strings.Count(plain, id) != 1 || !strings.Contains(all, "report 16, in round 1") {
			r.Errorf("without reports:\n%s\nwith them:\n%s", plain, all)
		}
		// The saves hold the data, so the hashes agree only if the replay has it.
		file := filepath.Join(r.TempDir(), "inn.replay")
		testcluster.Eventually(r, "the replay", func() bool { return r.Command("match", "replay", id, "--output", file).Run() == nil })
		r.cli("replay", "verify", file)
	})
}
