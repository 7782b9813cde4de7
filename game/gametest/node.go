package gametest

import (
	"cmp"
	"context"
	"testing"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/rally/rally"
	"github.com/rally/rally/client"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/api/apiclient"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
	"github.com/rally/rally/proto/rally/v1/rallyv1connect"
)

// waitTimeout bounds every wait on a Node. It is long, for the sake of busy test machines.
const waitTimeout = time.Minute

// Node is a real node, with an etcd of its own, on free loopback ports. Its methods fail the test
// on any error.
type Node struct {
	// Matches is the node's control API, for what the methods leave out.
	Matches rallyv1connect.MatchServiceClient

	t testing.TB
}

// StartNode starts a node that hosts the given games until the test ends.
func StartNode(t testing.TB, games ...game.Definition) *Node {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), waitTimeout)
	defer cancel()
	node, err := rally.Start(ctx, rally.Config{Games: games})
	if err != nil {
		t.Fatalf("start a node: %v", err)
	}
	t.Cleanup(node.Close)
	return &Node{Matches: apiclient.New(node.API(), node.APIKey()).Matches, t: t}
}

// CreateMatch returns the id of a new match, and a token for each player. params is a JSON
// object, or empty.
func (n *Node) CreateMatch(gameName, params string, playerIDs ...string) (matchID string, tokens []string) {
	n.t.Helper()
	request := &rallyv1.CreateMatchRequest{Game: gameName, Params: new(structpb.Struct)}
	if err := request.Params.UnmarshalJSON([]byte(cmp.Or(params, "{}"))); err != nil {
		n.t.Fatalf("params must be a JSON object: %v", err)
	}
	for _, id := range playerIDs {
		request.Seats = append(request.Seats, &rallyv1.SeatRequest{PlayerId: id})
	}
	ctx, cancel := context.WithTimeout(n.t.Context(), waitTimeout)
	defer cancel()
	reply, err := n.Matches.CreateMatch(ctx, connect.NewRequest(request))
	if err != nil {
		n.t.Fatalf("create a match of %s: %v", gameName, err)
	}
	for _, seat := range reply.Msg.Seats {
		tokens = append(tokens, seat.Token)
	}
	return reply.Msg.Match.Id, tokens
}

// Join connects a client, which is closed when the test ends.
func (n *Node) Join(token string, options ...client.Option) *client.Client {
	n.t.Helper()
	ctx, cancel := context.WithTimeout(n.t.Context(), waitTimeout)
	defer cancel()
	c, err := client.Join(ctx, token, options...)
	if err != nil {
		n.t.Fatalf("join: %v", err)
	}
	n.t.Cleanup(c.Close)
	return c
}

// Result waits up to a minute for a match to end.
func (n *Node) Result(matchID string) *rallyv1.Result {
	n.t.Helper()
	ctx, cancel := context.WithTimeout(n.t.Context(), waitTimeout)
	defer cancel()
	for {
		reply, err := n.Matches.GetMatch(ctx, connect.NewRequest(&rallyv1.GetMatchRequest{MatchId: matchID}))
		if err != nil && connect.CodeOf(err) != connect.CodeUnavailable {
			n.t.Fatalf("wait for match %s to end: %v", matchID, err)
		}
		if err == nil && reply.Msg.Match.Result != nil {
			return reply.Msg.Match.Result
		}
		time.Sleep(20 * time.Millisecond)
	}
}
