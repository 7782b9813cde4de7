// Package swarm is a large world: up to 128 players among thousands of things, of which each player is
// sent only those nearby. It shows interest by position, and is what Rally's largest matches are measured on.
//
// Its params are entities (10,000), moving (2,000), which is how many of those wander, and inView (200),
// the mean number that a player sees. A player steers with a stick. A match runs until it is ended.
package swarm

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/rally/rally/client"
	"github.com/rally/rally/game"
	"github.com/rally/rally/game/typed"
)

const (
	// Side is that of the square world.
	Side = 4095
	// speed is in units a tick, along each axis.
	speed       = 1.5
	maxEntities = 200_000
	// turnEvery is the ticks for which a wanderer keeps its course.
	turnEvery = 120
)

// Game is the swarm.
var Game = game.Definition{
	Name: "swarm", MaxSeats: game.MaxSeats, Schema: schema, New: typed.State(schema, newWorld), Bot: client.Bot(playBot),
}

var (
	schema = typed.NewSchema()
	// Things have the ids from game.MaxSeats up. A player's thing has its seat as its id.
	Things = typed.NewEntity[Thing](schema)
	// Sticks is the input.
	Sticks = typed.NewInput[Stick](schema)
)

// Kind is what a thing is.
type Kind uint8

// The kinds.
const (
	Rock Kind = iota
	Wanderer
	Avatar
)

// Enum names the kinds to clients.
func (Kind) Enum() []string { return []string{"rock", "wanderer", "avatar"} }

// Thing is anything in the world.
type Thing struct {
	X, Y         float32 `rally:"range=0:4095,step=0.0625,pos,lerp"`
	Heading      float32 `rally:"angle=8,lerp"`
	Kind         Kind
	Team, Size   uint8
	Health, Gold uint16
}

// Stick is how a player steers.
type Stick struct {
	X, Y float32 `rally:"range=-1:1,step=0.01"`
}

type wanderer struct {
	Thing
	course Stick
}

type world struct {
	wanderers []wanderer
	avatars   [game.MaxSeats]*Thing
	// These follow from the setup, so they need no saving.
	rocks  []Thing `rally:"-"`
	radius float32 `rally:"-"`
}

func newWorld(setup game.Setup) (*world, error) {
	params := struct {
		Entities int  `json:"entities"`
		Moving   *int `json:"moving"`
		InView   *int `json:"inView"`
	}{Entities: 10_000}
	if err := json.Unmarshal(setup.Params, &params); err != nil {
		return nil, fmt.Errorf("entities, moving and inView must be whole numbers: %w", err)
	}
	moving, inView := min(2000, params.Entities), 200
	if params.Moving != nil {
		moving = *params.Moving
	}
	if params.InView != nil {
		inView = *params.InView
	}
	if params.Entities < 1 || params.Entities > maxEntities || moving < 0 || moving > min(params.Entities, maxEntities/2) || inView < 1 {
		return nil, fmt.Errorf("entities must be from 1 to %d, moving from 0 to entities and at most %d, and inView above 0", maxEntities, maxEntities/2)
	}
	w := &world{radius: float32(Side * math.Sqrt(float64(inView)/float64(params.Entities)/math.Pi))}
	if inView >= params.Entities {
		w.radius = 2 * Side
	}
	random := rand.New(rand.NewPCG(setup.Seed, 0))
	for i := range params.Entities {
		thing := Thing{X: random.Float32() * Side, Y: random.Float32() * Side, Size: uint8(random.IntN(8)), Health: 100, Gold: uint16(random.IntN(500))}
		if i < moving {
			thing.Kind = Wanderer
			w.wanderers = append(w.wanderers, wanderer{thing, anyCourse(random)})
		} else {
			w.rocks = append(w.rocks, thing)
		}
	}
	return w, nil
}

func anyCourse(random *rand.Rand) Stick {
	return Stick{float32(random.IntN(201)-100) / 100, float32(random.IntN(201)-100) / 100}
}

func (w *world) Step(tick game.Tick) {
	// Players keep a radius from the edge, so that each sees its share.
	margin := min(w.radius, Side/4)
	for _, change := range tick.Changes() {
		switch change.Kind {
		case game.Joined:
			at := func() float32 { return margin + float32(tick.Rand().Float32()*(Side-2*margin)) }
			w.avatars[change.Seat] = &Thing{X: at(), Y: at(), Kind: Avatar, Team: uint8(change.Team), Health: 100}
		case game.Left:
			w.avatars[change.Seat] = nil
		case game.Dropped, game.Returned:
		}
	}
	for _, player := range tick.Players() {
		w.avatars[player.Seat].move(Sticks.Of(player), margin)
	}
	for i := range w.wanderers {
		next := &w.wanderers[i]
		if blocked := next.move(next.course, 0); blocked || (tick.Number()+uint64(i))%turnEvery == 0 {
			next.course = anyCourse(tick.Rand())
		}
	}
}

// move rounds each product, since a machine that fuses it with the sum would get another result.
func (t *Thing) move(course Stick, margin float32) (blocked bool) {
	x, y := t.X+float32(course.X*speed), t.Y+float32(course.Y*speed)
	t.X, t.Y = min(max(x, margin), Side-margin), min(max(y, margin), Side-margin)
	return t.X != x || t.Y != y
}

func (w *world) View(view game.View) {
	for seat, avatar := range w.avatars {
		if avatar != nil {
			Things.Add(view, uint32(seat), avatar)
			view.Eye(game.Seat(seat), game.At(float64(avatar.X), float64(avatar.Y)), float64(w.radius))
		}
	}
	view.Eye(game.Spectator, game.At(Side/2, Side/2), float64(w.radius))
	for i := range w.wanderers {
		Things.Add(view, uint32(game.MaxSeats+i), &w.wanderers[i].Thing)
	}
	// Rocks never change, so their version does not either.
	view.Scenery(0, func(view game.View) {
		for i := range w.rocks {
			Things.Add(view, uint32(game.MaxSeats+len(w.wanderers)+i), &w.rocks[i])
		}
	})
}
