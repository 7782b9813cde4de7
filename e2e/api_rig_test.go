//go:build unix

package e2e

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/rally/rally/client"
	"github.com/rally/rally/internal/api/apiclient"
	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

// neverOverloaded keeps a starved machine from making nodes refuse matches.
const neverOverloaded = `
tuning:
  cluster: {maxCPU: 1000, maxLateness: 1h}
`

// apiRig calls a cluster in JSON, as an outside tool would. Each call goes to the next node.
type apiRig struct {
	*testing.T
	*testcluster.Cluster
	turn *atomic.Uint32
}

func startAPIRig(t *testing.T, options testcluster.Options) apiRig {
	return apiRig{t, testcluster.Start(t, options), new(atomic.Uint32)}
}

func (r apiRig) run(name string, body func(apiRig)) {
	r.Run(name, func(t *testing.T) { body(apiRig{t, r.Cluster, r.turn}) })
}

func (r apiRig) next() string {
	urls := r.APIs()
	return urls[int(r.turn.Add(1))%len(urls)]
}

func (r apiRig) typed() *apiclient.Client { return apiclient.New(r.next(), testcluster.APIKey) }

func (r apiRig) patiently() context.Context {
	ctx, cancel := context.WithTimeout(r.Context(), time.Minute)
	r.Cleanup(cancel)
	return ctx
}

// apiReply is a reply's body. Code is "ok" or the error's.
type apiReply struct{ Code, Message, Body string }

func (r apiRig) postAs(key, call, body string) apiReply {
	request, _ := http.NewRequestWithContext(r.Context(), http.MethodPost, r.next()+"/rally.v1."+call, strings.NewReader(body))
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Authorization", key)
	response, err := r.HTTP.Do(request)
	if err != nil {
		return apiReply{Code: connect.CodeUnavailable.String(), Message: err.Error()}
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	reply := apiReply{Code: "ok", Body: string(text)}
	if response.StatusCode != http.StatusOK {
		reply.Code = response.Status
		_ = json.Unmarshal(text, &reply)
	}
	return reply
}

// post repeats a call while it is unavailable, as a caller must.
func (r apiRig) post(call, body string) (reply apiReply) {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if reply = r.postAs("", call, body); reply.Code != connect.CodeUnavailable.String() {
			break
		}
	}
	return reply
}

// fails checks a call's error code, and that its message names something.
func (r apiRig) fails(call, body, code, names string) {
	r.Helper()
	if reply := r.post(call, body); reply.Code != code || !strings.Contains(reply.Message, names) {
		r.Errorf("%s %.200s gave %s %q, want %s naming %q", call, body, reply.Code, reply.Message, code, names)
	}
}

func apiCall[Reply any, Message interface {
	*Reply
	proto.Message
}](r apiRig, call, body string) *Reply {
	r.Helper()
	reply, parsed := r.post(call, body), new(Reply)
	if reply.Code != "ok" {
		r.Fatalf("%s %.200s gave %s: %s", call, body, reply.Code, reply.Message)
	}
	if err := protojson.Unmarshal([]byte(reply.Body), Message(parsed)); err != nil {
		r.Fatal(err)
	}
	return parsed
}

func (r apiRig) create(body string) *rallyv1.CreateMatchResponse {
	r.Helper()
	return apiCall[rallyv1.CreateMatchResponse](r, "MatchService/CreateMatch", body)
}

func (r apiRig) get(id string) *rallyv1.Match {
	r.Helper()
	return apiCall[rallyv1.GetMatchResponse](r, "MatchService/GetMatch", `{"matchId":"`+id+`"}`).GetMatch()
}

func (r apiRig) end(id string) *rallyv1.Match {
	r.Helper()
	return apiCall[rallyv1.EndMatchResponse](r, "MatchService/EndMatch", `{"matchId":"`+id+`"}`).GetMatch()
}

func (r apiRig) list(body string) *rallyv1.ListMatchesResponse {
	r.Helper()
	return apiCall[rallyv1.ListMatchesResponse](r, "MatchService/ListMatches", body)
}

func (r apiRig) results(after string) *rallyv1.ListResultsResponse {
	r.Helper()
	return apiCall[rallyv1.ListResultsResponse](r, "MatchService/ListResults", `{"after":"`+after+`"}`)
}

func (r apiRig) join(token string) *client.Client {
	r.Helper()
	player, err := client.Join(r.patiently(), token)
	if err != nil {
		r.Fatal(err)
	}
	r.Cleanup(player.Close)
	return player
}

// killOwner waits until the match has a standby, and then kills its owner.
func (r apiRig) killOwner(id string) *testcluster.Node {
	var match *rallyv1.Match
	testcluster.Eventually(r, "the match has a standby", func() bool {
		match = r.get(id)
		return match.GetStandby() != "" && r.Node(match.GetStandby()).Running()
	})
	owner := r.Node(match.GetNode())
	owner.Kill()
	return owner
}

func seatedIn(match *rallyv1.Match) string {
	var players []string
	for _, seat := range match.GetSeats() {
		players = append(players, seat.GetPlayerId())
	}
	return strings.Join(players, " ")
}
