package token

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rally/rally/internal/auth/keyring"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var (
	key         = strings.Repeat("k", 32)
	ring        = must(keyring.New(key))
	entitlement = Entitlement{MatchID: "m/1 é", Seat: 3, Grant: 7, Spectator: true, SpectatorDelay: 2 * time.Second, Expires: time.Unix(1_800_000_000, 0)}
	endpoints   = []Endpoint{{UDP: "a.example:7402", WS: "wss://a.example"}, {WS: "wss://b.example"}}
)

// The fixture was minted by the first release. It must stay valid.
func TestFixture(t *testing.T) {
	text := string(must(os.ReadFile("testdata/token.txt")))
	parsed := must(Parse(text))
	if got, err := Verify(ring, parsed); got != entitlement || !slices.Equal(parsed.Endpoints, endpoints) {
		t.Errorf("got %+v at %v, %v", got, parsed.Endpoints, err)
	}
	if Mint(ring, entitlement, slices.Concat(endpoints, endpoints, []Endpoint{{}})) != strings.TrimSpace(text) {
		t.Error("the same entitlement gave another token")
	}
}

func TestAnotherEntitlementGivesAnotherSecret(t *testing.T) {
	first, second := must(Parse(Mint(ring, Entitlement{Grant: 1}, nil))), must(Parse(Mint(ring, Entitlement{Grant: 2}, nil)))
	if first.Secret == second.Secret || bytes.Equal(first.Sealed[:16], second.Sealed[:16]) {
		t.Error("two tokens share a secret or a nonce")
	}
	first.Secret = second.Secret
	if _, err := Verify(ring, first); !errors.Is(err, ErrForeign) {
		t.Errorf("with another token's secret: %v", err)
	}
}

func TestAlteredAndTruncatedTokensFail(t *testing.T) {
	text := Mint(ring, entitlement, endpoints)
	for i := range text {
		if parsed, err := Parse(text[:i]); err == nil {
			t.Errorf("%d characters parsed as %x", i, parsed.Sealed)
		}
	}
	sealed := must(Parse(text)).Sealed
	for i := range sealed {
		altered := bytes.Clone(sealed)
		altered[i] ^= 1
		for _, bad := range [][]byte{altered, sealed[:i]} {
			if _, _, err := Unseal(ring, bad); !errors.Is(err, ErrForeign) {
				t.Errorf("byte %d: %v", i, err)
			}
		}
	}
}

func TestTokenLastsAsLongAsItsKey(t *testing.T) {
	parsed, newer := must(Parse(Mint(ring, entitlement, nil))), strings.Repeat("n", 32)
	if _, err := Verify(must(keyring.New(newer, key)), parsed); err != nil {
		t.Error(err)
	}
	if _, err := Verify(must(keyring.New(newer)), parsed); !errors.Is(err, ErrForeign) {
		t.Errorf("without its key: %v", err)
	}
}

func TestExpiry(t *testing.T) {
	if entitlement.Expired(entitlement.Expires.Add(-time.Second)) || !entitlement.Expired(entitlement.Expires) || (Entitlement{}).Expired(time.Now()) {
		t.Error("a token expires at its time, and never without one")
	}
}

func TestTokensDoNotPrint(t *testing.T) {
	parsed := must(Parse(Mint(ring, entitlement, nil)))
	var out strings.Builder
	slog.New(slog.NewJSONHandler(&out, nil)).Info(fmt.Sprintf("%+v", parsed), "token", parsed)
	if strings.Count(out.String(), "[seat token]") != 2 {
		t.Error(out.String())
	}
}

func FuzzParse(f *testing.F) {
	f.Add(Mint(ring, entitlement, endpoints))
	f.Add("rally1.")
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := Parse(text)
		if err != nil {
			return
		}
		if again, err := Parse(parsed.Text()); err != nil || !reflect.DeepEqual(again, parsed) {
			t.Errorf("does not survive a round trip: %v", err)
		}
		if got, err := Verify(ring, parsed); err == nil && got != entitlement {
			t.Errorf("entitlement that nobody minted: %+v", got)
		}
	})
}
