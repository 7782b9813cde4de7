//go:build unix

package e2e

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"connectrpc.com/connect"

	"github.com/rally/rally/client"
	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

func TestAPI(t *testing.T) {
	r := startAPIRig(t, testcluster.Options{
		Config: "queues: {duel: {game: probe}}" + neverOverloaded, Args: []string{"--replay-dir", t.TempDir()},
		Env: []string{"RALLY_READ_KEY=" + scopedKey("read"), "RALLY_ALLOCATE_KEY=" + scopedKey("allocate"), "RALLY_OPERATE_KEY=" + scopedKey("operate")},
	})
	r.run("JSON has numbers and zero values", apiJSONShape)
	r.run("a repeated CreateMatch gives the same match and seats", apiCreateIsIdempotent)
	r.run("100 calls race for the last 10 seats", apiRaceForSeats)
	r.run("seats are added, found and removed", apiSeats)
	r.run("matches are listed in pages", apiListing)
	r.run("results come by stream", apiResultStream)
	r.run("two spectators watch at once", apiSpectators)
	r.run("bad input is refused by name", apiBadInput)
	r.run("keys have scopes", apiScopes)
	r.run("gRPC has health and reflection", apiGRPC)
	r.run("the CLI covers a match's life", apiFromTheShell)
	r.run("a change of seats outlives the owner", apiSeatsOutliveTheOwner)
}

func apiJSONShape(r apiRig) {
	id := r.create(`{"game":"probe","seats":[{"playerId":"a"}]}`).GetMatch().GetId()
	defer r.end(id)
	testcluster.Eventually(r, "the tick is live", func() bool { return r.get(id).GetTick() > 5 })
	body := r.post("MatchService/GetMatch", `{"matchId":"`+id+`"}`).Body
	if !regexp.MustCompile(`"epoch":\d+,"tick":\d+,"seats":\[{"playerId":"a","team":0,"connected":false`).MatchString(body) {
		r.Errorf("got %s", body)
	}
}

func apiCreateIsIdempotent(r apiRig) {
	const request = `{"key":"../a b/ключ","game":"probe","seats":[{"playerId":"a"},{"playerId":"b","team":1}],"params":{"x":1,"y":[2]}}`
	r.fails("MatchService/CreateMatch", `{"key":"../a b/ключ","game":"probe","params":{"snapshotHz":"fast"}}`, "invalid_argument", "params")
	replies := make([]apiReply, 9)
	var racers sync.WaitGroup
	for i := range replies {
		racers.Go(func() { replies[i] = r.post("MatchService/CreateMatch", request) })
	}
	racers.Wait()
	first := r.create(strings.Replace(request, `"x":1,"y":[2]`, `"y":[2], "x":1.0`, 1))
	id := first.GetMatch().GetId()
	if live := r.list(`{}`).GetMatches(); len(live) != 1 {
		r.Errorf("%d matches were made", len(live))
	}
	r.join(first.GetSeats()[1].GetToken())
	r.fails("MatchService/CreateMatch", strings.Replace(request, `"team":1`, `"team":2`, 1), "already_exists", "key")
	r.end(id)
	replies = append(replies, r.post("MatchService/CreateMatch", request))
	for _, reply := range replies {
		if !strings.Contains(reply.Body, id) || !strings.Contains(reply.Body, first.GetSeats()[0].GetToken()) {
			r.Errorf("a repeat gave %+v, want %v", reply, first)
		}
	}
}

// tally makes calls at once, and counts their codes.
func (r apiRig) tally(calls int, call string, body func(i int) string) map[string]int {
	var mu sync.Mutex
	var racers sync.WaitGroup
	codes := map[string]int{}
	for i := range calls {
		racers.Go(func() {
			reply := r.post(call, body(i))
			mu.Lock()
			defer mu.Unlock()
			codes[reply.Code]++
		})
	}
	racers.Wait()
	return codes
}

func apiRaceForSeats(r apiRig) {
	id := r.create(`{"game":"probe","maxSeats":11,"seats":[{"playerId":"first"}]}`).GetMatch().GetId()
	defer r.end(id)
	codes := r.tally(100, "MatchService/AddSeats", func(i int) string {
		return fmt.Sprintf(`{"key":"k%d","matchId":%q,"seats":[{"playerId":"p%[1]d"}]}`, i, id)
	})
	if seats := len(r.get(id).GetSeats()); codes["ok"] != 10 || codes["resource_exhausted"] != 90 || seats != 11 {
		r.Errorf("the calls gave %v, and %d seats are taken", codes, seats)
	}
}

func apiSeats(r apiRig) {
	const odd = "队/../a b%2F"
	id := r.create(`{"game":"probe","maxSeats":3,"seats":[{"playerId":"a"}]}`).GetMatch().GetId()
	add := func(key, seats string) string {
		return fmt.Sprintf(`{"key":%q,"matchId":%q,"seats":%s}`, key, id, seats)
	}
	r.fails("MatchService/AddSeats", add("1", `[{"playerId":"x"},{"playerId":"y"},{"playerId":"z"}]`), "resource_exhausted", "seats")
	r.fails("MatchService/AddSeats", add("2", `[{"playerId":"x"},{"playerId":"a"}]`), "already_exists", "seats")
	party := add("3", `[{"playerId":"`+odd+`","team":1}]`)
	if first, again := r.post("MatchService/AddSeats", party), r.post("MatchService/AddSeats", party); first.Code != "ok" || first != again {
		r.Errorf("got %+v, then %+v", first, again)
	}
	r.fails("MatchService/AddSeats", add("3", `[{"playerId":"x"}]`), "already_exists", "key")
	if got := seatedIn(r.get(id)); got != "a "+odd {
		r.Errorf("the seats hold %q", got)
	}

	found := apiCall[rallyv1.FindPlayerResponse](r, "MatchService/FindPlayer", `{"playerId":"`+odd+`"}`)
	if found.GetMatch().GetId() != id || found.GetSeat().GetTeam() != 1 {
		r.Errorf("found %v", found)
	}
	player := r.join(found.GetSeat().GetToken())
	testcluster.Eventually(r, "the seat shows its link", func() bool { return r.get(id).GetSeats()[1].GetLink().GetTransport() != "" })
	remove := fmt.Sprintf(`{"matchId":%q,"playerId":%q}`, id, odd)
	apiCall[rallyv1.RemoveSeatResponse](r, "MatchService/RemoveSeat", remove)
	var err error
	for ctx := r.patiently(); err == nil; {
		_, err = player.Next(ctx)
	}
	apiCall[rallyv1.AddSeatsResponse](r, "MatchService/AddSeats", add("4", `[{"playerId":"heir"}]`))
	if _, again := client.Join(r.patiently(), found.GetSeat().GetToken()); !errors.Is(err, client.ErrSeatGone) || !errors.Is(again, client.ErrSeatGone) {
		r.Errorf("the removed player got %v, and on coming back %v", err, again)
	}
	r.fails("MatchService/RemoveSeat", remove, "not_found", "playerId")
	r.fails("MatchService/FindPlayer", `{"playerId":"`+odd+`"}`, "not_found", "playerId")
	r.end(id)
	r.fails("MatchService/AddSeats", add("5", `[{"playerId":"late"}]`), "failed_precondition", "ended")
}

func apiListing(r apiRig) {
	var ids []string
	for size := 1; size <= 5; size++ {
		ids = append(ids, r.create(fmt.Sprintf(`{"game":"probe","maxSeats":%d}`, size)).GetMatch().GetId())
		defer r.end(ids[size-1])
	}
	r.end(ids[1])
	for filter, want := range map[string][]string{
		`"game":"probe"`: {ids[0], ids[2], ids[3], ids[4]}, `"game":"other"`: nil, `"minOpenSeats":4`: ids[3:], `"includeEnded":true`: ids,
	} {
		var got []string
		for token, more := "", true; more; more = token != "" {
			page := r.list(fmt.Sprintf(`{%s,"pageSize":2,"pageToken":%q}`, filter, token))
			if token = page.GetNextPageToken(); len(page.GetMatches()) > 2 {
				r.Errorf("a page has %d matches", len(page.GetMatches()))
			}
			for _, match := range page.GetMatches() {
				if slices.Contains(ids, match.GetId()) && (match.GetResult() != nil) == (match.GetId() == ids[1]) {
					got = append(got, match.GetId())
				}
			}
		}
		if !slices.Equal(got, want) {
			r.Errorf("%s listed %v, want %v", filter, got, want)
		}
	}
}

func apiResultStream(r apiRig) {
	cursor := r.results("").GetCursor()
	stream, err := r.typed().Matches.WatchResults(r.patiently(), connect.NewRequest(&rallyv1.WatchResultsRequest{After: cursor}))
	if err != nil || !stream.Receive() || len(stream.Msg().GetResults()) > 0 {
		r.Fatalf("the stream did not open empty: %v", err)
	}
	defer stream.Close()
	id := r.create(`{"game":"probe"}`).GetMatch().GetId()
	ended, again, listed := r.end(id).GetResult(), r.end(id).GetResult(), r.results(cursor)
	for len(stream.Msg().GetResults()) == 0 && stream.Receive() {
	}
	seen := slices.Concat(stream.Msg().GetResults(), listed.GetResults(), []*rallyv1.Result{again})
	if len(seen) != 3 || stream.Msg().GetCursor() != listed.GetCursor() || len(r.results(listed.GetCursor()).GetResults()) > 0 {
		r.Fatalf("the stream gave %v (%v), and the list %v", stream.Msg(), stream.Err(), listed)
	}
	for _, result := range seen {
		if result.GetId() != ended.GetId() || result.GetMatchId() != id || result.GetReason() != rallyv1.EndReason_END_REASON_ENDED_BY_API ||
			result.GetData().GetFields()["commands"] == nil {
			r.Errorf("got %v, want %v", result, ended)
		}
	}
}

func apiSpectators(r apiRig) {
	id := r.create(`{"game":"probe","maxSeats":1}`).GetMatch().GetId()
	defer r.end(id)
	var watchers []*client.Client
	for range 2 {
		watchers = append(watchers, r.join(apiCall[rallyv1.SpectateResponse](r, "MatchService/Spectate", `{"matchId":"`+id+`","delay":"0.1s"}`).GetToken()))
	}
	bothIn := r.get(id)
	for _, watcher := range watchers {
		for ctx := r.patiently(); ; {
			update, err := watcher.Next(ctx)
			if err != nil {
				r.Fatal(err)
			}
			if snapshot, ok := update.(*client.Snapshot); ok && snapshot.Tick > uint64(bothIn.GetTick()) {
				break
			}
		}
	}
	if bothIn.GetOpenSeats() != 1 {
		r.Error("a spectator took a seat")
	}
}

func apiFromTheShell(r apiRig) {
	rally := func(want string, args ...string) []string {
		r.Helper()
		out, _ := r.Command(args...).CombinedOutput()
		found := regexp.MustCompile(want).FindStringSubmatch(string(out))
		if found == nil {
			r.Fatalf("rally %q printed %s, want %s", args, out, want)
		}
		return found
	}
	id := rally(`(?s)match +(\w+).*b,c +1 +rally1\.`, "match", "create", "--game", "probe", "a", "b,c=1")[1]
	rally(`"playerId":"\\u001b\[2J"`, "match", "add", id, "\x1b[2J", "--json")
	rally(`(?s)running.*"\\x1b\[2J"`, "match", "get", id)
	rally(id+` +probe +running +3/100`, "match", "list")
	rally(`ended by api`, "match", "end", id)
	rally(id+`.*"commands"`, "match", "results")
	file := filepath.Join(r.Dir, "match.replay")
	rally(`Saved`, "match", "replay", id, "--output", file)
	rally(`not_found: matchId`, "match", "replay", "nope", "--output", file)
	if out, err := r.Command("replay", "verify", file).CombinedOutput(); err != nil {
		r.Errorf("the replay does not verify: %s", out)
	}
	rally(`node-3 +ready`, "nodes")
	rally(`not_found: name`, "drain", "node-9")
}

func apiSeatsOutliveTheOwner(r apiRig) {
	const request = `{"key":"outlive","game":"probe","seats":[{"playerId":"a"},{"playerId":"b"}]}`
	created := r.create(request)
	id := created.GetMatch().GetId()
	testcluster.Eventually(r, "the match has a standby", func() bool { return r.get(id).GetStandby() != "" })
	party := `{"key":"k","matchId":"` + id + `","seats":[{"playerId":"c"}]}`
	added := apiCall[rallyv1.AddSeatsResponse](r, "MatchService/AddSeats", party).GetSeats()[0].GetToken()
	apiCall[rallyv1.RemoveSeatResponse](r, "MatchService/RemoveSeat", `{"matchId":"`+id+`","playerId":"b"}`)
	r.killOwner(id)

	r.join(added)
	if _, err := client.Join(r.patiently(), created.GetSeats()[1].GetToken()); !errors.Is(err, client.ErrSeatGone) {
		r.Errorf("the removed player got %v", err)
	}
	if match := r.get(id); seatedIn(match) != "a c" || match.GetEpoch() < 2 {
		r.Errorf("got %v", match)
	}
	if !strings.Contains(r.post("MatchService/AddSeats", party).Body, added) || r.create(request).GetSeats()[0].GetToken() != created.GetSeats()[0].GetToken() {
		r.Error("a repeat gave other tokens after the failover")
	}
}
