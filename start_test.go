package rally_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/rally/rally"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/api/apiclient"
	"github.com/rally/rally/internal/store/etcdembed/etcdtest"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

func TestAMatchMovesBetweenNodesInOneProcess(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	config := rally.Config{Etcd: []string{etcdtest.Start(t).Endpoint()}, ClusterKey: strings.Repeat("c", 32), APIKey: strings.Repeat("a", 32)}
	start := func(name string) (*rally.Node, *apiclient.Client) {
		config.Name = name
		node, err := rally.Start(ctx, config)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(node.Close)
		return node, apiclient.New(node.API(), node.APIKey())
	}
	first, api := start("first")
	created, err := api.Matches.CreateMatch(ctx, connect.NewRequest(&rallyv1.CreateMatchRequest{Game: "probe", Seats: []*rallyv1.SeatRequest{{PlayerId: "ada"}}}))
	if err != nil {
		t.Fatal(err)
	}
	_, api = start("second")

	if err := first.Drain(ctx); err != nil {
		t.Fatal(err)
	}
	<-first.Done()
	moved, err := api.Matches.GetMatch(ctx, connect.NewRequest(&rallyv1.GetMatchRequest{MatchId: created.Msg.GetMatch().GetId()}))
	if err != nil {
		t.Fatal(err)
	}
	if match := moved.Msg.GetMatch(); match.GetNode() != "second" || match.GetResult() != nil {
		t.Errorf("after the drain: %v", match)
	}
}

func TestStartRefusesABadGame(t *testing.T) {
	node, err := rally.Start(t.Context(), rally.Config{Games: []game.Definition{{Name: "hollow", MaxSeats: 2}}})
	if err == nil {
		node.Close()
		t.Fatal("a game without New was accepted")
	}
	if !strings.Contains(err.Error(), "hollow") {
		t.Errorf("the error does not name the game: %v", err)
	}
}
