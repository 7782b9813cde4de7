package web_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/rally/rally"
	"github.com/rally/rally/api"
	"github.com/rally/rally/client"
	"github.com/rally/rally/client/lobby"
	"github.com/rally/rally/examples/arena"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/node/config"
	"github.com/rally/rally/internal/node/web"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

// recorder stands in for rally dev, and notes what it is asked to do.
type recorder struct {
	apis        []string
	bots, kills chan string
}

func (r *recorder) APIs() []string { return r.apis }

func (r *recorder) RunBot(ctx context.Context, token string) error {
	r.bots <- token
	<-ctx.Done()
	return nil
}

func (r *recorder) Kill(node string) error {
	r.kills <- node
	return nil
}

func serve(handler http.Handler, method, url, body string, headers ...string) *httptest.ResponseRecorder {
	request := httptest.NewRequestWithContext(context.Background(), method, url, strings.NewReader(body))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, request)
	return response
}

func startNode(t *testing.T) *rally.Node {
	file := filepath.Join(t.TempDir(), "rally.yaml")
	if err := os.WriteFile(file, []byte(config.DevYAML([]game.Definition{arena.Game})+"lobby: {queues: [arena], guests: true}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	node, err := rally.Start(t.Context(), rally.Config{Name: "only", Games: []game.Definition{arena.Game}, ConfigFile: file})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(node.Close)
	return node
}

func receive(t *testing.T, from chan string) string {
	select {
	case value := <-from:
		return value
	case <-time.After(time.Minute):
		t.Fatal("rally dev was not asked")
		return ""
	}
}

func TestPlayRoutes(t *testing.T) {
	node, dead := startNode(t), httptest.NewServer(http.NotFoundHandler())
	dead.Close()
	dev := &recorder{apis: []string{dead.URL, node.API()}, bots: make(chan string, 8), kills: make(chan string, 8)}
	play := web.Play(t.Context(), web.PlayConfig{Cluster: dev, APIKey: node.APIKey(), Queue: "arena", Seats: 4})
	post := func(route, body string, headers ...string) *httptest.ResponseRecorder {
		return serve(play, http.MethodPost, "http://localhost:7000/dev/"+route, body, headers...)
	}
	join := func(token string) client.Info {
		c, err := client.Join(t.Context(), token)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(c.Close)
		return c.Info()
	}
	nodes, err := api.New(node.API(), node.APIKey()).Cluster.ListNodes(t.Context(), connect.NewRequest(new(rallyv1.ListNodesRequest)))
	if err != nil {
		t.Fatal(err)
	}
	players := nodes.Msg.GetNodes()[0].GetPublicWs()
	sit := func(name string) client.Info {
		match, err := lobby.New(players, lobby.Options{Name: name}).FindMatch(t.Context(), "arena")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(match.Close)
		return match.Info()
	}

	if opened := serve(play, http.MethodGet, "https://tunnel.example/", ""); opened.Code != http.StatusOK {
		t.Fatalf("the page gave %d", opened.Code)
	}
	ann := sit("ann")
	for range 3 {
		if bot := join(receive(t, dev.bots)); bot.MatchID != ann.MatchID || bot.Team == ann.Team {
			t.Errorf("a bot sits at %+v, and ann at %+v", bot, ann)
		}
	}
	if bo := sit("bo"); bo.MatchID != ann.MatchID {
		t.Errorf("ann sat at %+v, and bo at %+v", ann, bo)
	}

	match := fmt.Sprintf(`{"matchId": %q}`, ann.MatchID)
	for name, c := range map[string]struct {
		response *httptest.ResponseRecorder
		want     int
	}{
		"another site":      {post("kill", match, "Origin", "https://other.example"), http.StatusForbidden},
		"another port":      {post("kill", match, "Origin", "http://localhost:7001"), http.StatusForbidden},
		"a browser says so": {post("kill", match, "Sec-Fetch-Site", "same-site"), http.StatusForbidden},
		"a foreign host":    {serve(play, http.MethodPost, "http://localhost.example/dev/kill", match), http.StatusForbidden},
		"a link":            {serve(play, http.MethodGet, "http://[::1]:7000/dev/kill", match), http.StatusNotFound},
		"no such match":     {post("kill", `{"matchId": "gone"}`), http.StatusNotFound},
		"junk":              {post("kill", "{"), http.StatusBadRequest},
		"a way to a seat":   {post("join", `{"name": "cy"}`), http.StatusMethodNotAllowed},
	} {
		if c.response.Code != c.want || len(dev.kills) > 0 {
			t.Errorf("%s: got %d (%s) and %d kills, want %d and none", name, c.response.Code, c.response.Body, len(dev.kills), c.want)
		}
	}
	post("kill", match, "Origin", "http://localhost:7000")
	if receive(t, dev.kills) != "only" {
		t.Error("the page's own kill missed the match's node")
	}
}

func TestConsoleServesItsOwnFilesAlone(t *testing.T) {
	for path, want := range map[string]int{
		"": http.StatusOK, "main.js": http.StatusOK, "style.css": http.StatusOK,
		"../play/main.js": http.StatusBadRequest, "dev/kill": http.StatusNotFound,
	} {
		response := serve(web.Console(), http.MethodGet, "http://node.example"+web.ConsolePath+path, "")
		policy := response.Header().Get("Content-Security-Policy")
		if response.Code != want || !strings.Contains(policy, "default-src 'self'") {
			t.Errorf("%q: got %d with the policy %q, want %d", path, response.Code, policy, want)
		}
	}
}

func TestConsoleURLKeepsTheKeyInTheFragment(t *testing.T) {
	if got, want := web.ConsoleURL("http://a:1/", "k&y+#"), "http://a:1/console/#key=k%26y%2B%23"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
