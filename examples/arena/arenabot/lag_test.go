package arenabot_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rally/rally/client"
	"github.com/rally/rally/examples/arena"
	"github.com/rally/rally/examples/arena/arenabot"
	"github.com/rally/rally/examples/arena/internal/model"
	"github.com/rally/rally/game"
	"github.com/rally/rally/game/gametest"
	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/lab/netsim"
	"github.com/rally/rally/internal/lab/netsim/proxy"
)

const (
	mazeSeed = 1
	// halfLane is how many tiles the target runs to each side of the shooter's line of fire.
	halfLane = 3
)

// gallery is a straight lane, and a stand from which its middle can be shot at from the side.
type gallery struct {
	maze          *model.Maze
	middle, stand model.Point
}

func findGallery(t *testing.T) gallery {
	maze := model.NewMaze(mazeSeed, 1)
	for i := range int32(len(maze)) {
		middle := model.Point{X: i % model.Width, Y: i / model.Width}
		g := gallery{maze, model.Centre(middle), model.Centre(middle.Add(model.Point{Y: 2}))}
		if !maze.IsWall(model.TileAt(g.end(-1))) && maze.Sees(g.end(-1), g.end(1)) && maze.Sees(g.middle, g.stand) {
			return g
		}
	}
	t.Fatal("the maze has no gallery")
	return gallery{}
}

func (g gallery) end(side int32) model.Point {
	return g.middle.Add(model.Point{X: side * halfLane * model.Tile})
}

func (g gallery) walk(from, to model.Point) (input model.Input, arrived bool) {
	if to.Sub(from).Length() < model.Tile/4 {
		return input, true
	}
	input.MoveX, input.MoveY = arenabot.Stick(arenabot.HeadingTo(g.maze, from, to))
	return input, false
}

// A busy machine can spoil any one shot, so the test waits for three alike in a row. That never
// happens if compensation does nothing, nor if it cannot be turned off.
func TestAt150msABotHitsWhatItAimsAtOnlyWithCompensation(t *testing.T) {
	t.Parallel()
	def := arena.Game
	def.New = func(setup game.Setup) (game.State, error) {
		setup.Seed = mazeSeed
		return arena.Game.New(setup)
	}
	for compensation, want := range map[bool]string{true: "hit hit hit ", false: "miss miss miss "} {
		t.Run(fmt.Sprint("compensation ", compensation), func(t *testing.T) {
			t.Parallel()
			node, g := gametest.StartNode(t, def), findGallery(t)
			// The third player never comes, so the warm-up goes on and the target cannot die.
			params := fmt.Sprintf(`{"lagCompensation":%v,"minPlayers":3}`, compensation)
			_, tokens := node.CreateMatch("arena", params, "target", "shooter", "absent")
			target := node.Join(tokens[0])
			shooter := node.Join(delayed(t, tokens[1], 75*time.Millisecond), client.WithTransport(client.UDP))

			ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
			defer cancel()
			var shots string
			var bots errgroup.Group
			bots.Go(func() error { return arenabot.Script(ctx, target, g.patrol(), func(client.Event) {}) })
			bots.Go(func() error {
				return arenabot.Script(ctx, shooter, g.shoot, func(heard client.Event) {
					var event model.Event
					if json.Unmarshal(heard.Payload, &event) == nil && event.Type == "rail" {
						shots += map[bool]string{true: "hit ", false: "miss "}[*event.Target == 0]
					}
					if strings.HasSuffix(shots, want) {
						cancel()
					}
				})
			})
			err := bots.Wait()
			rtt := shooter.Stats().Quality.RTT
			t.Logf("at an RTT of %v: %s", rtt, shots)
			if err != nil || !strings.HasSuffix(shots, want) || rtt < 145*time.Millisecond {
				t.Errorf("want %q at 150 ms or more; error: %v", want, err)
			}
		})
	}
}

func (g gallery) patrol() func(model.Point, []model.Fighter) model.Input {
	side := int32(1)
	return func(self model.Point, _ []model.Fighter) model.Input {
		input, arrived := g.walk(self, g.end(side))
		if arrived {
			side = -side
		}
		return input
	}
}

// shoot aims dead at the target, with no lead, as it is seen to cross the middle of the lane.
func (g gallery) shoot(self model.Point, rivals []model.Fighter) model.Input {
	input, arrived := g.walk(self, g.stand)
	if target := rivals[0]; arrived && target.Sub(g.middle).Length() < model.Tile/4 {
		input.AimX, input.AimY = arenabot.Stick(target.Sub(self))
		input.Buttons = model.Rail
	}
	return input
}

// delayed points a token at a proxy that holds each datagram back.
func delayed(t *testing.T, text string, oneWay time.Duration) string {
	parsed, err := token.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	slow, err := proxy.Listen(proxy.Config{Listen: "127.0.0.1:0", UDP: parsed.Endpoints[0].UDP, Profile: netsim.Profile{Delay: oneWay}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(slow.Close)
	parsed.Endpoints = []token.Endpoint{{UDP: slow.UDPAddr()}}
	return parsed.Text()
}
