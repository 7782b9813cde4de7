package relay

import (
	"bytes"
	"encoding/hex"
	"net/netip"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/rally/rally/internal/auth/keyring"
	"github.com/rally/rally/internal/transport/udpsock"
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

var (
	codec    = NewCodec(must(keyring.New(strings.Repeat("k", 32))))
	examples = map[string]Frame{
		"to_owner": {
			Direction: ToOwner, Datagram: []byte("up"),
			Client: udpsock.Peer{Remote: netip.MustParseAddrPort("192.0.2.1:5000"), Local: netip.MustParseAddr("192.0.2.9")},
		},
		"to_client": {
			Direction: ToClient, Datagram: []byte("down"), Stream: 77,
			Client: udpsock.Peer{Remote: netip.MustParseAddrPort("[2001:db8::1]:5000")},
		},
	}
)

func TestFixtures(t *testing.T) {
	for name, frame := range examples {
		if got := codec.Append(nil, frame); !bytes.Equal(got, fixture(name)) {
			t.Errorf("%s = %x", name, got)
		}
		if got, err := codec.Parse(fixture(name)); !reflect.DeepEqual(got, frame) {
			t.Errorf("%s reads as %+v, %v", name, got, err)
		}
	}
}

func TestDamagedFramesFail(t *testing.T) {
	packet := fixture("to_owner")
	for i := range len(packet) * 8 {
		altered := bytes.Clone(packet)
		altered[i/8] ^= 1 << (i % 8)
		for _, bad := range [][]byte{altered, packet[:i/8]} {
			if frame, err := codec.Parse(bad); err == nil {
				t.Errorf("%x reads as %+v", bad, frame)
			}
		}
	}
}

func TestResolver(t *testing.T) {
	var resolver Resolver
	if got, ok := resolver.Cached(time.Now(), "127.0.0.1:7"); !ok || got.String() != "127.0.0.1:7" {
		t.Errorf("an address needs no look-up, but got %v", got)
	}
	if got, ok := resolver.Resolve(t.Context(), "localhost:7"); !ok || !got.Addr().IsLoopback() || got.Port() != 7 {
		t.Errorf("localhost is %v", got)
	}
	if _, ok := resolver.Cached(time.Now().Add(time.Hour), "localhost:7"); !ok {
		t.Error("a stale address should serve while it is looked up again")
	}
	if got, ok := resolver.Resolve(t.Context(), "no port"); ok {
		t.Errorf("junk is %v", got)
	}
}

func FuzzParse(f *testing.F) {
	genuine := map[string]bool{}
	for name := range examples {
		f.Add(fixture(name))
		genuine[string(fixture(name))] = true
	}
	f.Fuzz(func(t *testing.T, packet []byte) {
		if _, err := codec.Parse(packet); (err == nil) != genuine[string(packet)] {
			t.Errorf("parsed with %v", err)
		}
	})
}

func TestAFrameIsAtMost1264Bytes(t *testing.T) {
	codec := NewCodec(must(keyring.New(strings.Repeat("k", 32))))
	for size, fits := range map[int]bool{1200: true, 1201: false} {
		frame := codec.Append(nil, Frame{Direction: ToOwner, Datagram: make([]byte, size)})
		if _, err := codec.Parse(frame); (err == nil) != fits || len(frame) != size+64 {
			t.Errorf("%d bytes: %v", len(frame), err)
		}
	}
}
