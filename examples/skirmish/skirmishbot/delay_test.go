package skirmishbot_test

import (
	"context"
	"testing"
	"time"

	"github.com/rally/rally/client"
	"github.com/rally/rally/examples/skirmish"
	"github.com/rally/rally/game"
	"github.com/rally/rally/game/gametest"
	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/lab/netsim"
	"github.com/rally/rally/internal/lab/netsim/proxy"
)

// listener notes the last tick that held a command.
type listener struct {
	game.State
	heard *uint64
}

func (l listener) Step(tick game.Tick) {
	if len(tick.Commands()) > 0 {
		*l.heard = tick.Number()
	}
	l.State.Step(tick)
}

func TestInputDelayFollowsTheSlowestPlayer(t *testing.T) {
	t.Parallel()
	var heard uint64
	listening := skirmish.Game
	listening.New = func(setup game.Setup) (game.State, error) {
		state, err := skirmish.Game.New(setup)
		return listener{state, &heard}, err
	}
	node := gametest.StartNode(t, skirmish.Game)
	_, tokens := node.CreateMatch("skirmish", "", "near", "far")
	farToken, err := token.Parse(tokens[1])
	if err != nil {
		t.Fatal(err)
	}
	path, err := proxy.Listen(proxy.Config{Listen: "127.0.0.1:0", UDP: farToken.Endpoints[0].UDP})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(path.Close)
	farToken.Endpoints = []token.Endpoint{{UDP: path.UDPAddr()}}
	node.Join(farToken.Text(), client.WithTransport(client.UDP))
	near := &follower{client: node.Join(tokens[0])}
	near.lockstep = client.NewLockstep(near.client, listening)

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	near.saveAt(ctx, t, 1)
	// A busy machine can make any one command late, so the wait is for two alike in a row.
	waitForDelay := func(ticks uint64) {
		for alike := 0; alike < 2; {
			sent := near.lockstep.Tick()
			if _, err := near.client.Send([]byte("{}")); err != nil {
				t.Fatal(err)
			}
			for heard <= sent {
				near.saveAt(ctx, t, near.lockstep.Tick()+1)
			}
			t.Logf("a command ran %d ticks after it was sent", heard-sent)
			alike++
			if heard-sent != ticks {
				alike = 0
			}
		}
	}
	waitForDelay(2)
	path.SetProfile(netsim.Profile{Delay: 125 * time.Millisecond})
	waitForDelay(6)
}
