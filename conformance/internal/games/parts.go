package games

import (
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rally/rally/game"
	"github.com/rally/rally/game/typed"
)

// The types of Parts.
type (
	Part struct {
		Step  int
		X     float64 `rally:"range=-500:500,step=0.25"`
		Level int     `rally:"range=-100:100"`
		Lit   bool
		Kind  Kind
		Name  string
		Tags  []int
	}
	Kind uint8
	// Gauge is there so that a client must tell one type from another.
	Gauge struct{ Step int }
	Stick struct {
		X, Y int `rally:"range=-100:100"`
	}
	Order struct {
		Count int
		Text  string
	}
	Receipt Order
	Note    Order
)

func (Kind) Enum() []string { return []string{"bolt", "gear", "spring"} }

var (
	schema       = typed.NewSchema()
	gauges       = typed.NewEntity[Gauge](schema)
	PartEntities = typed.NewEntity[Part](schema)
	Sticks       = typed.NewInput[Stick](schema)
	Orders       = typed.NewRequest[Order, Receipt](schema)
	Notes        = typed.NewEvent[Note](schema)
)

// Parts shows PartsAt(step), and takes a step each tick until it has reached the Count of the last Order.
// It answers an Order with a Note and a Receipt that negate its Count, or refuses with its Text if that is 0.
var Parts = patient(game.Definition{
	Name: "parts", Schema: schema, New: typed.State(schema, func(game.Setup) (*parts, error) { return new(parts), nil }),
})

// StickID is the Part whose X and Level are those of the last Stick.
const StickID = 0

const gaugeID = 1

type parts struct {
	At, Until int
	Stick     Stick
}

func (p *parts) Step(tick game.Tick) {
	for _, player := range tick.Players() {
		if len(player.Input) > 0 {
			p.Stick = Sticks.Of(player)
		}
	}
	for _, command := range tick.Commands() {
		order, _ := Orders.From(command.Payload)
		if order.Count == 0 {
			_ = tick.Refuse(command.ID, order.Text)
			continue
		}
		p.Until = order.Count
		_ = Notes.Emit(tick, game.Everyone(), Note{-order.Count, order.Text})
		_ = Orders.Reply(tick, command.ID, Receipt{-order.Count, order.Text})
	}
	if p.At < p.Until {
		p.At++
	}
}

func (p *parts) View(view game.View) {
	gauges.Add(view, gaugeID, &Gauge{p.At})
	world := PartsAt(p.At, p.Stick)
	for _, id := range slices.Sorted(maps.Keys(world)) {
		part := world[id]
		PartEntities.Add(view, id, &part)
	}
}

// PartsAt is the world at a step. Parts come and go, stand still, creep, jump and change their length,
// so that each op of the delta format is used.
func PartsAt(step int, stick Stick) map[uint32]Part {
	world := map[uint32]Part{StickID: {X: float64(stick.X), Level: stick.Y}}
	for n := 1; n <= 40; n++ {
		own := step - step%(1+n%4)
		if (own/5+n)%7 == 0 {
			continue
		}
		part := Part{
			Step: own, X: float64((own*n*n*(1-n%2*2)+n*97)%2000) / 4, Level: (own*n)%201 - 100,
			Lit: (own/3+n)%2 == 0, Kind: Kind((own/4 + n) % 3), Name: strings.Repeat("é⚙", (own/9+n)%3),
		}
		for tag := range (own/11 + n) % 4 {
			part.Tags = append(part.Tags, (own-20)*(1<<(8*tag)+n))
		}
		world[uint32(1+n*n*n)] = part
	}
	return world
}

// String gives the fields as the line protocol has them.
func (p Part) String() string {
	name, lit, tags := "-", 0, []string{"-"}
	if p.Name != "" {
		name = hex.EncodeToString([]byte(p.Name))
	}
	if p.Lit {
		lit = 1
	}
	for i, tag := range p.Tags {
		tags = append(tags[:i], strconv.Itoa(tag))
	}
	return fmt.Sprintf("%d:%d:%d:%d:%s:%s:%s", p.Step, int(p.X*4), p.Level, lit, p.Kind.Enum()[p.Kind], name, strings.Join(tags, ","))
}
