package snapshot_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"flag"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/netcode/snapshot"
	"github.com/rally/rally/internal/sim/view"
)

var update = flag.Bool("update", false, "write the delta vectors again")

// deltaCase is the snapshots that one link brought, in order.
type deltaCase struct {
	Name  string      `json:"name"`
	Steps []deltaStep `json:"steps"`
}

type deltaStep struct {
	Tick     uint64   `json:"tick"`
	Revision uint32   `json:"revision"`
	Base     uint64   `json:"base"`
	Hash     uint32   `json:"hash"`
	Partial  bool     `json:"partial"`
	Body     hexBytes `json:"body"`
	// Held is the hash of the entities after the step.
	Held    uint32   `json:"held"`
	Damaged []damage `json:"damaged"`
}

// damage is a step with one bit of its body flipped, applied in its place as a partial snapshot.
type damage struct {
	Bit int `json:"bit"`
	// Held is nil if that makes it malformed.
	Held *uint32 `json:"held"`
}

func (h hexBytes) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h), nil }

// heldAfter applies some steps, the last with a bit flipped unless that is negative. It is nil after an error.
func heldAfter(steps []deltaStep, bit int) *uint32 {
	var d snapshot.Decoder
	for i, s := range steps {
		if i == len(steps)-1 && bit >= 0 {
			s.Body, s.Partial = bytes.Clone(s.Body), true
			s.Body[bit/8] ^= 1 << (bit % 8)
		}
		if d.Apply(snapshot.Header{Tick: s.Tick, Revision: s.Revision, Base: s.Base, Hash: s.Hash, Partial: s.Partial, Format: snapshot.Delta}, s.Body) != nil {
			return nil
		}
	}
	held := new(uint32)
	for _, e := range d.Entities() {
		*held += view.Term(e.ID, e.Data)
	}
	return held
}

// recordDeltas loses a fifth of the snapshots, and acknowledges the rest two snapshots late.
func recordDeltas(name string, count, budget int, next func(tick uint64) *view.View) deltaCase {
	random, encoder, c := rand.New(rand.NewPCG(1, 1)), snapshot.Encoder{Format: snapshot.Delta}, deltaCase{Name: name}
	for tick := range uint64(count) {
		h, body := encoder.Encode(nil, next(tick+1), snapshot.Viewer{}, snapshot.Limits{Bytes: budget})
		if random.IntN(5) == 0 {
			continue
		}
		c.Steps = append(c.Steps, deltaStep{Tick: h.Tick, Revision: h.Revision, Base: h.Base, Hash: h.Hash, Partial: h.Partial, Body: body, Damaged: []damage{}})
		step := &c.Steps[len(c.Steps)-1]
		step.Held = *heldAfter(c.Steps, -1)
		for i := range min(len(body), 6) {
			// Most of a body is values, so half of the damage is to its first bytes.
			bit := random.IntN(8 * min(len(body), []int{6, len(body)}[i%2]))
			step.Damaged = append(step.Damaged, damage{bit, heldAfter(c.Steps, bit)})
		}
		if late := len(c.Steps) - 3; late >= 0 {
			encoder.Ack(snapshot.StampOf(c.Steps[late].Tick, c.Steps[late].Revision))
		}
	}
	return c
}

func writeDeltaVectors(t *testing.T) {
	world, builder := churn{random: rand.New(rand.NewPCG(3, 0)), builder: unitBuilder()}, new(view.Builder)
	large := make([]byte, 2500)
	for i := range large {
		large[i] = byte(i % 251)
	}
	asleep := build(t, 7, append(crowd(20, 1), game.Entity{ID: 1<<32 - 1, Data: large})...)
	var file []byte
	for _, c := range []deltaCase{
		recordDeltas("counters, removals and entities that cross the edge of view", 60, 500, func(tick uint64) *view.View {
			world.change()
			return world.view(t, tick)
		}),
		recordDeltas("more shapes than a body can name", 9, 0, func(tick uint64) *view.View {
			entities := make([]game.Entity, 40)
			for i := range entities {
				entities[i] = game.Entity{ID: uint32(3 * i), Data: make([]byte, 12+i%36)}
				entities[i].Data[i%36] = byte(tick)
			}
			return buildWith(t, builder, tick, entities...)
		}),
		recordDeltas("a large entity in pieces, in revisions of one tick", 50, 500, func(uint64) *view.View { return asleep }),
	} {
		encoded, _ := json.Marshal(c)
		file = append(append(file, ",\n"...), bytes.ReplaceAll(encoded, []byte(`{"tick"`), []byte("\n"+`{"tick"`))...)
	}
	file[0] = '['
	if err := os.WriteFile("../../../testdata/vectors/deltas.json", append(file, "\n]\n"...), 0o600); err != nil {
		t.Fatal(err)
	}
}

// The file stays valid when the encoder learns to choose otherwise, so only -update writes it.
func TestDeltaVectors(t *testing.T) {
	if *update {
		writeDeltaVectors(t)
	}
	same := func(a, b *uint32) bool { return a == b || a != nil && b != nil && *a == *b }
	for _, c := range readVectors[deltaCase](t, "deltas.json") {
		for i, step := range c.Steps {
			for _, want := range append(step.Damaged, damage{-1, &step.Held}) {
				if !same(heldAfter(c.Steps[:i+1], want.Bit), want.Held) {
					t.Errorf("%s: step %d, with bit %d flipped, leaves other entities", c.Name, i, want.Bit)
				}
			}
		}
	}
}
