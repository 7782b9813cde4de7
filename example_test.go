package rally_test

import (
	"context"
	"fmt"
	"log"
	"net/http"

	"connectrpc.com/connect"

	"github.com/rally/rally"
	"github.com/rally/rally/client"
	"github.com/rally/rally/examples/arena"
	"github.com/rally/rally/game"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
	"github.com/rally/rally/proto/rally/v1/rallyv1connect"
)

// This is the whole main function of a studio's server.
func ExampleMain() {
	rally.Main(arena.Game)
}

func ExampleStart() {
	ctx := context.Background()
	node, err := rally.Start(ctx, rally.Config{Games: []game.Definition{arena.Game}})
	if err != nil {
		log.Fatal(err)
	}
	defer node.Close()

	request := connect.NewRequest(&rallyv1.CreateMatchRequest{
		Game:  "arena",
		Seats: []*rallyv1.SeatRequest{{PlayerId: "ada"}, {PlayerId: "bo"}},
	})
	request.Header().Set("Authorization", "Bearer "+node.APIKey())
	created, err := rallyv1connect.NewMatchServiceClient(http.DefaultClient, node.API()).CreateMatch(ctx, request)
	if err != nil {
		fmt.Println(err)
		return
	}

	player, err := client.Join(ctx, created.Msg.GetSeats()[0].GetToken())
	if err != nil {
		fmt.Println(err)
		return
	}
	defer player.Close()
	fmt.Println("ada is in a match of", created.Msg.GetMatch().GetGame())
	// Output: ada is in a match of arena
}
