// Package token mints, parses and verifies seat tokens. Clients parse them without a key.
package token

import (
	"encoding/base64"
	"errors"
	"log/slog"
	"strings"

	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

const (
	prefix = "rally1."
	// MaxLength bounds the text of a token.
	MaxLength = 8 << 10
	// MaxEndpoints bounds the endpoints of a token. Mint drops the rest.
	MaxEndpoints = 8
	// MaxSealed bounds the sealed part, which has to fit in a handshake datagram.
	MaxSealed = 512
)

var (
	// ErrMalformed means that a string is not a token at all.
	ErrMalformed = errors.New("not a seat token")
	// ErrForeign means that no key of this cluster made the token, or that it was altered.
	ErrForeign = errors.New("seat token is not from this cluster")
)

// Secret is the key that a token's holder shares with the cluster.
type Secret [32]byte

// Token is a parsed seat token.
type Token struct {
	Endpoints []Endpoint
	Secret    Secret
	Sealed    []byte
	// CertificateHashes are those that a pinned address may present.
	CertificateHashes [][]byte
}

// Parse reads a token's text. It ignores white space around it.
func Parse(text string) (Token, error) {
	body, ok := strings.CutPrefix(strings.TrimSpace(text), prefix)
	if !ok || len(body) > MaxLength {
		return Token{}, ErrMalformed
	}
	raw, err := base64.RawURLEncoding.DecodeString(body)
	if err != nil {
		return Token{}, ErrMalformed
	}
	var message wirev1.Token
	if message.UnmarshalVT(raw) != nil || len(message.Secret) != len(Secret{}) ||
		len(message.Sealed) == 0 || len(message.Sealed) > MaxSealed || len(message.Endpoints) > MaxEndpoints {
		return Token{}, ErrMalformed
	}
	parsed := Token{Secret: Secret(message.Secret), Sealed: message.Sealed, CertificateHashes: message.CertificateHashes}
	for _, endpoint := range message.Endpoints {
		parsed.Endpoints = append(parsed.Endpoints, EndpointOf(endpoint))
	}
	return parsed, nil
}

// Text is the form in which a token is handed to its holder.
func (t Token) Text() string {
	message := wirev1.Token{Secret: t.Secret[:], Sealed: t.Sealed, CertificateHashes: t.CertificateHashes}
	for _, endpoint := range t.Endpoints {
		message.Endpoints = append(message.Endpoints, endpoint.Message())
	}
	raw, _ := message.MarshalVT() // Encoding these fields cannot fail.
	return prefix + base64.RawURLEncoding.EncodeToString(raw)
}

// String keeps the secret out of formatted text.
func (Token) String() string { return "[seat token]" }

// LogValue keeps the secret out of logs.
func (t Token) LogValue() slog.Value { return slog.StringValue(t.String()) }
