package machine_test

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rally/rally/game"
	"github.com/rally/rally/game/typed"
	"github.com/rally/rally/internal/netcode/snapshot"
)

type Beast struct {
	X, Y float64 `rally:"range=-1000:1000,step=0.05,pos"`
	Name string
}

var (
	herdSchema = typed.NewSchema()
	beasts     = typed.NewEntity[Beast](herdSchema)
)

const (
	herdSize  = 60
	eyeRadius = 200
	secret    = "for seat 1 alone"
)

// herd is echo, with beasts that circle in and out of the players' sight until the command "stop".
type herd struct {
	*echo
	Moves   int
	Stopped bool
}

func (h *herd) Step(tick game.Tick) {
	h.echo.Step(tick)
	h.Stopped = h.Stopped || slices.ContainsFunc(tick.Commands(), func(c game.Command) bool { return string(c.Payload) == "stop" })
	if !h.Stopped {
		h.Moves++
	}
}

func (h *herd) eye(seat game.Seat) (x, y float64) {
	return 150 * math.Sin(float64(h.Moves)/90+float64(seat)), 0
}

// beast gives every third the ways of scenery, and changes some names' lengths.
func (h *herd) beast(id int) (beast Beast, entity game.Entity) {
	moves := h.Moves
	if id%3 == 0 {
		moves -= moves % 100
	}
	angle := float64(moves*(1+id%7))/200 + float64(id)
	beast = Beast{X: float64(5*id) * math.Cos(angle), Y: 100 * math.Sin(angle), Name: fmt.Sprint(moves / (20 * id))}
	entity.ID = uint32(id)
	if id%10 == 1 {
		beast.Name, entity.VisibleTo = secret, game.Seats(1)
	}
	return beast, entity
}

func (h *herd) View(view game.View) {
	h.echo.View(view)
	add := func(view game.View, still bool) {
		for id := 1; id <= herdSize; id++ {
			if beast, entity := h.beast(id); id%3 == 0 == still {
				beasts.AddAs(view, entity, &beast)
			}
		}
	}
	add(view, false)
	view.Scenery(uint64(h.Moves/100), func(view game.View) { add(view, true) })
	for seat := range game.Seat(2) {
		x, y := h.eye(seat)
		view.Eye(seat, game.At(x, y), eyeRadius)
	}
}

func (h *herd) Save() ([]byte, error)         { return json.Marshal(h) }
func (h *herd) Load(save []byte, _ int) error { return json.Unmarshal(save, h) }

func (h *herd) checkSeenBy(a *app, seat game.Seat) {
	x, y := h.eye(seat)
	for id := 1; id <= herdSize; id++ {
		want, entity := h.beast(id)
		distance, allowed := math.Hypot(want.X-x, want.Y-y), entity.VisibleTo.Includes(seat, 0)
		at := slices.IndexFunc(a.entities, func(e snapshot.Entity) bool { return e.ID == entity.ID })
		if at < 0 {
			if allowed && distance < eyeRadius-0.01 {
				a.w.t.Errorf("seat %d lacks beast %d, which is %.1f away", seat, id, distance)
			}
			continue
		}
		got, _ := beasts.From(a.entities[at].Data)
		if !allowed || distance > 1.1*eyeRadius+0.01 || math.Hypot(got.X-want.X, got.Y-want.Y) > 0.04 || got.Name != want.Name {
			a.w.t.Errorf("seat %d has %+v for %+v, which is %.1f away", seat, got, want, distance)
		}
	}
}

func TestAfterRandomFaultsEachViewOfATypedWorldEqualsTheServers(t *testing.T) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			var latest atomic.Pointer[herd]
			inWorld(t, `{}`, func(w *world) {
				suffer(w, seed)
				w.apps[0].send("stop")
				w.run(time.Second)
				w.publish()
				for seat, a := range w.apps {
					latest.Load().checkSeenBy(a, game.Seat(seat))
				}
			}, func(def *game.Definition) {
				newEcho := def.New
				def.Schema, def.New = herdSchema, func(setup game.Setup) (game.State, error) {
					state, err := newEcho(setup)
					latest.Store(&herd{echo: state.(*echo)})
					return latest.Load(), err
				}
			})
		})
	}
}
