//go:build unix

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/rally/rally/client"
	"github.com/rally/rally/client/lobby"
	"github.com/rally/rally/game"
	"github.com/rally/rally/game/typed"
	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
	"github.com/rally/rally/proto/rally/v1/rallyv1connect"
)

// parlour shows each player's team and data, and does as commands say.
type parlour struct{ Seats [8]string }

var lobbyGames = testcluster.Games("lobby", game.Definition{
	Name: "parlour", MaxSeats: 8, New: typed.State(typed.NewSchema(), func(game.Setup) (*parlour, error) { return new(parlour), nil }),
})

func (p *parlour) Step(tick game.Tick) {
	for _, change := range tick.Changes() {
		p.Seats[change.Seat] = fmt.Sprint(change.Team, " ", change.Data)
	}
	for _, command := range tick.Commands() {
		tick.SetOpen(string(command.Payload) != "lock")
		_ = tick.SetLabel("map", string(command.Payload))
		_ = tick.Reply(command.ID, nil)
	}
	tick.SleepUntil(game.Forever)
}

func (p *parlour) View(view game.View) {
	for seat, text := range p.Seats {
		view.Add(game.Entity{ID: uint32(seat), Data: []byte(text)})
	}
}

const lobbyQueues = `
queues:
  duel: {game: parlour, teams: 2, teamSize: 1}
  pairs: {game: parlour, teams: 2, teamSize: 2}
  open: {game: parlour, teams: 8, teamSize: 1, minPlayers: 1, backfill: true}
  brief: {game: parlour, timeout: 200ms}
  staff: {game: parlour, teams: 1}
`

type lobbyRig struct {
	*testing.T
	faulty
	ctx context.Context
	// calls picks the node of each plain call, as a load balancer would.
	calls *atomic.Int64
}

func startLobby(t *testing.T, nodes int, settings string, args ...string) lobbyRig {
	config := lobbyQueues + "lobby:\n  queues: [duel, pairs, open, brief]\n" + settings
	return lobbyRig{faulty: startFaulty(t, testcluster.Options{Nodes: nodes, Games: lobbyGames, Config: config, Args: args}), calls: new(atomic.Int64)}.in(t)
}

func (r lobbyRig) in(t *testing.T) lobbyRig {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	r.T, r.t, r.ctx = t, t, ctx
	return r
}

func (r lobbyRig) run(name string, test func(lobbyRig)) {
	r.Run(name, func(t *testing.T) { test(r.in(t)) })
}

// url lists every node, from the given one on.
func (r lobbyRig) url(first int) string {
	var urls []string
	for i := range r.Nodes {
		urls = append(urls, "http://"+r.Nodes[(first+i)%len(r.Nodes)].WS)
	}
	return strings.Join(urls, ",")
}

func (r lobbyRig) guest(name string) *lobby.Lobby {
	return lobby.New(r.url(int(r.calls.Add(1))), lobby.Options{Name: name})
}

func (r lobbyRig) joined(match *lobby.Match, err error) *lobby.Match {
	r.Helper()
	r.must(err)
	r.Cleanup(match.Close)
	return match
}

// later runs a search beside the test, and returns the way to wait for its outcome.
func later(find func() (*lobby.Match, error)) func() (*lobby.Match, error) {
	var match *lobby.Match
	done := make(chan error, 1)
	go func() {
		var err error
		match, err = find()
		done <- err
	}()
	return func() (*lobby.Match, error) {
		err := <-done
		return match, err
	}
}

// ownSeat is the team and data that the game was given for a player.
func (r lobbyRig) ownSeat(match *lobby.Match) string {
	r.Helper()
	for {
		update, err := match.Next(r.ctx)
		r.must(err)
		if snapshot, ok := update.(*client.Snapshot); ok {
			if data, _ := snapshot.Find(uint32(match.Info().Seat)); len(data) > 0 {
				return string(data)
			}
		}
	}
}

func (r lobbyRig) awaitTickets(queue string, count int32) {
	r.Helper()
	testcluster.Eventually(r.T, fmt.Sprint(count, " tickets in ", queue), func() bool {
		reply, err := rallyv1connect.NewTicketServiceClient(r.HTTP, r.API()).ListQueues(r.ctx, connect.NewRequest(new(rallyv1.ListQueuesRequest)))
		return err == nil && slices.ContainsFunc(reply.Msg.Queues, func(q *rallyv1.Queue) bool { return q.Name == queue && q.Tickets == count })
	})
}

func (r lobbyRig) wantRefusal(err error, code connect.Code, words string) {
	r.Helper()
	if err == nil || connect.CodeOf(err) != code || !strings.Contains(err.Error(), words) {
		r.Errorf("got %v, want %v with %q", err, code, words)
	}
}

// answer is the outcome of a plain call.
type answer struct {
	status int
	header http.Header
	body   string
	fields struct{ Code, Message, Session, PlayerID, MatchID, Token string }
}

// post calls as curl would. Headers come as names and values.
func (r lobbyRig) post(path, body string, headers ...string) (a answer) {
	r.Helper()
	if !strings.HasPrefix(path, "/") {
		path = "/rally.v1.LobbyService/" + path
	}
	node := r.Nodes[int(r.calls.Add(1))%len(r.Nodes)]
	request, err := http.NewRequestWithContext(r.ctx, http.MethodPost, "http://"+node.WS+path, strings.NewReader(body))
	r.must(err)
	request.Close = true
	request.Header.Set("Content-Type", "application/json")
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultClient.Do(request)
	r.must(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	r.must(err)
	a.status, a.header, a.body = response.StatusCode, response.Header, string(text)
	_ = json.Unmarshal(text, &a.fields)
	return a
}

// signedIn gives the headers of a new guest's calls.
func (r lobbyRig) signedIn(headers ...string) []string {
	return append(slices.Clip(headers), "Authorization", "Bearer "+r.post("SignIn", "{}", headers...).fields.Session)
}
