package snapshot_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/netcode/reliable"
	"github.com/rally/rally/internal/netcode/snapshot"
	"github.com/rally/rally/internal/sim/view"
)

func build(t testing.TB, tick uint64, entities ...game.Entity) *view.View {
	return buildWith(t, new(view.Builder), tick, entities...)
}

func buildWith(t testing.TB, builder *view.Builder, tick uint64, entities ...game.Entity) *view.View {
	builder.Begin(tick)
	for _, e := range entities {
		builder.Add(e)
	}
	v, err := builder.Build()
	if err != nil {
		t.Fatal(err)
	}
	return v
}

// crowd is n entities of 20 bytes, whose data is the given version.
func crowd(n int, version uint64) []game.Entity {
	entities := make([]game.Entity, n)
	data := fmt.Appendf(nil, "%020d", version)
	for i := range entities {
		entities[i] = game.Entity{ID: uint32(i), Data: data, Priority: game.Priority(i%3 - 1)}
	}
	return entities
}

// stream is an encoder and a decoder, with a delay counted in snapshots on the way back.
type stream struct {
	snapshot.Encoder
	decoder snapshot.Decoder
	limits  snapshot.Limits
	delay   int
	acks    []uint64
}

func (s *stream) send(t testing.TB, v *view.View, lost func(body []byte) bool) (snapshot.Header, []byte) {
	t.Helper()
	h, body := s.Encode(nil, v, snapshot.Viewer{}, s.limits)
	if lost == nil || !lost(body) {
		if err := s.decoder.Apply(h, body); err != nil {
			t.Fatalf("tick %d: %v", v.Tick, err)
		}
	}
	s.acks = append(s.acks, s.decoder.Tick())
	if len(s.acks) > s.delay {
		s.Ack(snapshot.StampOf(s.acks[0], 0))
		s.acks = s.acks[1:]
	}
	return h, body
}

func holds(d *snapshot.Decoder, v *view.View) bool {
	visible := slices.DeleteFunc(slices.Clone(v.Entities), func(e *view.Entity) bool { return !e.Visible(0, 0) })
	return slices.EqualFunc(d.Entities(), visible, func(a snapshot.Entity, b *view.Entity) bool {
		return a.ID == b.ID && bytes.Equal(a.Data, b.Data)
	})
}

func TestSnapshotsAreFullUntilOneIsAcknowledged(t *testing.T) {
	s := stream{delay: 1}
	s.send(t, build(t, 1, crowd(3, 0)...), func([]byte) bool { return true })
	s.Ack(snapshot.StampOf(77, 0))
	for tick, wantBase := range []uint64{0, 0, 2} {
		h, body := s.send(t, build(t, uint64(tick+2), crowd(3, 0)...), nil)
		if h.Base != wantBase || (len(body) == 0) != (wantBase != 0) {
			t.Errorf("tick %d has base %d and %d bytes, want base %d", h.Tick, h.Base, len(body), wantBase)
		}
	}
	s.Reset()
	s.Ack(snapshot.StampOf(4, 0))
	if h, _ := s.send(t, build(t, 5, crowd(3, 0)...), nil); h.Base != 0 {
		t.Errorf("after a reset the base is %d", h.Base)
	}
}

func TestViewersConvergeUnderAnyFaults(t *testing.T) {
	for seed := range uint64(60) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { converge(t, rand.New(rand.NewPCG(seed, 0))) })
	}
}

func converge(t *testing.T, random *rand.Rand) {
	type packet struct {
		header snapshot.Header
		body   []byte
	}
	var (
		encoder  snapshot.Encoder
		decoder  snapshot.Decoder
		inFlight []packet
		acks     []uint64
		views    = map[uint64]*view.View{}
		world    = make([]game.Entity, 40)
		limits   = snapshot.Limits{Bytes: random.IntN(3) * 30, ThinLow: random.IntN(3) == 0}
		first    = uint64(1<<32 - 60)
		calm     = first + 150
		last     = calm + 100
	)
	for tick := first; tick <= last; tick++ {
		for range random.IntN(6) {
			if id := random.IntN(len(world)); tick < calm {
				// Few values, so that entities often return to an earlier one.
				world[id] = game.Entity{ID: uint32(id * 100), Data: []byte{'v', byte(random.IntN(2))}, Priority: game.Priority(id%3 - 1)}
				if fate := random.IntN(4); fate == 0 {
					world[id].Data = nil
				} else if fate == 1 {
					world[id].Data, world[id].VisibleTo = []byte("secret"), game.Seats(1)
				}
			}
		}
		views[tick] = build(t, tick, slices.DeleteFunc(slices.Clone(world), func(e game.Entity) bool { return e.Data == nil })...)
		if tick < calm && random.IntN(50) == 0 {
			encoder.Reset()
		}
		h, body := encoder.Encode(nil, views[tick], snapshot.Viewer{}, limits)
		if bytes.Contains(body, []byte("secret")) || (limits.Bytes > 0 && len(body) > limits.Bytes) {
			t.Fatalf("with %+v the body is %q", limits, body)
		}
		if tick >= calm || random.IntN(4) > 0 {
			inFlight = append(inFlight, packet{h, body})
		}
		for len(inFlight) > 0 && (tick >= calm || random.IntN(2) == 0) {
			i := random.IntN(min(len(inFlight), 3))
			p := inFlight[i]
			inFlight = slices.Delete(inFlight, i, i+1)
			err := decoder.Apply(p.header, p.body)
			if !errors.Is(err, snapshot.ErrStale) && (err != nil || (!p.header.Partial && !holds(&decoder, views[p.header.Tick]))) {
				t.Fatalf("%+v gave %v and %v", p.header, decoder.Entities(), err)
			}
			acks = append(acks, decoder.Tick())
		}
		for ; len(acks) > 0 && (tick >= calm || random.IntN(2) == 0); acks = acks[1:] {
			encoder.Ack(snapshot.StampOf(acks[0], 0))
		}
	}
	if !holds(&decoder, views[last]) {
		t.Fatalf("with %+v the viewer never caught up", limits)
	}
}

func TestPrioritiesShareABudgetAndNoneStarves(t *testing.T) {
	s := stream{limits: snapshot.Limits{Bytes: 1000}, delay: 3}
	const entities, ticks = 300, 400
	var updates [3]int
	versions, updatedAt := map[uint32]string{}, [entities]uint64{}
	for tick := uint64(1); tick <= ticks; tick++ {
		s.send(t, build(t, tick, crowd(entities, tick)...), nil)
		for _, e := range s.decoder.Entities() {
			if string(e.Data) > versions[e.ID] {
				versions[e.ID], updatedAt[e.ID] = string(e.Data), tick
				updates[e.ID%3]++
			} else if string(e.Data) < versions[e.ID] {
				t.Fatalf("entity %d went back in time", e.ID)
			}
		}
		if oldest := slices.Min(updatedAt[:]); tick-oldest > 100 {
			t.Fatalf("at tick %d an entity has waited since tick %d", tick, oldest)
		}
	}
	if low, normal, high := updates[0], updates[1], updates[2]; high < 2*normal || normal < 2*low {
		t.Errorf("updates by priority: %d low, %d normal, %d high", low, normal, high)
	}
}

func TestALargeStillViewArrivesAtTheRateOfTheBudget(t *testing.T) {
	s := stream{limits: snapshot.Limits{Bytes: 1000}, delay: 6}
	// 2,000 entities at 43 a snapshot need 47 snapshots, after the first round trip.
	for tick := uint64(1); !holds(&s.decoder, build(t, tick, crowd(2000, 0)...)); tick++ {
		s.send(t, build(t, tick, crowd(2000, 0)...), nil)
		if tick > 75 {
			t.Fatalf("%d entities after %d snapshots", len(s.decoder.Entities()), tick)
		}
	}
}

func TestAnEntityLargerThanTheBudgetGetsItsTurn(t *testing.T) {
	s := stream{limits: snapshot.Limits{Bytes: 100}}
	for tick := uint64(1); tick < 100; tick++ {
		s.send(t, build(t, tick, append(crowd(9, tick), game.Entity{ID: 99, Data: make([]byte, 5000), Priority: game.Low})...), nil)
	}
	if len(s.decoder.Entities()) != 10 {
		t.Errorf("%d of 10 entities came", len(s.decoder.Entities()))
	}
}

func TestSnapshotsShrinkWhileTheirFragmentsAreLost(t *testing.T) {
	var s stream
	random, applied := rand.New(rand.NewPCG(1, 1)), 0
	lost := func(body []byte) bool {
		for range slices.Chunk(body, reliable.FragmentSize) {
			if random.Float64() < 0.1 {
				return true
			}
		}
		applied++
		return false
	}
	for tick := uint64(1); tick <= 150; tick++ {
		s.send(t, build(t, tick, crowd(1000, tick)...), lost)
	}
	if applied < 50 {
		t.Errorf("%d of 150 snapshots came whole", applied)
	}
	for tick := uint64(151); tick < 400; tick++ {
		if h, _ := s.send(t, build(t, tick, crowd(1000, tick)...), nil); !h.Partial {
			return
		}
	}
	t.Error("snapshots stay small on a clean link")
}

func TestThinningDelaysOnlyLowPriorities(t *testing.T) {
	s := stream{limits: snapshot.Limits{ThinLow: true}}
	var fresh [3]int
	for tick := uint64(1); tick <= 40; tick++ {
		v := build(t, tick, crowd(3, tick)...)
		s.send(t, v, nil)
		for i, e := range s.decoder.Entities() {
			if bytes.Equal(e.Data, v.Entities[i].Data) {
				fresh[i]++
			}
		}
	}
	if fresh != [3]int{10, 40, 40} {
		t.Errorf("fresh snapshots for low, normal and high: %v", fresh)
	}
}

func TestEncodingDoesNotAllocate(t *testing.T) {
	encode := encodeLoop(t, 20, 0)
	// The best of many, since under the race detector a sync.Pool throws items away at random.
	allocations := math.Inf(1)
	for range 100 {
		allocations = min(allocations, testing.AllocsPerRun(2, encode))
	}
	if allocations > 0 {
		t.Errorf("%v allocations a snapshot", allocations)
	}
}

// encodeLoop returns a function that encodes one snapshot in which every entity has changed.
func encodeLoop(t testing.TB, entities, budget int) func() {
	views := []*view.View{build(t, 0, crowd(entities, 0)...), build(t, 0, crowd(entities, 1)...)}
	var (
		encoder snapshot.Encoder
		body    []byte
		tick    uint64
	)
	return func() {
		tick++
		views[tick%2].Tick = tick
		_, body = encoder.Encode(body[:0], views[tick%2], snapshot.Viewer{}, snapshot.Limits{Bytes: budget})
		encoder.Ack(snapshot.StampOf(tick, 0))
	}
}

func BenchmarkEncode(b *testing.B) {
	for _, entities := range []int{1, 20, 2000} {
		b.Run(fmt.Sprint(entities), func(b *testing.B) {
			encode := encodeLoop(b, entities, 4000)
			b.ReportAllocs()
			for b.Loop() {
				encode()
			}
		})
	}
}
