package arenabot_test

import (
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/rally/rally/client"
	"github.com/rally/rally/examples/arena"
	"github.com/rally/rally/examples/arena/arenabot"
	"github.com/rally/rally/game/gametest"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

func TestBotsOnUDPAndWebSocketPlayToAWinner(t *testing.T) {
	t.Parallel()
	node := gametest.StartNode(t, arena.Game)
	const params = `{"killsToWin":1,"roundsToWin":1,"minPlayers":4,"pauseSeconds":0,"roundSeconds":50}`
	matchID, tokens := node.CreateMatch("arena", params, "udp-1", "ws-1", "udp-2", "ws-2")
	var bots errgroup.Group
	for i, token := range tokens {
		transport := []client.Transport{client.UDP, client.WebSocket}[i%2]
		c := node.Join(token, client.WithTransport(transport))
		if c.Info().Transport != transport {
			t.Errorf("bot %d is on %v", i, c.Info().Transport)
		}
		bots.Go(func() error { return arenabot.Play(t.Context(), c) })
	}
	result := node.Result(matchID)
	if err := bots.Wait(); err != nil {
		t.Error(err)
	}
	data := result.Data.GetFields()
	winner := data["players"].GetStructValue().GetFields()[data["winner"].GetStringValue()]
	if result.Reason != rallyv1.EndReason_END_REASON_FINISHED || winner.GetStructValue().GetFields()["kills"].GetNumberValue() < 1 {
		t.Errorf("the result is %v", result)
	}
}
