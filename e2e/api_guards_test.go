//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"connectrpc.com/grpchealth"
	"connectrpc.com/grpcreflect"

	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
	"github.com/rally/rally/proto/rally/v1/rallyv1connect"
)

func scopedKey(scope string) string { return scope + strings.Repeat("-", 32) }

func apiBadInput(r apiRig) {
	long := strings.Repeat("x", 129)
	seats := func(count int) string {
		var all []string
		for i := range count {
			all = append(all, fmt.Sprintf(`{"playerId":"p%d"}`, i))
		}
		return `{"game":"probe","seats":[` + strings.Join(all, ",") + `]}`
	}
	for call, cases := range map[string]map[string]string{
		"MatchService/CreateMatch": {
			`{}`: "game", `{"game":"chess"}`: "game", `{"game":"probe","maxSeat":2}`: "maxSeat", `{"game":"probe"`: "",
			`{"game":"probe","maxSeats":-1}`: "maxSeats", `{"game":"probe","maxSeats":101}`: "maxSeats", `{"game":"probe","maxSeats":"two"}`: "maxSeats",
			`{"game":"probe","gameVersion":9}`: "gameVersion", `{"game":"probe","region":"mars"}`: "region", `{"game":"probe","params":[1]}`: "params",
			`{"game":"probe","seats":[{}]}`: "seats[0].playerId", `{"game":"probe","seats":[{"playerId":"` + long + `"}]}`: "seats[0].playerId",
			`{"game":"probe","seats":[{"playerId":"a"},{"playerId":"a"}]}`: "seats[1].playerId", seats(101): "seats", seats(129): "seats",
			`{"game":"probe","seats":[{"playerId":"a","team":128}]}`: "seats[0].team", `{"game":"probe","key":"` + long + long + `"}`: "key",
			`{"game":"probe","maxSeats":1,"seats":[{"playerId":"a"},{"playerId":"b"}]}`: "maxSeats",
			`{"game":"probe","params":{"x":"` + strings.Repeat("x", 64<<10) + `"}}`:     "params",
		},
		"MatchService/GetMatch":    {`{}`: "matchId", `{"matchId":"` + long + `"}`: "matchId"},
		"MatchService/AddSeats":    {`{"matchId":"m"}`: "seats"},
		"MatchService/RemoveSeat":  {`{"matchId":"m"}`: "playerId"},
		"MatchService/Spectate":    {`{"matchId":"m","delay":"-1s"}`: "delay", `{"matchId":"m","delay":"121s"}`: "delay", `{"matchId":"m","delay":5}`: "delay"},
		"MatchService/ListMatches": {`{"pageSize":-1}`: "pageSize", `{"pageToken":"?"}`: "pageToken"},
		"MatchService/ListResults": {`{"after":"soon"}`: "after", `{"after":"c1","latest":true}`: "latest"},
		"TicketService/CreateTicket": {
			`{"queue":"duel"}`: "players", `{"queue":"nope","players":[{"playerId":"a"}]}`: "queue",
			`{"queue":"duel","players":[{"playerId":"a"},{"playerId":"b"}]}`:      "players",
			`{"queue":"duel","players":[{"playerId":"a","skill":"NaN"}]}`:         "players[0].skill",
			`{"queue":"duel","players":[{"playerId":"a"}],"latencies":{"eu":-1}}`: "latencies",
		},
		"ClusterService/DrainNode": {`{}`: "name"},
	} {
		for body, field := range cases {
			r.fails(call, body, "invalid_argument", field)
		}
	}
	r.fails("MatchService/GetMatch", `{"matchId":"../members/node-1"}`, "not_found", "matchId")
	r.fails("TicketService/CancelTicket", `{"ticketId":"/"}`, "not_found", "ticketId")
	r.fails("MatchService/CreateMatch", `{"game":"probe"}`+strings.Repeat(" ", 1<<20), "resource_exhausted", "1048576")
	if made := r.list(`{}`).GetMatches(); len(made) > 0 {
		r.Errorf("refused calls made %v", made)
	}
}

func apiScopes(r apiRig) {
	for _, header := range []string{"Bearer wrong", "Bearer ", "Basic " + testcluster.APIKey, testcluster.APIKey} {
		if reply := r.postAs(header, "ClusterService/ListNodes", `{}`); reply.Code != "unauthenticated" {
			r.Errorf("%q gave %+v", header, reply)
		}
	}
	// An empty request that gets past the key is invalid, and so changes nothing.
	for call, allowed := range map[string]string{
		"MatchService/GetMatch": "read allocate operate", "MatchService/CreateMatch": "allocate", "MatchService/FindPlayer": "allocate",
		"TicketService/GetTicket": "allocate", "MatchService/EndMatch": "allocate operate", "ClusterService/DrainNode": "operate",
	} {
		for _, scope := range []string{"read", "allocate", "operate"} {
			want := map[bool]string{true: "invalid_argument", false: "permission_denied"}[strings.Contains(allowed, scope)]
			if reply := r.postAs("bearer "+scopedKey(scope), call, `{}`); reply.Code != want {
				r.Errorf("%s with the %s key gave %+v, want %s", call, scope, reply, want)
			}
		}
	}
}

func apiGRPC(r apiRig) {
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	defer transport.CloseIdleConnections()
	web, url, ctx := &http.Client{Transport: transport}, r.next(), r.patiently()

	health, err := grpchealth.NewClient(web, url, connect.WithGRPC()).Check(ctx, &grpchealth.CheckRequest{})
	if err != nil || health.Status != grpchealth.StatusServing {
		r.Errorf("health is %v, %v", health, err)
	}
	reflection := grpcreflect.NewClient(web, url, connect.WithGRPC()).NewStream(ctx)
	services, err := reflection.ListServices()
	if _, _ = reflection.Close(); !slices.Contains(services, rallyv1connect.TicketServiceName) {
		r.Errorf("reflection gave %v, %v", services, err)
	}
	nodes, request := rallyv1connect.NewClusterServiceClient(web, url, connect.WithGRPC()), connect.NewRequest(new(rallyv1.ListNodesRequest))
	if _, err := nodes.ListNodes(ctx, request); connect.CodeOf(err) != connect.CodeUnauthenticated {
		r.Errorf("without a key: %v", err)
	}
	request.Header().Set("Authorization", "Bearer "+testcluster.APIKey)
	if reply, err := nodes.ListNodes(ctx, request); err != nil || len(reply.Msg.GetNodes()) != 3 {
		r.Errorf("with a key: %v, %v", reply, err)
	}
}

func TestAPIAtItsLimits(t *testing.T) {
	keys := filepath.Join(t.TempDir(), "keys")
	setKeys := func(text string) {
		if err := os.WriteFile(keys, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	setKeys(scopedKey("old") + "\r\n")
	r := startAPIRig(t, testcluster.Options{
		Nodes: 2, Args: []string{"--max-matches", "3", "--read-key-file", keys},
		Config: neverOverloaded + "  api: {results: {maxCount: 7, retention: 1h}}\n  match: {seatClaim: 1h}\n",
	})
	opens := func(key string) bool {
		return r.postAs("Bearer "+scopedKey(key), "ClusterService/ListNodes", `{}`).Code == "ok"
	}
	if !opens("old") || opens("new") {
		t.Error("the key file was not read")
	}
	setKeys(scopedKey("new") + "\n")
	beginning := r.results("").GetCursor()

	r.run("a burst is accepted up to the limit, and never past it", func(r apiRig) {
		codes := r.tally(30, "MatchService/CreateMatch", func(i int) string { return fmt.Sprintf(`{"key":"%d","game":"probe"}`, i) })
		made := r.list(`{}`).GetMatches()
		if codes["ok"] != 6 || codes["resource_exhausted"] != 24 || len(made) != 6 {
			r.Errorf("the calls gave %v, and made %d matches", codes, len(made))
		}
		for _, match := range made {
			r.end(match.GetId())
		}
	})
	r.run("a key is replaced without a restart", func(r apiRig) {
		testcluster.Eventually(r, "both nodes take only the new key", func() bool {
			return !slices.Contains([]bool{opens("new"), opens("new"), !opens("old"), !opens("old")}, false)
		})
	})
	r.run("without etcd, calls are unavailable", func(r apiRig) {
		r.Etcd.Stop()
		for call, body := range map[string]string{
			"MatchService/CreateMatch": `{"key":"x","game":"probe"}`, "MatchService/ListResults": `{}`, "TicketService/GetTicket": `{"ticketId":"t"}`,
		} {
			if reply := r.postAs("", call, body); reply.Code != "unavailable" {
				r.Errorf("%s gave %+v", call, reply)
			}
		}
	})
	r.run("results and cursors outlive every process", func(r apiRig) {
		for _, node := range r.Nodes {
			node.Kill()
		}
		if err := r.Etcd.Restart(); err != nil {
			r.Fatal(err)
		}
		r.Add(testcluster.NodeOptions{})
		if kept := r.results(beginning).GetResults(); len(kept) != 6 {
			r.Errorf("%d results are left", len(kept))
		}
	})
}

func TestSeatsAndResultsExpire(t *testing.T) {
	t.Parallel()
	r := startAPIRig(t, testcluster.Options{Nodes: 1, Config: neverOverloaded + "  api: {results: {retention: 1s}}\n  match: {seatClaim: 2s}\n"})
	beginning := r.results("").GetCursor()
	const request = `{"key":"k","game":"probe","seats":[{"playerId":"absent"}]}`
	id := r.create(request).GetMatch().GetId()
	testcluster.Eventually(t, "the unclaimed seat has expired", func() bool { return r.post("MatchService/FindPlayer", `{"playerId":"absent"}`).Code == "not_found" })
	r.post("MatchService/EndMatch", `{"matchId":"`+id+`"}`)
	testcluster.Eventually(t, "the result is deleted", func() bool { return r.post("MatchService/GetMatch", `{"matchId":"`+id+`"}`).Code == "not_found" })
	r.fails("MatchService/ListResults", `{"after":"`+beginning+`"}`, "out_of_range", "retention")
	if r.create(request).GetMatch().GetId() == id {
		t.Error("a match's id was used again")
	}
}
