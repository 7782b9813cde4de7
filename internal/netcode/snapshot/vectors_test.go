package snapshot_test

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/rally/rally/internal/netcode/reliable"
	"github.com/rally/rally/internal/netcode/snapshot"
	"github.com/rally/rally/internal/sim/view"
)

type hexBytes []byte

func (h *hexBytes) UnmarshalText(text []byte) (err error) {
	*h, err = hex.DecodeString(string(text))
	return err
}

type vectorEntity struct {
	ID, Term uint32
	Data     hexBytes
}

type vectorCase struct {
	Name  string
	Steps []struct {
		snapshot.Header
		Body    hexBytes
		Outcome string
		Held    []vectorEntity
	}
}

func readVectors[T any](t testing.TB, name string) (cases []T) {
	data, err := os.ReadFile("../../../testdata/vectors/" + name)
	if err == nil {
		err = json.Unmarshal(data, &cases)
	}
	if err != nil || len(cases) == 0 {
		t.Fatalf("%s has %d cases: %v", name, len(cases), err)
	}
	return cases
}

func TestHashVectors(t *testing.T) {
	for _, e := range readVectors[vectorEntity](t, "hashes.json") {
		if got := view.Term(e.ID, e.Data); got != e.Term {
			t.Errorf("entity %d: term %d, want %d", e.ID, got, e.Term)
		}
	}
}

func TestSnapshotVectors(t *testing.T) {
	outcomes := map[string]error{
		"stale": snapshot.ErrStale, "unknownBase": snapshot.ErrUnknownBase,
		"hashMismatch": snapshot.ErrHash, "malformed": snapshot.ErrMalformed,
	}
	for _, c := range readVectors[vectorCase](t, "snapshots.json") {
		var d snapshot.Decoder
		for i, step := range c.Steps {
			if err := d.Apply(step.Header, step.Body); !errors.Is(err, outcomes[step.Outcome]) {
				t.Errorf("%s, step %d: got %v, want %s", c.Name, i, err, step.Outcome)
			}
			if !slices.EqualFunc(d.Entities(), step.Held, func(a snapshot.Entity, b vectorEntity) bool {
				return a.ID == b.ID && string(a.Data) == string(b.Data)
			}) {
				t.Errorf("%s, step %d: holds %v, want %v", c.Name, i, d.Entities(), step.Held)
			}
		}
	}
}

func FuzzDecoder(f *testing.F) {
	for _, c := range readVectors[vectorCase](f, "snapshots.json") {
		f.Add([]byte(c.Steps[0].Body), []byte(c.Steps[len(c.Steps)-1].Body))
	}
	f.Fuzz(func(t *testing.T, full, delta []byte) {
		var d snapshot.Decoder
		_ = d.Apply(snapshot.Header{Tick: 1, Partial: true}, full)
		_ = d.Apply(snapshot.Header{Tick: 2, Base: 1, Partial: true}, delta)
		var hash uint32
		for i, e := range d.Entities() {
			if i > 0 && d.Entities()[i-1].ID >= e.ID {
				t.Fatalf("ids out of order: %v", d.Entities())
			}
			hash += view.Term(e.ID, e.Data)
		}
		if err := d.Apply(snapshot.Header{Tick: 3, Base: d.Tick(), Hash: hash}, nil); err != nil {
			t.Fatalf("the running hash has drifted: %v", err)
		}
	})
}

func FuzzAssembler(f *testing.F) {
	f.Add([]byte{1, 0, 2, 0, 1, 1, 2, 9})
	f.Add([]byte{1, 1, 2, 9, 1, 1, 2, 0, 1, 0, 3, 0, 2, 5, 2, 0})
	f.Fuzz(func(t *testing.T, script []byte) {
		var a snapshot.Assembler
		for ; len(script) >= 4; script = script[4:] {
			count, piece := uint32(script[2]), make([]byte, reliable.FragmentSize-int(script[3]))
			body, complete, err := a.Add(0, snapshot.Header{Tick: uint64(script[0])}, uint32(script[1]), count, piece)
			if fragments := (len(body) + reliable.FragmentSize - 1) / reliable.FragmentSize; complete && (err != nil || fragments != max(int(count), 1)) {
				t.Fatalf("%d fragments gave %d bytes, and error %v", count, len(body), err)
			}
		}
	})
}
