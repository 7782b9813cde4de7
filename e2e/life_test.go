//go:build unix

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/rally/rally/client"
	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/cli/load"
	"github.com/rally/rally/internal/testcluster"
	rallyv1 "github.com/rally/rally/proto/rally/v1"
)

func TestAGameAndItsPlayersFaults(t *testing.T) {
	t.Parallel()
	r := startAPIRig(t, testcluster.Options{Nodes: 2, Games: innGames, Config: neverOverloaded})

	r.run("the game sees its last player leave", func(r apiRig) {
		id, players := r.inn("ann")
		_, _ = players[0].Send([]byte("leave"))
		result := r.awaitResult(id)
		if result.GetReason() != rallyv1.EndReason_END_REASON_ABANDONED || !strings.Contains(result.GetData().String(), fmt.Sprint("ann left by ", game.Removed)) {
			r.Errorf("the result is %v", result)
		}
	})

	r.run("a leave on a WebSocket arrives though the client closes at once", func(r apiRig) {
		id, players := r.inn("keeper")
		for i := range 20 {
			leaver, err := client.Join(r.patiently(), r.add(id, fmt.Sprintf(`{"playerId":"p%d"}`, i)), client.WithTransport(client.WebSocket))
			if err != nil {
				r.Fatal(err)
			}
			if err := leaver.Leave(r.patiently()); err != nil {
				r.Error(err)
			}
			leaver.Close()
			r.hears(players[0], fmt.Sprint("p", i, " left by ", game.Quit))
		}
	})

	r.run("commands that panic cost only their sender", func(r apiRig) {
		_, players := r.inn("ann", "vandal")
		for range 3 {
			_, _ = players[1].Send([]byte("panic"))
			r.ask(players[0], "look")
			r.ask(players[0], "look")
		}
		r.hears(players[0], fmt.Sprint("vandal left by ", game.Removed))
	})

	r.run("an answer that panics is replaced by a failure", func(r apiRig) {
		_, players := r.inn("ann")
		r.ask(players[0], "call curse")
		r.hears(players[0], "panic")
	})

	r.run("a final error is not retried", func(r apiRig) {
		_, players := r.inn("ann")
		r.ask(players[0], "call charge")
		r.hears(players[0], "card declined")
		if log := r.ask(players[0], "look").Log; log[len(log)-1] != "card declined at attempt 1" {
			r.Errorf("the game has %q", log)
		}
	})

	r.run("a state that cannot be viewed or saved ends at most its own match", func(r apiRig) {
		for _, method := range []string{"View", "Save"} {
			for range 4 {
				id, players := r.inn("ann")
				_, err := players[0].Request(r.patiently(), []byte("break "+method))
				if errors.Is(err, client.ErrRejected) {
					if r.ask(players[0], "look").Broken != "" {
						r.Error("a rejected command had its effect")
					}
				} else if result := r.awaitResult(id); result.GetReason() != rallyv1.EndReason_END_REASON_GAME_ERROR || !strings.Contains(result.GetDetail(), "a broken") {
					r.Errorf("the result is %v", result)
				}
			}
		}
	})

	r.run("clients get a large result", func(r apiRig) {
		for _, size := range []int{600, game.MaxResult - 100} {
			_, players := r.inn("ann")
			_, _ = players[0].Send([]byte("finish " + strings.Repeat("x", size)))
			for err := error(nil); err == nil; {
				_, err = players[0].Next(r.patiently())
			}
			if got := players[0].Status().Result; len(got) != size+len(`{"said": ""}`) {
				r.Errorf("a result of over %d bytes came as %d", size, len(got))
			}
		}
	})

	r.run("a reply crosses a drain and the resume after it", func(r apiRig) {
		id, players := r.inn("ann", "bob")
		held := make(chan string, 1)
		go func() {
			reply, err := players[0].Request(r.patiently(), []byte("hold"))
			held <- fmt.Sprint(string(reply), err)
		}()
		testcluster.Eventually(r, "the request to be held", func() bool { return r.ask(players[1], "look").Held != 0 })
		owner := r.Node(r.get(id).GetNode())
		owner.Drain()
		r.ask(players[1], "release here")
		if got := <-held; got != "here<nil>" {
			r.Errorf("the request gave %q", got)
		}
		owner.Restart()
	})

	r.run("a lockstep client that joins with calls open stays in step", func(r apiRig) {
		created := r.create(`{"game":"dialler","seats":[{"playerId":"ann"}]}`)
		testcluster.Eventually(r, "the calls to be made", func() bool { return r.get(created.GetMatch().GetId()).GetTick() > 2 })
		player := r.join(created.GetSeats()[0].GetToken())
		follower := client.NewLockstep(player, diallerGame)
		for frames := 0; frames < 5; {
			update, err := player.Next(r.patiently())
			if err := errors.Join(err, follower.Apply(update)); err != nil {
				r.Fatal(err)
			}
			if _, isFrame := update.(client.Frame); isFrame && follower.State() != nil {
				frames++
			}
		}
		if state, _ := follower.State().Save(); string(state) != fmt.Sprint(game.MaxCalls) {
			r.Errorf("the client's copy has made %s calls, and the match %d", state, game.MaxCalls)
		}
	})

	r.run("EndMatch says what the result waits for", func(r apiRig) {
		id, players := r.inn("ann")
		r.ask(players[0], "last-call 3500ms")
		if first := r.postAs("", "MatchService/EndMatch", `{"matchId":"`+id+`"}`); first.Code != "unavailable" || !strings.Contains(first.Message, "last step") {
			r.Errorf("the first call gave %+v", first)
		}
		if result := r.end(id).GetResult(); result.GetReason() != rallyv1.EndReason_END_REASON_ENDED_BY_API || len(result.GetData().GetFields()) == 0 {
			r.Errorf("the result is %v", result)
		}
	})

	r.run("bots play cards", func(r apiRig) {
		var report load.Report
		output, err := r.Command("load", "--game", "cards", "--players", "4", "--match-size", "2", "--duration", "1s", "--json").Output()
		if err := errors.Join(err, json.Unmarshal(output, &report)); err != nil || report.Joined != 4 || report.Snapshots <= 4 {
			r.Errorf("%v: %s", err, output)
		}
	})
}

func TestALastNodeWaitsForTheCallsOfALastStep(t *testing.T) {
	t.Parallel()
	r := startAPIRig(t, testcluster.Options{Nodes: 1, Games: innGames, Config: neverOverloaded, Args: []string{"--drain-timeout", "100ms"}})
	details := map[string]string{}
	for call, detail := range map[string]string{"4s": "no other could take the match", "1h": "were cut short"} {
		id, players := r.inn("ann")
		r.ask(players[0], "last-call "+call)
		details[id] = detail
	}
	r.Nodes[0].Drain()
	r.Nodes[0].Restart()
	for id, detail := range details {
		result := r.awaitResult(id)
		if result.GetReason() != rallyv1.EndReason_END_REASON_SHUT_DOWN || !strings.HasSuffix(result.GetDetail(), detail) || len(result.GetData().GetFields()) == 0 {
			t.Errorf("the result is %v", result)
		}
	}
}

var innWithBot = func() string {
	withBot := innGame
	withBot.Bot = client.Bot(func(ctx context.Context, c *client.Client) error {
		_, err := c.Request(ctx, []byte("label played-by-a-bot"))
		for err == nil {
			_, err = c.Next(ctx)
		}
		return nil
	})
	return testcluster.Games("inn with a bot", withBot)
}()

func TestDevPlaysAStudiosOwnBot(t *testing.T) {
	t.Parallel()
	run := startDevWith(t, innWithBot, "--nodes", "1", "--game", "inn", "--bots", "2")
	testcluster.Eventually(t, "the bots to label their match", func() bool {
		return strings.Contains(string(run.cli(t, "match", "list", "--label", "map=played-by-a-bot")), "2/8")
	})
}
