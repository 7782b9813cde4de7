//go:build unix

package e2e

import (
	"context"
	"testing"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/rally/rally/client"
	"github.com/rally/rally/examples/arena"
	"github.com/rally/rally/examples/probe"
	"github.com/rally/rally/examples/skirmish"
	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
	"github.com/rally/rally/proto/rally/v1/rallyv1connect"
)

var studioGames = testcluster.Games("studio", probe.Game, arena.Game, skirmish.Game, shopGame)

// studioMatch is one match of a test of what games are offered.
type studioMatch struct {
	t       *testing.T
	ctx     context.Context
	cluster *testcluster.Cluster
	id      string
	tokens  []string
}

func newStudioMatch(t *testing.T, cluster *testcluster.Cluster, game, params string, players ...string) *studioMatch {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	m := &studioMatch{t: t, ctx: ctx, cluster: cluster}
	request := &rallyv1.CreateMatchRequest{Game: game, Params: new(structpb.Struct)}
	m.must(request.Params.UnmarshalJSON([]byte(params)))
	for _, player := range players {
		request.Seats = append(request.Seats, &rallyv1.SeatRequest{PlayerId: player})
	}
	reply, err := m.api().CreateMatch(ctx, connect.NewRequest(request))
	m.must(err)
	m.id = reply.Msg.Match.Id
	for _, seat := range reply.Msg.Seats {
		m.tokens = append(m.tokens, seat.Token)
	}
	return m
}

func (m *studioMatch) must(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

func (m *studioMatch) api() rallyv1connect.MatchServiceClient {
	return rallyv1connect.NewMatchServiceClient(m.cluster.HTTP, m.cluster.API())
}

func (m *studioMatch) join(token string, options ...client.Option) *client.Client {
	m.t.Helper()
	c, err := client.Join(m.ctx, token, options...)
	m.must(err)
	m.t.Cleanup(c.Close)
	return c
}

func (m *studioMatch) spectate(delay time.Duration) *client.Client {
	m.t.Helper()
	reply, err := m.api().Spectate(m.ctx, connect.NewRequest(&rallyv1.SpectateRequest{MatchId: m.id, Delay: durationpb.New(delay)}))
	m.must(err)
	return m.join(reply.Msg.Token)
}

func (m *studioMatch) until(what string, holds func(*rallyv1.Match) bool) (match *rallyv1.Match) {
	m.t.Helper()
	testcluster.Eventually(m.t, what, func() bool {
		reply, err := m.api().GetMatch(m.ctx, connect.NewRequest(&rallyv1.GetMatchRequest{MatchId: m.id}))
		if err == nil {
			match = reply.Msg.Match
		}
		return err == nil && holds(match)
	})
	return match
}

// killOwner returns the dead node, and the match as its standby carries it on.
func (m *studioMatch) killOwner() (*testcluster.Node, *rallyv1.Match) {
	m.t.Helper()
	before := m.until("a standby", func(match *rallyv1.Match) bool { return match.Standby != "" })
	owner := m.cluster.Node(before.Node)
	owner.Kill()
	return owner, m.until("a takeover", func(match *rallyv1.Match) bool { return match.Node != before.Node && match.Tick > 0 })
}

func (m *studioMatch) end() {
	m.t.Helper()
	_, err := m.api().EndMatch(m.ctx, connect.NewRequest(&rallyv1.EndMatchRequest{MatchId: m.id}))
	m.must(err)
}

// nextOfKind skips a client's other updates.
func nextOfKind[U client.Update](m *studioMatch, c *client.Client) U {
	m.t.Helper()
	for {
		update, err := c.Next(m.ctx)
		m.must(err)
		if wanted, ok := update.(U); ok {
			return wanted
		}
	}
}
