//go:build unix

// Package stage is what a conformance scenario runs on: a cluster, simulated networks, and players that a driver plays.
package stage

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"time"

	"connectrpc.com/connect"

	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

const pollEvery = 25 * time.Millisecond

// Scene is one run of a scenario, with one client. Only the scenario's goroutine may use it.
type Scene struct {
	testcluster.T
	// Cluster is one node that other scenes share, unless the scenario asks for its own.
	Cluster *Cluster
	// Queue is this scene's alone, if the scenario asks for one.
	Queue string
	// Patience is how long any one thing may take.
	Patience time.Duration

	driver     *driver
	transcript *transcript
	players    []*Player
}

// logged sends a cluster's logs elsewhere.
type logged struct {
	testcluster.T
	to io.Writer
}

func (l logged) Logf(format string, args ...any) { fmt.Fprintf(l.to, format+"\n", args...) }

// Must fails the scenario on an error.
func (s *Scene) Must(err error) {
	if err != nil {
		s.Fatalf("%v", err)
	}
}

// Eventually waits until a condition holds.
func (s *Scene) Eventually(what string, holds func() bool) {
	s.Until(func() error {
		if holds() {
			return nil
		}
		return fmt.Errorf("waiting for %s", what)
	})
}

// Until tries until there is no error, and fails with the last one if patience runs out.
func (s *Scene) Until(try func() error) {
	for deadline := time.Now().Add(s.Patience); ; time.Sleep(pollEvery) {
		err := try()
		if err == nil {
			return
		}
		s.Must(context.Cause(s.driver.alive))
		if time.Now().After(deadline) {
			s.Fatalf("timed out after %v (-patience): %v", s.Patience, err)
		}
	}
}

// Call makes a call of the control API that is safe to repeat, until it succeeds.
func Call[Request, Reply any](
	s *Scene, method func(context.Context, *connect.Request[Request]) (*connect.Response[Reply], error), request *Request,
) (reply *Reply) {
	s.Until(func() error {
		response, err := method(s.driver.alive, connect.NewRequest(request))
		if err == nil {
			reply = response.Msg
		}
		return err
	})
	return reply
}

// Match is one that a scenario has made. It is ended with the scenario.
type Match struct {
	ID, Game string
	// Tokens are by seat.
	Tokens []string

	scene *Scene
}

// PlayerIDs are those of a match's seats. Each seat's team is 3 more than its number.
var PlayerIDs = []string{"ann", "Bø ⚙", "cy"}

// NewMatch makes a match with so many seats taken.
func (s *Scene) NewMatch(game string, seats int) *Match { return s.NewMatchWith(game, seats, nil) }

// NewMatchWith is NewMatch with other lifetimes than the game's.
func (s *Scene) NewMatchWith(game string, seats int, lifetime *rallyv1.Lifetime) *Match {
	request := &rallyv1.CreateMatchRequest{Key: rand.Text(), Game: game, Lifetime: lifetime}
	for seat, id := range PlayerIDs[:seats] {
		request.Seats = append(request.Seats, &rallyv1.SeatRequest{PlayerId: id, Team: int32(seat + 3)})
	}
	created := Call(s, s.Cluster.Control().Matches.CreateMatch, request)
	m := s.Adopt(created.GetMatch().GetId(), game)
	for _, seat := range created.GetSeats() {
		m.Tokens = append(m.Tokens, seat.GetToken())
	}
	return m
}

// Adopt takes on a match that the lobby has made.
func (s *Scene) Adopt(id, game string) *Match {
	s.Cleanup(func() {
		// Only to spare the machine, so it may fail.
		_, _ = s.Cluster.Control().Matches.EndMatch(s.driver.alive, connect.NewRequest(&rallyv1.EndMatchRequest{MatchId: id}))
	})
	return &Match{ID: id, Game: game, scene: s}
}

// JoinVia has a new player begin to join with a token that names only these networks.
func (m *Match) JoinVia(token string, networks ...*Network) *Player {
	return m.scene.NewPlayer().Join(m.Game, m.scene.Via(token, networks...))
}

// Join is JoinVia over a Network of the player's own.
func (m *Match) Join(token string) *Player {
	network := m.scene.NewNetwork()
	p := m.JoinVia(token, network)
	p.Network = network
	return p
}

// Play seats a new player, as Join does.
func (m *Match) Play(seat int) *Player {
	p := m.Join(m.Tokens[seat])
	p.Seated()
	return p
}

// Spectate gives a spectator's token.
func (m *Match) Spectate() string {
	return Call(m.scene, m.scene.Cluster.Control().Matches.Spectate, &rallyv1.SpectateRequest{MatchId: m.ID}).GetToken()
}

// Await waits until what the API shows of the match meets a condition.
func (m *Match) Await(what string, holds func(*rallyv1.Match) bool) (shown *rallyv1.Match) {
	m.scene.Eventually(what, func() bool {
		shown = Call(m.scene, m.scene.Cluster.Control().Matches.GetMatch, &rallyv1.GetMatchRequest{MatchId: m.ID}).GetMatch()
		return holds(shown)
	})
	return shown
}
