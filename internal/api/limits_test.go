package api_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/rally/rally"
	"github.com/rally/rally/examples/probe"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/api/apiclient"
	"github.com/rally/rally/internal/auth/keyring"
	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/store"
	"github.com/rally/rally/internal/store/etcdembed/etcdtest"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

var secret = strings.Repeat("k", 32)

// rig is a real node on default settings. Its game "big" takes as many seats as any game can.
type rig struct {
	*testing.T
	*apiclient.Client
	url   string
	store *store.Store
}

func newRig(t *testing.T) rig {
	t.Parallel()
	etcd, big, file := etcdtest.Start(t), probe.Game, filepath.Join(t.TempDir(), "rally.yaml")
	big.Name, big.MaxSeats = "big", 128
	if err := os.WriteFile(file, []byte("queues: {q: {game: big}}"), 0o600); err != nil {
		t.Fatal(err)
	}
	node := must(rally.Start(t.Context(), rally.Config{
		Games: []game.Definition{big}, Etcd: []string{etcd.Endpoint()}, ClusterKey: secret, APIKey: secret, ConfigFile: file,
	}))
	t.Cleanup(node.Close)
	return rig{t, apiclient.New(node.API(), secret), node.API(), etcdtest.Open(t, store.Open, etcd, "/rally")}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func call[In, Out any](r rig, method func(context.Context, *connect.Request[In]) (*connect.Response[Out], error), request *In) error {
	_, err := method(r.Context(), connect.NewRequest(request))
	return err
}

func text(length int) string { return strings.Repeat("x", length) }

func players(count int) (seats []*rallyv1.SeatRequest) {
	for i := range count {
		seats = append(seats, &rallyv1.SeatRequest{PlayerId: fmt.Sprint(i)})
	}
	return seats
}

func TestARequestMayReachEachLimitAndNotPassIt(t *testing.T) {
	r := newRig(t)
	match := must(r.Matches.CreateMatch(t.Context(), connect.NewRequest(&rallyv1.CreateMatchRequest{Game: "big"}))).Msg.GetMatch().GetId()
	create := func(request *rallyv1.CreateMatchRequest) error {
		request.Game = "big"
		return call(r, r.Matches.CreateMatch, request)
	}
	tickets := 0
	queue := func(skill float64, request *rallyv1.CreateTicketRequest) error {
		tickets++
		request.Queue, request.Players = "q", []*rallyv1.TicketPlayer{{PlayerId: fmt.Sprint("queued-", tickets), Skill: skill}}
		return call(r, r.Tickets.CreateTicket, request)
	}
	for _, c := range []struct {
		limit   int
		refusal string
		try     func(n int) error
	}{
		{128, "seats[0].playerId: is 129 bytes", func(n int) error {
			return create(&rallyv1.CreateMatchRequest{Seats: []*rallyv1.SeatRequest{{PlayerId: text(n)}}})
		}},
		{256, "key: is 257 bytes", func(n int) error { return create(&rallyv1.CreateMatchRequest{Key: text(n)}) }},
		{256, "key: is 257 bytes", func(n int) error { return queue(0, &rallyv1.CreateTicketRequest{Key: text(n)}) }},
		{256, "key: is 257 bytes", func(n int) error {
			return call(r, r.Matches.AddSeats, &rallyv1.AddSeatsRequest{Key: text(n), MatchId: match, Seats: players(1)})
		}},
		{128, "seats: has 129 players, and must have from 0 to 128", func(n int) error { return create(&rallyv1.CreateMatchRequest{Seats: players(n)}) }},
		{128, "maxSeats: is 129, and must be from 0 to 128", func(n int) error { return create(&rallyv1.CreateMatchRequest{MaxSeats: int32(n)}) }},
		{127, "seats[0].team: is 128", func(n int) error {
			return create(&rallyv1.CreateMatchRequest{Seats: []*rallyv1.SeatRequest{{PlayerId: "ada", Team: int32(n)}}})
		}},
		{64 << 10, "params: is 65537 bytes", func(n int) error {
			return create(&rallyv1.CreateMatchRequest{Params: must(structpb.NewStruct(map[string]any{"a": text(n - len(`{"a":""}`))}))})
		}},
		{0, "players[0].skill", func(n int) error { return queue(1e12+float64(n), new(rallyv1.CreateTicketRequest)) }},
		{0, "players[0].skill", func(n int) error { return queue(-1e12-float64(n), new(rallyv1.CreateTicketRequest)) }},
		{32, "latencies: has 33 regions", func(n int) error {
			latencies := map[string]float64{}
			for i := range n {
				latencies[fmt.Sprint(i)] = 1
			}
			return queue(0, &rallyv1.CreateTicketRequest{Latencies: latencies})
		}},
		{128, "a region's name: is 129 bytes", func(n int) error {
			return queue(0, &rallyv1.CreateTicketRequest{Latencies: map[string]float64{text(n): 1}})
		}},
		{120, "delay", func(n int) error {
			return call(r, r.Matches.Spectate, &rallyv1.SpectateRequest{MatchId: match, Delay: durationpb.New(time.Duration(n) * time.Second)})
		}},
	} {
		if err := c.try(c.limit); err != nil {
			t.Errorf("just short of %q: %v", c.refusal, err)
		}
		if err := c.try(c.limit + 1); connect.CodeOf(err) != connect.CodeInvalidArgument || !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("got %v, want %q", err, c.refusal)
		}
	}
}

func TestJSONIsLimitedInSizeAndDepth(t *testing.T) {
	r := newRig(t)
	padded := func(size int) string {
		return fmt.Sprintf(`{"game":"big"%s}`, strings.Repeat(" ", size-len(`{"game":"big"}`)))
	}
	nested := func(depth int) string {
		return `{"game":"big","params":` + strings.Repeat(`{"a":`, depth-2) + "{}" + strings.Repeat("}", depth-1)
	}
	for name, c := range map[string]struct {
		body string
		want int
	}{
		"1 MiB":       {padded(1 << 20), http.StatusOK},
		"a byte more": {padded(1<<20 + 1), http.StatusTooManyRequests},
		"100 deep":    {nested(100), http.StatusOK},
		"101 deep":    {nested(101), http.StatusBadRequest},
	} {
		request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, r.url+"/rally.v1.MatchService/CreateMatch", strings.NewReader(c.body)))
		request.Header = http.Header{"Authorization": {"Bearer " + secret}, "Content-Type": {"application/json"}}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		_ = response.Body.Close()
		if response.StatusCode != c.want {
			t.Errorf("%s: got %s, want %d", name, response.Status, c.want)
		}
	}
}

func TestATokenStartsSessionsForAnHour(t *testing.T) {
	r, before := newRig(t), time.Now()
	created := must(r.Matches.CreateMatch(t.Context(), connect.NewRequest(&rallyv1.CreateMatchRequest{Game: "big", Seats: players(1)})))
	claims := must(token.Verify(must(keyring.New(secret)), must(token.Parse(created.Msg.GetSeats()[0].GetToken()))))
	if claims.Expired(before.Add(time.Hour)) || !claims.Expired(time.Now().Add(time.Hour+time.Second)) {
		t.Errorf("a token from %v expires at %v", before, claims.Expires)
	}
}

// storeEnded stores the results of matches that never ran.
func (r rig) storeEnded(count int, gameName, data string) {
	for range count {
		now := time.Now().UnixMilli()
		match := &storev1.Match{Format: store.Format, Id: store.NewMatchID(""), Game: gameName, CreatedUnixMs: now}
		result := &storev1.Result{Format: store.Format, Match: match, EndedUnixMs: now, Data: []byte(data)}
		must(r.store.EndMatch(r.Context(), 0, result))
	}
}

func TestAPageIsLimitedInItemsAndBytes(t *testing.T) {
	r := newRig(t)
	r.storeEnded(1001, "small", "{}")
	r.storeEnded(40, "large", `{"a":"`+text(64_000)+`"}`)
	list := func(gameName string, size int32) *rallyv1.ListMatchesResponse {
		return must(r.Matches.ListMatches(t.Context(), connect.NewRequest(&rallyv1.ListMatchesRequest{Game: gameName, PageSize: size, IncludeEnded: true}))).Msg
	}
	for size, want := range map[int32]int{0: 100, 1001: 1000} {
		results := must(r.Matches.ListResults(t.Context(), connect.NewRequest(&rallyv1.ListResultsRequest{PageSize: size}))).Msg.GetResults()
		if matches := list("small", size).GetMatches(); len(results) != want || len(matches) != want {
			t.Errorf("asking for %d gave %d results and %d matches, want %d", size, len(results), len(matches), want)
		}
	}
	// The 33rd is the one that passes 2 MiB.
	if page := list("large", 1000); len(page.GetMatches()) != 33 || page.GetNextPageToken() == "" {
		t.Errorf("got %d large matches, and the token %q", len(page.GetMatches()), page.GetNextPageToken())
	}
}
