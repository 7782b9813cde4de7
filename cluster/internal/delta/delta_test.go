package delta

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

const megabyte = 1 << 20

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

// units is a save as JSON would have it. Every so many units have moved, to a number of another width.
func units(from, to, movedEvery int) (text []byte) {
	for id := from; id < to; id++ {
		x := id * 7919 % 10007
		if id%movedEvery == 1 {
			x = id % 90
		}
		text = fmt.Appendf(text, `{"id":%d,"kind":"footman","x":%d,"y":%d,"health":100,"orders":[]},`, id, x, id*31%977)
	}
	return text
}

// tiles is a map that is mostly empty.
func tiles() []byte {
	data, random := make([]byte, megabyte), rand.New(rand.NewPCG(1, 1))
	for range 5000 {
		data[random.IntN(len(data))] = byte(random.IntN(4))
	}
	return data
}

func touched(base []byte, every int) []byte {
	target := slices.Clone(base)
	for i := every / 2; i < len(target); i += every {
		target[i]++
	}
	return target
}

type change struct {
	name         string
	base, target []byte
	// atMost is 0 where there should be no delta.
	atMost int
}

func changes() []change {
	base, text, empty := noise(1, megabyte), units(0, 14000, 1), tiles()
	return []change{
		{"nothing", base, base, 16},
		{"100 bytes in place", base, touched(base, megabyte/100), 700},
		{"a byte put in front", base, slices.Concat([]byte{1}, base), 32},
		{"10 KB put in the middle", base, slices.Concat(base[:300001], noise(2, 10000), base[300001:]), 10050},
		{"a third is new", base, slices.Concat(noise(2, 350003), base[:700000]), 350050},
		{"a part cut out", base, slices.Concat(base[:300001], base[500000:]), 32},
		{"the halves swapped", base, slices.Concat(base[500001:], base[:500001]), 32},
		{"text with one unit in 100 moved", text, units(0, 14000, 100), 2500},
		{"text with one unit in 5 moved", text, units(0, 14000, 5), 40000},
		{"text with units gone and added", text, units(50, 14050, 1), 4000},
		{"an empty map shifted", empty, slices.Concat(noise(2, 777), touched(empty, 50000)), 2000},
		{"an empty map shifted thrice", empty, slices.Concat([]byte{9}, empty[:200000], noise(2, 70), empty[200000:600000], empty[601000:]), 2000},
		{"everything", base, noise(2, megabyte), 0},
		{"every record", base, touched(base, 16), 0},
		{"every longer record", base, touched(base, 48), 0},
		{"text with every unit different", text, units(20000, 34000, 1), 0},
	}
}

func TestDeltaFollowsWhatChanged(t *testing.T) {
	for _, c := range changes() {
		delta := Encode(c.base, c.target)
		if len(delta) > c.atMost || delta == nil && c.atMost > 0 {
			t.Errorf("%s: the delta has %d bytes, want up to %d", c.name, len(delta), c.atMost)
		} else if got, err := Apply(c.base, delta, len(c.target)); delta != nil && !bytes.Equal(got, c.target) {
			t.Errorf("%s: the target was not rebuilt: %v", c.name, err)
		}
	}
}

func TestAnyEditsAreRebuilt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		base := rapid.SampledFrom([][]byte{noise(1, 5000), units(0, 80, 1), make([]byte, 5000), touched(make([]byte, 20000), 333)}).Draw(t, "base")
		base = base[:rapid.IntRange(0, len(base)).Draw(t, "size")]
		target := slices.Clone(base)
		for range rapid.IntRange(0, 6).Draw(t, "edits") {
			from := rapid.IntRange(0, len(target)).Draw(t, "from")
			to := rapid.IntRange(from, min(from+300, len(target))).Draw(t, "to")
			target = slices.Replace(target, from, to, rapid.SliceOfN(rapid.Byte(), 0, 200).Draw(t, "with")...)
		}
		delta := Encode(base, target)
		if got, err := Apply(base, delta, len(target)); delta != nil && (err != nil || !bytes.Equal(got, target) || len(delta) > len(target)/2) {
			t.Fatalf("a delta of %d bytes for %d: %v", len(delta), len(target), err)
		}
	})
}

func TestDeltaIsRefusedOnAnotherBaseOrSize(t *testing.T) {
	base := noise(1, 5000)
	delta := Encode(base, touched(base, 1000))
	for name, try := range map[string]struct {
		base []byte
		size int
	}{
		"one byte of the base differs": {touched(base, 4000), 5000},
		"the base is shorter":          {base[:4999], 5000},
		"it makes more than it said":   {base, 4999},
		"it makes less than it said":   {base, 5001},
	} {
		if _, err := Apply(try.base, delta, try.size); err == nil {
			t.Errorf("%s: no error", name)
		}
	}
}

func FuzzApply(f *testing.F) {
	base := noise(1, 1000)
	f.Add(Encode(base, touched(base, 300)))
	f.Add(step{length: 1 << 63, distance: 1<<63 - 1}.appendTo(make([]byte, 4)))
	f.Add(step{literal: []byte{1}, length: 1, distance: -2}.appendTo(make([]byte, 4)))
	f.Fuzz(func(t *testing.T, delta []byte) {
		if target, err := Apply(base, delta, len(base)); err == nil && len(target) != len(base) {
			t.Errorf("%d bytes came of it", len(target))
		}
	})
}

func BenchmarkEncode(b *testing.B) {
	for _, c := range changes() {
		b.Run(c.name, func(b *testing.B) {
			var delta []byte
			for b.Loop() {
				delta = Encode(c.base, c.target)
			}
			b.ReportMetric(float64(len(delta)), "bytes")
		})
	}
}
