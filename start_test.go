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

// closing is a game that does nothing but tell of its last step.
type closing chan game.EndReason

func (closing) Step(game.Tick)                             {}
func (closing) View(game.View)                             {}
func (closing) Save() ([]byte, error)                      { return nil, nil }
func (closing) Load([]byte, int) error                     { return nil }
func (c closing) Close(_ game.Tick, reason game.EndReason) { c <- reason }

func TestAMatchDoesNotParkInAnEtcdThatEndsWithItsNode(t *testing.T) {
	closed := make(closing, 1)
	node, err := rally.Start(t.Context(), rally.Config{Games: []game.Definition{{
		Name: "world", MaxSeats: 2, ParkFor: time.Hour, New: func(game.Setup) (game.State, error) { return closed, nil },
	}}})
	if err != nil {
		t.Fatal(err)
	}
	defer node.Close()
	if _, err := apiclient.New(node.API(), node.APIKey()).Matches.CreateMatch(t.Context(), connect.NewRequest(&rallyv1.CreateMatchRequest{Game: "world"})); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if err := node.Drain(ctx); err != nil || len(closed) == 0 {
		t.Errorf("the drain gave %v, after %d last steps", err, len(closed))
	}
}
