package datagram

import (
	"bytes"
	"encoding/hex"
	"errors"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/rally/rally/internal/transport"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// fixture reads bytes that were made by the first release. They must never change.
func fixture(name string) []byte {
	return must(hex.DecodeString(strings.Join(strings.Fields(string(must(os.ReadFile("testdata/"+name+".hex")))), "")))
}

const testID = ID(0x0102030405060708)

var (
	testKey  = [32]byte{1, 2, 3}
	examples = []struct {
		name    string
		kind    Type
		payload string
	}{{"envelope", Envelope, "hello"}, {"challenge", Challenge, "12345678"}, {"response", Response, "12345678"}, {"close", Close, ""}}
)

func TestFixtures(t *testing.T) {
	sealer, opener := NewSealer(testID, testKey), NewOpener(testKey)
	for _, example := range examples {
		packet := fixture(example.name)
		if got := sealer.Seal(nil, example.kind, []byte(example.payload)); !bytes.Equal(got, packet) || len(got) != len(example.payload)+transport.Overhead {
			t.Errorf("%s = %x", example.name, got)
		}
		header := must(ParseHeader(packet))
		if payload, _, err := opener.Open(packet); err != nil || string(payload) != example.payload || header != (Header{example.kind, testID}) {
			t.Errorf("%s reads as %+v %q, %v", example.name, header, payload, err)
		}
	}
}

func TestDamageLeavesTheOpenerAsItWas(t *testing.T) {
	opener, packet := NewOpener(testKey), fixture("envelope")
	for i := range len(packet) * 8 {
		altered := bytes.Clone(packet)
		altered[i/8] ^= 1 << (i % 8)
		for _, bad := range [][]byte{altered, bytes.Clone(packet[:i/8])} {
			if _, _, err := opener.Open(bad); err == nil || opener.window != (window{}) {
				t.Fatalf("%x: %v", bad, err)
			}
		}
	}
}

func TestNumbersPassTheirWidthOnTheWire(t *testing.T) {
	for _, boundary := range []uint64{1 << 16, 1 << 32, 3 << 32} {
		sealer, opener := NewSealer(testID, testKey), NewOpener(testKey)
		sealer.next, opener.window.next = boundary-2, boundary-2
		var packets [4][]byte
		for i := range packets {
			packets[i] = sealer.Seal(nil, Envelope, nil)
		}
		for _, i := range []int{0, 3, 1, 2} {
			if _, newest, err := opener.Open(bytes.Clone(packets[i])); err != nil || newest != (i%3 == 0) {
				t.Errorf("packet %d around %d: newest %v, %v", i, boundary, newest, err)
			}
			if _, _, err := opener.Open(packets[i]); !errors.Is(err, ErrReplayed) {
				t.Errorf("packet %d around %d, again: %v", i, boundary, err)
			}
		}
	}
}

func TestWindowAgreesWithASet(t *testing.T) {
	var w window
	random, seen, next := rand.New(rand.NewPCG(1, 1)), map[uint64]bool{}, uint64(0)
	for range 100_000 {
		ahead := []int{2, 2, 2, 2, 2, 50, 2 * windowSize}[random.IntN(7)]
		number := uint64(max(0, int(next)+random.IntN(windowSize+9+ahead)-windowSize-9))
		want := !seen[number] && number+windowSize >= next
		if got := w.admit(number); got != want {
			t.Fatalf("admit(%d) below %d = %v", number, next, got)
		}
		if want {
			seen[number], next = true, max(next, number+1)
		}
	}
}

func TestSealAndOpenDoNotAllocate(t *testing.T) {
	sealer, opener, buffer, payload := NewSealer(testID, testKey), NewOpener(testKey), make([]byte, 0, 200), make([]byte, 100)
	if got := testing.AllocsPerRun(100, func() { _, _, _ = opener.Open(sealer.Seal(buffer, Envelope, payload)) }); got != 0 {
		t.Errorf("%v allocations", got)
	}
}

func FuzzOpen(f *testing.F) {
	genuine := map[string]bool{}
	for _, example := range examples {
		f.Add(fixture(example.name))
		genuine[string(fixture(example.name))] = true
	}
	f.Fuzz(func(t *testing.T, packet []byte) {
		if header, err := ParseHeader(packet); err == nil && !bytes.HasPrefix(packet, header.Append(nil)) {
			t.Errorf("%+v is not its header", header)
		}
		opener := NewOpener(testKey)
		if _, _, err := opener.Open(bytes.Clone(packet)); (err == nil) != genuine[string(packet)] {
			t.Errorf("opened with %v", err)
		}
	})
}

func TestADatagramIsAtMost1200Bytes(t *testing.T) {
	sealer := NewSealer(testID, testKey)
	for payload, want := range map[int]error{1170: nil, 1171: ErrOversized} {
		packet := sealer.Seal(nil, Envelope, make([]byte, payload))
		if _, err := ParseHeader(packet); !errors.Is(err, want) || len(packet) != payload+30 {
			t.Errorf("%d bytes: %v", len(packet), err)
		}
	}
}

func TestADatagramThatIs1024BehindTheNewestIsDropped(t *testing.T) {
	var w window
	if !w.admit(5000) || w.admit(5000-1024) || !w.admit(5000-1023) {
		t.Error("the window is of another size")
	}
}
