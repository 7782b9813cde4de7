package gateway

import (
	"bytes"
	"encoding/hex"
	"os"
	"strings"
	"testing"

	"github.com/rally/rally/internal/auth/keyring"
	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/transport"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// fixture reads bytes that were made by the first release. They must never change.
func fixture(name string) []byte {
	return must(hex.DecodeString(strings.Join(strings.Fields(string(must(os.ReadFile("testdata/"+name+".hex")))), "")))
}

func TestOpeningFixtures(t *testing.T) {
	n := startNode(t, "a")
	for name, route := range map[string]transport.Route{
		"accepted":    {Place: transport.Here},
		"redirect":    {Place: transport.Elsewhere, Public: token.Endpoint{UDP: "b:1", WS: "ws://b"}},
		"match_over":  {Place: transport.Ended},
		"unavailable": {},
	} {
		n.routes.Store("here", route)
		if got := must(exchange(t, must(bareSocket(t, n, "")), fixture("open"))); !bytes.Equal(got, fixture(name)) {
			t.Errorf("%s = %x", name, got)
		}
	}
}

func FuzzOpening(f *testing.F) {
	ring, genuine := must(keyring.New(clusterKey)), fixture("open")
	for length := range len(genuine) + 1 {
		f.Add(genuine[:length])
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		opened, err := readOpening(ring, frame)
		if err == nil && opened.entitlement != (token.Entitlement{MatchID: "here", Grant: 1}) {
			t.Errorf("entitlement that nobody minted: %+v", opened.entitlement)
		}
		if truncated := len(frame) < len(genuine) && bytes.HasPrefix(genuine, frame); truncated && err == nil {
			t.Error("a truncated frame opened")
		}
		if err == nil && opened.refusal != wirev1.OpenStatus_OPEN_STATUS_UNSPECIFIED {
			t.Errorf("opened and refused with %v", opened.refusal)
		}
	})
}
