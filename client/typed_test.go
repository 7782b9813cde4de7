package client_test

import (
	"errors"
	"maps"
	"testing"

	"github.com/rally/rally/client"
	"github.com/rally/rally/game"
	"github.com/rally/rally/game/gametest"
	"github.com/rally/rally/game/typed"
)

// The types of the server, which has moved on from those of the client in the test.
type (
	Tree   struct{ Height uint8 }
	Walker struct {
		Hat string
		X   float64 `rally:"range=0:100000,step=0.5,lerp"`
	}
	Stick struct {
		Jump  bool
		Speed int `rally:"range=0:9"`
	}
	Buy struct {
		Item string `rally:"len=8"`
	}
	Receipt struct{ Price int }
)

var (
	shopSchema = typed.NewSchema()
	trees      = typed.NewEntity[Tree](shopSchema)
	walkers    = typed.NewEntity[Walker](shopSchema)
	sticks     = typed.NewInput[Stick](shopSchema)
	buys       = typed.NewRequest[Buy, Receipt](shopSchema)
	shopGame   = game.Definition{Name: "shop", MaxSeats: 2, Schema: shopSchema, New: typed.State(shopSchema, func(game.Setup) (*shop, error) { return new(shop), nil })}
)

type shop struct{ Walker Walker }

func (s *shop) Step(tick game.Tick) {
	for _, player := range tick.Players() {
		s.Walker.X += float64(sticks.Of(player).Speed)
	}
	for _, command := range tick.Commands() {
		switch buy, _ := buys.From(command.Payload); buy.Item {
		case "hat":
			s.Walker.Hat = buy.Item
			_ = buys.Reply(tick, command.ID, Receipt{3})
		case "panic":
			panic("as asked")
		case "silence":
		default:
			_ = tick.Refuse(command.ID, "sold out")
		}
	}
}

func (s *shop) View(view game.View) {
	trees.Add(view, 1, &Tree{2})
	walkers.Add(view, 2, &s.Walker)
}

func playOnAnOlderSchema(t *testing.T, node *gametest.Node) {
	type (
		Walker struct {
			X    float32 `rally:"lerp"`
			Gone bool
		}
		Stick struct{ Speed uint16 }
	)
	older := typed.NewSchema()
	walkers, sticks := typed.NewEntity[Walker](older), typed.NewInput[Stick](older)
	c := joinShop(t, node, client.WithSchema(older))
	if err := c.SetInput(sticks.Encode(Stick{Speed: 700})); err != nil {
		t.Fatal(err)
	}
	moved := await(t, c, func(s *client.Snapshot) bool { return maps.Collect(walkers.In(s.All()))[2].X > 90 })
	later := await[*client.Snapshot](t, c, nil)
	added, changed, removed := later.Since(moved)
	if x := maps.Collect(walkers.In(moved.All()))[2].X; len(moved.Entities) != 1 || int(x)%9 != 0 || len(added)+len(removed) > 0 || len(changed) != 1 {
		t.Errorf("the walker is at %v in %v, and then %v, %v, %v", x, moved.Entities, added, changed, removed)
	}
	if drawn := maps.Collect(client.Smooth(c, walkers)); len(drawn) != 1 || drawn[2].X <= 0 {
		t.Errorf("drew %v", drawn)
	}
	speeds := client.Predictor[[]uint16]{
		Restore: func(*client.Snapshot) []uint16 { return nil },
		Step:    func(all []uint16, input []byte) []uint16 { return append(all, sticks.From(input).Speed) },
	}
	await(t, c, func(s *client.Snapshot) bool {
		replayed, tick, _ := speeds.PredictTick(c)
		return len(replayed) > 0 && replayed[0] == 9 && tick > s.Tick
	})
}

func askTheGame(t *testing.T, node *gametest.Node) {
	c := joinShop(t, node)
	if receipt, err := client.Ask(t.Context(), c, buys, Buy{"hat"}); err != nil || receipt.Price != 3 {
		t.Errorf("a hat: %v, %v", receipt, err)
	}
	_, err := client.Ask(t.Context(), c, buys, Buy{"cape"})
	if refused, ok := errors.AsType[*client.RefusedError](err); !ok || refused.Reason != "sold out" {
		t.Errorf("a cape: %v", err)
	}
	if _, err := client.Ask(t.Context(), c, buys, Buy{"panic"}); !errors.Is(err, client.ErrRejected) {
		t.Errorf("a panic: %v", err)
	}
	if _, err := c.Request(t.Context(), []byte("no such type")); !errors.Is(err, client.ErrRejected) {
		t.Errorf("a command that does not fit: %v", err)
	}
	cape, _ := buys.Encode(Buy{"cape"})
	number, _ := c.Send(cape)
	if reply := await[client.Reply](t, c, nil); reply.Command != number || reply.Err == nil {
		t.Errorf("the reply to a plain Send is %+v", reply)
	}
	stopped := make(chan error)
	go func() {
		_, err := client.Ask(t.Context(), c, buys, Buy{"silence"})
		stopped <- err
	}()
	c.Close()
	if err := <-stopped; !errors.Is(err, client.ErrClosed) {
		t.Errorf("a request on a client that closed: %v", err)
	}
}

func joinShop(t *testing.T, node *gametest.Node, options ...client.Option) *client.Client {
	t.Helper()
	_, tokens := node.CreateMatch("shop", "", "ada")
	return node.Join(tokens[0], options...)
}
