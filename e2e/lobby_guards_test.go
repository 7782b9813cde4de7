//go:build unix

package e2e

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/golang-jwt/jwt/v5"

	"github.com/rally/rally/client"
	"github.com/rally/rally/client/lobby"
	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
	"github.com/rally/rally/proto/rally/v1/rallyv1connect"
)

func TestLobbyGuards(t *testing.T) {
	r := startLobby(t, 3, "  guests: true\n  proxies: [127.0.0.1]\n", "--origins", "*.example.com")
	r.run("a session opens nothing else, and nothing else is a session", lobbySessions)
	r.run("bad requests are refused by name", lobbyBadRequests)
	r.run("pages follow --origins, under any prefix", lobbyOrigins)
	r.run("limits hold across nodes, and spare a player's neighbours", lobbyLimits)
}

func lobbySessions(r lobbyRig) {
	headers := r.signedIn()
	session, token := strings.TrimPrefix(headers[1], "Bearer "), r.post("CreateRoom", `{"queue":"duel"}`, headers...).fields.Token
	request := connect.NewRequest(new(rallyv1.ListMatchesRequest))
	request.Header().Set("Authorization", headers[1])
	_, err := rallyv1connect.NewMatchServiceClient(http.DefaultClient, r.API()).ListMatches(r.ctx, request)
	r.wantRefusal(err, connect.CodeUnauthenticated, "")
	if _, err := client.Join(r.ctx, session); err == nil || token == "" {
		r.Errorf("a session was taken for a token, or there is none: %q", token)
	}
	if a := r.post("/rally.v1.MatchService/ListMatches", "{}", "Authorization", "Bearer "+testcluster.APIKey); a.status == http.StatusOK {
		r.Error("the players' port serves the control API")
	}
	parts := strings.Split(session, ".")
	other := strings.Split(r.signedIn()[1], ".")
	unsigned := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`))
	for _, forged := range []string{"", token, testcluster.APIKey, parts[0] + "." + other[1] + "." + parts[2], unsigned + "." + parts[1] + "."} {
		if a := r.post("Rejoin", "{}", "Authorization", "Bearer "+forged); a.fields.Code != "unauthenticated" {
			r.Errorf("%.20q gave %s", forged, a.body)
		}
	}
	if a := r.post("Rejoin", "{}", r.signedIn()...); a.body != `{"matches":[]}` {
		r.Errorf("a stranger has the seats %s", a.body)
	}
	for _, node := range r.Nodes {
		if strings.Contains(node.Log(), parts[2]) {
			r.Error("a session is in the log")
		}
	}
}

func lobbyBadRequests(r lobbyRig) {
	headers := r.signedIn()
	for request, want := range map[[2]string]string{
		{"SignIn", `{"name":"` + strings.Repeat("安", 64) + `"}`}:               `"session"`,
		{"SignIn", `{"name":"` + strings.Repeat("安", 65) + `"}`}:               "name: ",
		{"SignIn", `{"name":"a\nlevel=ERROR"}`}:                                "name: ",
		{"SignIn", `{"playerId":"root"}`}:                                      "playerId",
		{"SignIn", `{"jwt":"a.b.c"}`}:                                          "only guests",
		{"SignIn", `{"name":"` + strings.Repeat("x", 32<<10) + `"}`}:           "resource_exhausted",
		{"CreateRoom", `{"queue":"duel","attributes":{"":"x"}}`}:               "attributes: ",
		{"JoinRoom", `{"code":" - "}`}:                                         "code: ",
		{"JoinRoom", `{"code":"BBBBBB","matchId":"m"}`}:                        "not both",
		{"JoinRoom", `{"matchId":"../members"}`}:                               "not_found",
		{"ListRooms", `{"queue":"staff"}`}:                                     "queue: ",
		{"ListRooms", `{"pageToken":"9.x"}`}:                                   "pageToken: ",
		{"ListRooms", `{"labels":{"map":"` + strings.Repeat("x", 257) + `"}}`}: "labels",
	} {
		if a := r.post(request[0], request[1], headers...); !strings.Contains(a.body, want) {
			r.Errorf("%s with %.60s gave %.200s", request[0], request[1], a.body)
		}
	}
}

func lobbyOrigins(r lobbyRig) {
	a := r.post("/games/rally/rally.v1.LobbyService/SignIn", "{}", "Origin", "https://play.example.com")
	if a.fields.Session == "" || a.header.Get("Access-Control-Allow-Origin") != "https://play.example.com" {
		r.Errorf("its own page got %s, with %v", a.body, a.header)
	}
	if a := r.post("SignIn", "{}", "Origin", "https://example.com.test"); a.fields.Code != "permission_denied" || a.header.Get("Access-Control-Allow-Origin") != "" {
		r.Errorf("another page got %s, with %v", a.body, a.header)
	}
}

func lobbyLimits(r lobbyRig) {
	from := func(address string) []string { return []string{"X-Forwarded-For", rand.Text() + ", " + address} }
	// A quota fills again as the test runs, so the time taken buys some more.
	passes := func(what string, perMinute int, try func() answer) {
		r.Helper()
		began, count := time.Now(), 0
		a := try()
		for ; a.fields.Code != "resource_exhausted" && count < 2*perMinute; a = try() {
			count++
		}
		if count < perMinute || count > perMinute+int(time.Since(began).Minutes()*float64(perMinute)) || a.header.Get("Retry-After") == "" {
			r.Errorf("%d %s passed, and then came %s", count, what, a.body)
		}
	}
	passes("sign-ins", 600, func() answer { return r.post("SignIn", "{}", from(fmt.Sprintf("2001:db8::%x", r.calls.Load()))...) })

	school := from("203.0.113.1")
	guesser, neighbour := r.signedIn(school...), r.signedIn(school...)
	code := fmt.Sprintf(`{"code":%q}`, r.joined(r.guest("").CreateRoom(r.ctx, "open")).Code)
	passes("wrong codes", 10, func() answer { return r.post("JoinRoom", `{"code":"AAAAAA"}`, guesser...) })
	if a := r.post("JoinRoom", code, guesser...); a.fields.Code != "resource_exhausted" {
		r.Errorf("a guess past the limit was answered: %s", a.body)
	}
	passes("calls", 120, func() answer { return r.post("JoinRoom", code, neighbour...) })
	passes("guesses of many guests", 100, func() answer { return r.post("JoinRoom", `{"code":"AAAAAA"}`, r.signedIn(from("203.0.113.2")...)...) })

	hoarder := r.signedIn(from("203.0.113.3")...)
	var rooms []string
	for a := r.post("CreateRoom", `{"queue":"duel"}`, hoarder...); a.fields.Token != "" && len(rooms) < 9; a = r.post("CreateRoom", `{"queue":"duel"}`, hoarder...) {
		rooms = append(rooms, a.fields.MatchID)
	}
	if len(rooms) != 5 {
		r.Errorf("one guest made %d rooms", len(rooms))
	}
	churner := r.signedIn(from("203.0.113.4")...)
	passes("rooms", 10, func() answer {
		a := r.post("CreateRoom", `{"queue":"duel"}`, churner...)
		if a.fields.MatchID != "" {
			r.end(a.fields.MatchID)
		}
		return a
	})
}

func TestLobbyBelievesOnlyItsProxiesAndBoundsItsSearches(t *testing.T) {
	r := startLobby(t, 1, "  guests: true\n  limits: {signIns: 2, searches: 1, player: {searches: 1}}\n")
	ann, bob := r.guest(""), r.signedIn("X-Forwarded-For", "203.0.113.1")
	ctx, hangUp := context.WithCancel(r.ctx)
	later(func() (*lobby.Match, error) { return ann.FindMatch(ctx, "duel") })
	r.awaitTickets("duel", 1)
	if a := r.post("SignIn", "{}", "X-Forwarded-For", "203.0.113.2"); a.fields.Code != "resource_exhausted" {
		t.Errorf("a made-up address got %s", a.body)
	}
	request := connect.NewRequest(&rallyv1.FindMatchRequest{Queue: "duel"})
	request.Header().Set("Authorization", bob[3])
	stream, err := rallyv1connect.NewLobbyServiceClient(http.DefaultClient, r.url(0)).FindMatch(r.ctx, request)
	r.must(err)
	stream.Receive()
	r.wantRefusal(stream.Err(), connect.CodeUnavailable, "no more searches")
	hangUp()
	r.awaitTickets("duel", 0)
	_, err = ann.FindMatch(r.ctx, "duel")
	r.wantRefusal(err, connect.CodeResourceExhausted, "too many searches")
}

func TestLobbyTakesJWTs(t *testing.T) {
	const secret = "a secret of thirty-two characters"
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	var down atomic.Bool
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if down.Load() {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		fmt.Fprintf(w, `{"keys":[{"kty":"RSA","kid":"k","alg":"RS256","e":"AQAB","n":%q}]}`, base64.RawURLEncoding.EncodeToString(key.N.Bytes()))
	}))
	defer provider.Close()
	settings := fmt.Sprintf("  jwt: {jwks: %q, issuer: studio, audience: game, claims: [name, steam], skill: rating}\n", provider.URL)
	r := startLobby(t, 1, settings, "--jwt-secret", secret)
	sign := func(method jwt.SigningMethod, kid string, key any, changes jwt.MapClaims) string {
		claims := jwt.MapClaims{
			"sub": "ann", "iss": "studio", "aud": "game", "exp": time.Now().Add(time.Hour).Unix(),
			"name": "Ann", "steam": json.Number("76561197960265729"), "email": "private", "rating": 1500,
		}
		maps.Copy(claims, changes)
		maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
		token := jwt.NewWithClaims(method, claims)
		token.Header["kid"] = kid
		signed, err := token.SignedString(key)
		r.must(err)
		return signed
	}
	good := func(changes jwt.MapClaims) string { return sign(jwt.SigningMethodRS256, "k", key, changes) }

	down.Store(true)
	for name, token := range map[string]string{
		"expired":                    good(jwt.MapClaims{"exp": time.Now().Add(-time.Minute).Unix()}),
		"endless":                    good(jwt.MapClaims{"exp": nil}),
		"for another app":            good(jwt.MapClaims{"aud": "shop"}),
		"from another issuer":        good(jwt.MapClaims{"iss": "other"}),
		"for nobody":                 good(jwt.MapClaims{"sub": nil}),
		"for a guest":                good(jwt.MapClaims{"sub": "guest-abc"}),
		"unsigned":                   sign(jwt.SigningMethodNone, "k", jwt.UnsafeAllowNoneSignatureType, nil),
		"signed with the public key": sign(jwt.SigningMethodHS256, "k", x509.MarshalPKCS1PublicKey(&key.PublicKey), nil),
		"of another algorithm":       sign(jwt.SigningMethodPS256, "k", key, nil),
		"of an unknown key":          sign(jwt.SigningMethodRS256, "other", key, nil),
	} {
		if a := r.post("SignIn", fmt.Sprintf(`{"jwt":%q}`, token)); a.fields.Code != "unauthenticated" || strings.Contains(a.body, provider.URL) {
			t.Errorf("a token that is %s gave %s", name, a.body)
		}
	}
	for want, token := range map[string]string{"limit is 4096": good(jwt.MapClaims{"name": strings.Repeat("x", 4096)}), "rating must be": good(jwt.MapClaims{"rating": "high"}), "no guests": ""} {
		if a := r.post("SignIn", fmt.Sprintf(`{"jwt":%q}`, token)); !strings.Contains(a.body, want) {
			t.Errorf("got %s, want %q", a.body, want)
		}
	}
	for _, token := range []string{good(nil), sign(jwt.SigningMethodHS256, "", []byte(secret), nil)} {
		player := lobby.New(r.url(0), lobby.Options{Name: "Admin", JWT: func(context.Context) (string, error) { return token, nil }})
		room := r.joined(player.CreateRoom(r.ctx, "duel"))
		if seat := r.ownSeat(room); seat != `0 {"name":"Ann","steam":76561197960265729,"untrusted":{"name":"Admin"}}` || room.Info().PlayerID != "ann" {
			t.Errorf("the game was given %s, for %s", seat, room.Info().PlayerID)
		}
	}
}

func TestANodeHasNoLobbyUnlessItsConfigSaysSo(t *testing.T) {
	r := lobbyRig{faulty: startFaulty(t, testcluster.Options{Nodes: 1, Games: lobbyGames, Config: lobbyQueues}), calls: new(atomic.Int64)}.in(t)
	_, err := r.guest("").FindMatch(r.ctx, "duel")
	r.wantRefusal(err, connect.CodeUnimplemented, "has no lobby")
	_, err = lobby.New(r.API(), lobby.Options{}).SignIn(r.ctx)
	r.wantRefusal(err, connect.CodeUnimplemented, "the players' port")
	_, err = lobby.New(r.Nodes[0].WS, lobby.Options{}).SignIn(r.ctx)
	r.wantRefusal(err, connect.CodeInvalidArgument, "must begin with http")
	_, err = lobby.New(r.API(), lobby.Options{Name: "\xff"}).SignIn(r.ctx)
	r.wantRefusal(err, connect.CodeInvalidArgument, "name: ")
}
