package token

import (
	"errors"
	"strings"
	"testing"
)

func manyEndpoints(count int) (many []Endpoint) {
	for i := range count {
		many = append(many, Endpoint{UDP: strings.Repeat("a", i+1)})
	}
	return many
}

func TestParseKeepsToTheLimits(t *testing.T) {
	for over, want := range []error{nil, ErrMalformed} {
		for name, token := range map[string]Token{
			"8 endpoints":      {Sealed: []byte{1}, Endpoints: manyEndpoints(8 + over)},
			"512 sealed bytes": {Sealed: make([]byte, 512+over)},
			// 6,144 bytes are 8,192 in base64, and all but the address takes 43.
			"8,192 characters": {Sealed: []byte{1}, Endpoints: []Endpoint{{WS: strings.Repeat("a", 6144-43+over)}}},
		} {
			if _, err := Parse(token.Text()); !errors.Is(err, want) {
				t.Errorf("%d over %s: %v", over, name, err)
			}
		}
	}
}

func TestMintKeepsTheFirst8Endpoints(t *testing.T) {
	if got := must(Parse(Mint(ring, entitlement, manyEndpoints(20)))).Endpoints; len(got) != 8 || got[0].UDP != "a" {
		t.Errorf("%v", got)
	}
}
