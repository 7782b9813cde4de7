package typed

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/rally/rally/internal/sim/schema"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

var update = flag.Bool("update", false, "write the typed vectors again")

type Mood uint8

func (Mood) Enum() []string { return []string{"calm", "angry", "constructor"} }

// Numbers has every kind of field of a fixed size.
type Numbers struct {
	On       bool
	Small    int8
	Level    int   `rally:"range=5:300,lerp"`
	Wide     int64 `rally:"range=-9007199254740991:9007199254740991"`
	Signed   int64
	Unsigned uint64
	X        float64 `rally:"range=-100:4000,step=0.1,lerp"`
	Fine     float64 `rally:"range=1:1000000,step=0.000001"`
	Turn     float64 `rally:"angle,lerp"`
	Aim      float64 `rally:"angle=8"`
	Single   float32
	Double   float64 `rally:"lerp"`
	Mood     Mood
	Pair     [2]uint16
}

type Point struct{ X, Y int16 }

// Things has the other kinds, and names that a JavaScript object has already.
type Things struct {
	Name        string  `rally:"len=8"`
	Path        []Point `rally:"max=3,lerp"`
	Home        Point
	Words       []string `rally:"max=2,len=200"`
	Constructor uint8
	ToString    bool
}

// vector is one case. docs/typed-format.md says what each check asks of a client.
type vector map[string]any

type vectorWriter struct {
	random  *rand.Rand
	schema  *schema.Schema
	vectors []vector
}

// plain wraps the integers that a JSON reader may round.
func plain(f *schema.Field, value schema.Value) any {
	switch value := value.(type) {
	case map[string]schema.Value:
		fields := map[string]any{}
		for _, field := range f.Fields {
			fields[field.Name] = plain(field, value[field.Name])
		}
		return fields
	case []schema.Value:
		elements := []any{}
		for _, element := range value {
			elements = append(elements, plain(f.Fields[0], element))
		}
		return elements
	case int64, uint64:
		if f.Kind == schema.Uint64 || f.Max >= 1<<53 || f.Min <= -1<<53 {
			return vector{"$big": fmt.Sprint(value)}
		}
	}
	return value
}

func (w *vectorWriter) add(check string, f *schema.Field, data []byte, more vector) {
	more["check"], more["type"], more["bytes"] = check, f.Name, hex.EncodeToString(data)
	w.vectors = append(w.vectors, more)
}

func (w *vectorWriter) damaged(data []byte) []byte {
	data = bytes.Clone(data)
	if w.random.IntN(5) == 0 {
		return data[:w.random.IntN(len(data))]
	}
	data[w.random.IntN(len(data))] = []byte{0, 1, 0x7f, 0x80, 0xff}[w.random.IntN(5)]
	return data
}

func (w *vectorWriter) readPacked(f *schema.Field, data []byte) {
	value, _ := f.DecodePacked(data)
	w.add("readPacked", f, data, vector{"value": plain(f, value)})
}

func (w *vectorWriter) readTagged(f *schema.Field, message []byte) (value schema.Value) {
	if kind, body := schema.MessageType([]*schema.Field{f}, message); kind != nil {
		if read, err := f.DecodeTagged(body); err == nil {
			value = read
		}
	}
	w.add("readTagged", f, message, vector{"value": plain(f, value)})
	return value
}

// addValues adds both encodings of some values, whole and damaged, and blends of each with the next.
func addValues[T any](t *testing.T, w *vectorWriter, f *schema.Field, command *Command[T], entity *Entity[T], values ...T) {
	var last []byte
	for _, value := range values {
		message, err := command.Encode(value)
		if err != nil {
			t.Fatal(err)
		}
		read := plain(f, w.readTagged(f, message))
		data := shown(entity, value).Data
		w.add("writeTagged", f, message, vector{"value": read})
		w.add("writePacked", f, data[1:], vector{"value": read})
		w.readPacked(f, data[1:])
		for range 8 {
			w.readPacked(f, w.damaged(data[1:]))
			// What a reader makes of a string that is not UTF-8 is its own affair.
			if f.FixedSize() >= 0 {
				w.readTagged(f, w.damaged(message))
			}
		}
		for _, fraction := range []float64{0.3, 0.9} {
			if blended, _ := entity.Blend(last, data, fraction); last != nil {
				w.add("blend", f, shown(entity, blended).Data[1:], vector{"from": hex.EncodeToString(last[1:]), "to": hex.EncodeToString(data[1:]), "fraction": fraction})
			}
		}
		last = data
	}
}

// addOutOfRange adds what an input makes of each value, and that a command refuses it.
func addOutOfRange[T any](t *testing.T, w *vectorWriter, f *schema.Field, command *Command[T], values ...string) {
	for _, text := range values {
		var given map[string]schema.Value
		var value T
		if json.Unmarshal([]byte(text), &given) != nil {
			t.Fatal(text)
		}
		w.add("writePacked", f, f.EncodePacked(nil, given), vector{"value": given})
		// Go's own types keep out what they cannot hold, so then there is no message to compare.
		if json.Unmarshal([]byte(`{"level": 5, "fine": 1}`), &value) != nil || json.Unmarshal([]byte(text), &value) != nil {
			continue
		}
		if _, err := command.Encode(value); err != nil {
			field, _, _ := strings.Cut(err.Error(), " ")
			w.add("refuse", f, nil, vector{"value": given, "field": field})
		}
	}
}

// fromAnotherVersion is a message with a field that Things lacks, and more than its others hold.
func fromAnotherVersion() []byte {
	type Things struct {
		Name, Added string
		Path        []Point
		Constructor int
	}
	message, _ := NewCommand[Things](NewSchema()).Encode(Things{"seven 玩家", "new", []Point{{1, 2}, {3, 4}, {}, {7, 8}}, 1000})
	return message
}

// The other clients are tested against the same file.
func TestTypedVectorsAreCurrent(t *testing.T) {
	s := NewSchema()
	numberEntities, numbers := NewEntity[Numbers](s), NewRequest[Numbers, Point](s)
	thingEntities, things := NewEntity[Things](s), NewCommand[Things](s)
	NewInput[Numbers](s)
	NewEvent[Things](s)
	w := &vectorWriter{random: rand.New(rand.NewPCG(1, 1)), schema: parsed(t, s)}
	w.vectors = []vector{{"check": "schema", "bytes": hex.EncodeToString(w.schema.Encoded), "hash": w.schema.Hash}}

	addValues(t, w, w.schema.Commands[0], &numbers.Command, numberEntities,
		Numbers{Level: 5, Fine: 1},
		Numbers{true, 127, 300, 1<<53 - 1, math.MaxInt64, math.MaxUint64, 4000, 1e6, 3.1, -3, math.MaxFloat32, 1e300, 2, [2]uint16{65535, 128}},
		Numbers{false, -128, 128, 1 - 1<<53, math.MinInt64, 1 << 63, -100, 123456.789012, -3.1, math.Pi, -0.1, 0.1, 1, [2]uint16{0, 255}},
		Numbers{true, -1, 255, -1 << 32, -129, 1<<53 + 1, -0.05, 2.5, 100, -0.01, 1e-40, 0.5, 0, [2]uint16{1, 0}},
		Numbers{true, 1, 6, 1<<32 + 5, 1 << 31, 200, 0.25, 1.000001, -1e7, 1, 3, -2, 0, [2]uint16{}})
	addValues(t, w, w.schema.Commands[1], things, thingEntities,
		Things{},
		Things{"玩家é", []Point{{1, -1}, {}, {-32768, 32767}}, Point{0, 9}, []string{"", strings.Repeat("long ", 30)}, 7, true},
		Things{"\ufeff🂡", []Point{{11, -8}, {5, 5}, {}}, Point{3, 3}, []string{"<b>\x00"}, 0, false},
		Things{Name: "a", Path: []Point{{2, 2}}})
	w.readTagged(w.schema.Commands[1], fromAnotherVersion())
	addOutOfRange(t, w, w.schema.Commands[0], &numbers.Command, `{}`, `{"level": 4}`, `{"level": 301}`, `{"x": 4000.06}`, `{"x": -100.06}`,
		`{"fine": 0}`, `{"wide": 10000000000000000, "small": 1e300}`, `{"unsigned": -1, "signed": -1e300}`, `{"small": -7.9, "single": 1e39, "on": 2}`,
		`{"mood": "bored", "x": "3", "small": true, "pair": [1, 70000, 3], "unknown": 1}`)
	addOutOfRange(t, w, w.schema.Commands[1], things, `{"name": "seven 玩家"}`, `{"path": [{}, {}, {}, {}]}`)
	for range 400 {
		at, to := w.random.IntN(len(w.schema.Encoded)), byte(w.random.IntN(16)<<w.random.IntN(4))
		damaged := bytes.Clone(w.schema.Encoded)
		damaged[at] = to
		// Protobuf libraries differ on what breaks the framing, so only what stays well-formed is a case.
		if _, err := schema.Parse(damaged); wellFormed(damaged) {
			w.vectors = append(w.vectors, vector{"check": "changeSchema", "at": at, "to": to, "valid": err == nil})
		}
	}

	var want []byte
	for _, v := range w.vectors {
		line, err := json.Marshal(v)
		if err != nil {
			t.Fatal(err)
		}
		want = append(append(want, ",\n"...), line...)
	}
	want = append(append([]byte("["), want[1:]...), "\n]\n"...)
	const path = "../../testdata/vectors/typed.json"
	if *update {
		if err := os.WriteFile(path, want, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("%s is stale (%v). Released clients read these encodings: if they are the same, run this test with -update", path, err)
	}
}

func wellFormed(encoded []byte) bool {
	var described wirev1.Schema
	return described.UnmarshalVT(encoded) == nil && proto.Unmarshal(encoded, &described) == nil
}

func TestAnIntegerOfAnotherVersionIsClampedAndNeverWrapped(t *testing.T) {
	type Wide struct {
		Signed   int64
		Unsigned uint64
	}
	s := NewSchema()
	NewEntity[Wide](s)
	f := parsed(t, s).Entities[0]
	for given, want := range map[schema.Value]string{
		int64(-1):              "map[signed:-1 unsigned:0]",
		uint64(math.MaxUint64): "map[signed:9223372036854775807 unsigned:18446744073709551615]",
		1e19:                   "map[signed:9223372036854775807 unsigned:10000000000000000000]",
		-1e300:                 "map[signed:-9223372036854775808 unsigned:0]",
	} {
		got, _ := f.DecodePacked(f.EncodePacked(nil, map[string]schema.Value{"signed": given, "unsigned": given}))
		same(t, fmt.Sprint(given), fmt.Sprint(got), want)
	}
}
