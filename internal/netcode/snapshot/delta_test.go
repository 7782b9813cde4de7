package snapshot_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rally/rally/game"
	"github.com/rally/rally/game/typed"
	"github.com/rally/rally/internal/netcode/reliable"
	"github.com/rally/rally/internal/netcode/snapshot"
	"github.com/rally/rally/internal/sim/schema"
	"github.com/rally/rally/internal/sim/view"
)

type Unit struct {
	X, Y        uint16 `rally:"pos"`
	Heading     uint16
	Score       uint32
	Far         int `rally:"range=0:9000000"`
	Kind, Level uint8
	Name        string
}

var (
	unitSchema = typed.NewSchema()
	units      = typed.NewEntity[Unit](unitSchema)
)

func unitBuilder() *view.Builder {
	encoded, _ := unitSchema.Describe()
	parsed, _ := schema.Parse(encoded)
	builder := new(view.Builder)
	builder.SetSchema(parsed)
	return builder
}

func deltaStream(delay, budget int) *stream {
	return &stream{Encoder: snapshot.Encoder{Format: snapshot.Delta}, delay: delay, limits: snapshot.Limits{Bytes: budget}}
}

// churn is a world in which every kind of change happens.
type churn struct {
	random  *rand.Rand
	builder *view.Builder
	units   [60]Unit
	fates   [60]int
	blobs   [4][]byte
	eyeX    float64
}

func (c *churn) change() {
	random := c.random
	for i := range c.units {
		u := &c.units[i]
		switch random.IntN(40) {
		case 0:
			*u = Unit{X: uint16(random.IntN(1000)), Heading: uint16(random.Uint32()), Score: random.Uint32(), Name: "name"[:random.IntN(5)]}
		case 1:
			c.fates[i] = random.IntN(6)
		case 2:
			u.Kind, u.Far = uint8(random.IntN(2)), random.IntN(9000000)
		case 3, 4, 5, 6, 7, 8, 9, 10:
			u.X, u.Y, u.Heading, u.Score = u.X+uint16(random.IntN(81)-40), u.Y+uint16(random.IntN(3)-1), u.Heading+3000, u.Score-1
		}
	}
	for i, blob := range c.blobs {
		switch random.IntN(30) {
		case 0:
			c.blobs[i] = bytes.Repeat([]byte{byte(random.IntN(3))}, random.IntN([]int{3, 100, 1500, 6000}[i]))
		case 1, 2, 3, 4, 5:
			for range random.IntN(min(len(blob), 8) + 1) {
				blob[random.IntN(len(blob))]++
			}
		}
	}
	c.eyeX = min(max(c.eyeX+random.NormFloat64()*20, 0), 1000)
}

func (c *churn) view(t testing.TB, tick uint64) *view.View {
	c.builder.Begin(tick)
	c.builder.Eye(0, game.At(c.eyeX, 0), 300)
	for i := range c.units {
		switch id := uint32(i * i * i * 20000); c.fates[i] {
		case 1:
		case 2:
			secret := Unit{Name: "secret"}
			units.AddAs(c.builder, game.Entity{ID: id, VisibleTo: game.Seats(1)}, &secret)
		default:
			units.AddAs(c.builder, game.Entity{ID: id, Priority: game.Priority(i%3 - 1)}, &c.units[i])
		}
	}
	for i, blob := range c.blobs {
		c.builder.Add(game.Entity{ID: uint32(1 + i), Data: blob})
	}
	v, err := c.builder.Build()
	if err != nil {
		t.Fatal(err)
	}
	return v
}

// disagreement says how a viewer's entities differ from a view. One on the fringe may be there or not.
func disagreement(d *snapshot.Decoder, v *view.View) string {
	held := d.Entities()
	for _, sighting := range v.Sightings(nil, view.Viewer{}) {
		switch entity := v.At(sighting); {
		case len(held) > 0 && held[0].ID == entity.ID && bytes.Equal(held[0].Data, entity.Data):
			held = held[1:]
		case !sighting.Fringe():
			return fmt.Sprintf("entity %d is missing or wrong", entity.ID)
		}
	}
	if len(held) > 0 {
		return fmt.Sprintf("entity %d is wrong, or should be gone", held[0].ID)
	}
	return ""
}

func TestAViewerOnlyEverHoldsValuesThatTheGameShowedAndEndsWithTheLast(t *testing.T) {
	for seed := range uint64(60) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { followChurn(t, rand.New(rand.NewPCG(seed, 0))) })
	}
}

func followChurn(t *testing.T, random *rand.Rand) {
	type packet struct {
		header snapshot.Header
		body   []byte
	}
	const calm, last = 200, 400
	var (
		world    = churn{random: random, builder: unitBuilder()}
		encoder  = snapshot.Encoder{Format: snapshot.Format(min(random.IntN(5), 1))}
		decoder  snapshot.Decoder
		inFlight []packet
		acks     []uint64
		views    = map[uint64]*view.View{}
		shown    = map[uint32]map[string]bool{}
		limits   = snapshot.Limits{Bytes: []int{0, 256, 1000}[random.IntN(3)], ThinLow: random.IntN(4) == 0}
		loss     = random.IntN(60)
	)
	for tick := uint64(1); tick <= last; tick++ {
		rough := tick < calm
		if rough {
			world.change()
		}
		switch dice := random.IntN(100); {
		case !rough:
		case dice == 0:
			encoder.Reset()
		case dice == 1:
			world.builder = unitBuilder()
		}
		views[tick] = world.view(t, tick)
		for _, e := range views[tick].Entities {
			if shown[e.ID] == nil {
				shown[e.ID] = map[string]bool{}
			}
			shown[e.ID][string(e.Data)] = true
		}
		if rough && random.IntN(5) == 0 {
			continue
		}
		h, body := encoder.Encode(nil, views[tick], snapshot.Viewer{}, limits)
		if bytes.Contains(body, []byte("secret")) {
			t.Fatalf("the body is %q", body)
		}
		if !rough || random.IntN(100) >= loss {
			inFlight = append(inFlight, packet{h, body})
		}
		for len(inFlight) > 0 && (!rough || random.IntN(2) == 0) {
			i := random.IntN(min(len(inFlight), 3))
			p := inFlight[i]
			inFlight = slices.Delete(inFlight, i, i+1)
			if err := decoder.Apply(p.header, p.body); errors.Is(err, snapshot.ErrStale) {
				continue
			} else if wrong := disagreement(&decoder, views[p.header.Tick]); err != nil || !p.header.Partial && wrong != "" {
				t.Fatalf("%+v gave %v: %s", p.header, err, wrong)
			}
			for _, e := range decoder.Entities() {
				if !shown[e.ID][string(e.Data)] {
					t.Fatalf("%+v left entity %d with a value that it never had", p.header, e.ID)
				}
			}
			acks = append(acks, decoder.Tick())
		}
		for ; len(acks) > 0 && (!rough || random.IntN(2) == 0); acks = acks[1:] {
			if !rough || random.IntN(100) >= loss {
				encoder.Ack(snapshot.StampOf(acks[0], 0))
			}
		}
	}
	if wrong := disagreement(&decoder, views[last]); wrong != "" {
		t.Fatalf("with %+v, in the end %s", limits, wrong)
	}
}

func TestAMovedEntityCostsItsLowBitsAndAChangedOneItsChangedBytes(t *testing.T) {
	random, builder := rand.New(rand.NewPCG(1, 1)), unitBuilder()
	moving, plain := make([]Unit, 200), make([][]byte, 200)
	for name, test := range map[string]struct {
		add  func(i int)
		most int
	}{
		"typed": {func(i int) {
			moving[i].X, moving[i].Y = moving[i].X+uint16(random.IntN(101)-50), moving[i].Y+uint16(random.IntN(101)-50)
			units.Add(builder, uint32(i), &moving[i])
		}, 3},
		"bytes": {func(i int) {
			if plain[i] == nil {
				plain[i] = make([]byte, 10+5*i)
			}
			plain[i][3+2*i]++
			plain[i][4+2*i]++
			builder.Add(game.Entity{ID: uint32(1000 + i), Data: plain[i]})
		}, 5},
	} {
		s, size := deltaStream(3, 0), 0
		for tick := range uint64(40) {
			builder.Begin(100*uint64(test.most) + tick)
			for i := range 200 {
				test.add(i)
			}
			v, _ := builder.Build()
			_, body := s.send(t, v, nil)
			size = len(body)
		}
		if size > 200*test.most {
			t.Errorf("%s: %d bytes for 200 entities", name, size)
		}
		builder = unitBuilder()
	}
}

func TestALargeEntityArrivesInPiecesAndWhatGotThroughCounts(t *testing.T) {
	for loss, snapshots := range map[float64]int{0: 17, 0.1: 110, 0.3: 300} {
		s, random, builder := deltaStream(3, 8000), rand.New(rand.NewPCG(1, 1)), new(view.Builder)
		large := make([]byte, 73_000)
		lost := func(body []byte) bool {
			return slices.ContainsFunc(slices.Collect(slices.Chunk(body, reliable.FragmentSize)), func([]byte) bool { return random.Float64() < loss })
		}
		for tick := 1; len(s.decoder.Entities()) < 4; tick++ {
			large[tick]++
			entities := append(crowd(3, uint64(tick)), game.Entity{ID: 9, Data: large})
			if _, body := s.send(t, buildWith(t, builder, uint64(tick), entities...), lost); len(body) > 8000 || tick > snapshots {
				t.Fatalf("at a loss of %v, snapshot %d has %d bytes", loss, tick, len(body))
			}
		}
	}
}

func TestAnEntityOnTheEdgeOfViewDoesNotFlickerAndNearOnesComeFirst(t *testing.T) {
	s, builder := deltaStream(0, 0), new(view.Builder)
	var held []int
	for tick, x := range []float64{105, 99, 105, 109, 111, 105} {
		builder.Begin(uint64(tick + 1))
		builder.Eye(0, game.At(0, 0), 100)
		builder.Add(game.Entity{ID: 1, Position: game.At(x, 0)})
		v, _ := builder.Build()
		s.send(t, v, nil)
		held = append(held, len(s.decoder.Entities()))
	}
	if !slices.Equal(held, []int{0, 1, 1, 1, 0, 0}) {
		t.Errorf("the viewer held %v", held)
	}

	s = deltaStream(0, 300)
	builder.Begin(10)
	builder.Eye(0, game.At(100, 0), 100)
	for id := range uint32(100) {
		builder.Add(game.Entity{ID: id, Data: make([]byte, 20), Position: game.At(float64(id), 0)})
	}
	v, _ := builder.Build()
	s.send(t, v, nil)
	if first := s.decoder.Entities(); len(first) < 10 || first[0].ID < 75 {
		t.Errorf("first came %v", first)
	}
}

func FuzzDelta(f *testing.F) {
	s, world := deltaStream(2, 1000), churn{random: rand.New(rand.NewPCG(3, 0)), builder: unitBuilder()}
	var first []byte
	for tick := uint64(1); tick < 100; tick++ {
		world.change()
		_, body := s.send(f, world.view(f, tick), nil)
		if first == nil {
			first = body
		}
		f.Add(first, body)
	}
	f.Fuzz(func(t *testing.T, full, delta []byte) {
		var d snapshot.Decoder
		_ = d.Apply(snapshot.Header{Tick: 1, Partial: true, Format: snapshot.Delta}, full)
		before := fmt.Sprint(d.Entities())
		if d.Apply(snapshot.Header{Tick: 2, Base: 1, Partial: true, Format: snapshot.Delta}, delta) != nil && fmt.Sprint(d.Entities()) != before {
			t.Error("an error changed the entities")
		}
		for i, e := range d.Entities() {
			if i > 0 && d.Entities()[i-1].ID >= e.ID {
				t.Fatalf("ids out of order: %v", d.Entities())
			}
		}
	})
}
