package token

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"slices"
	"time"

	"github.com/rally/rally/internal/auth/keyring"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

const (
	purposeSeal   = "token seal"
	purposeNonce  = "token nonce"
	purposeSecret = "token secret"

	idSize    = len(keyring.ID{})
	nonceSize = 12
)

// Entitlement is what a token entitles its holder to.
type Entitlement struct {
	MatchID string
	Seat    int
	// Grant is never reused within a match, so the token of a removed seat is void.
	Grant          uint64
	Spectator      bool
	SpectatorDelay time.Duration
	// Expires is kept to the second. The zero time means never.
	Expires time.Time
}

// Claims is Entitlement, for the packages that still use this name.
type Claims = Entitlement

// Expired reports whether the token may no longer start a session. It may still resume one, so
// opening a token does not check this.
func (e Entitlement) Expired(now time.Time) bool {
	return !e.Expires.IsZero() && !now.Before(e.Expires)
}

// Mint makes a token's text. The same signing key, entitlement, endpoints and hashes give the same token.
// Empty and repeated endpoints are left out.
func Mint(ring *keyring.Ring, entitlement Entitlement, endpoints []Endpoint, certificateHashes ...[]byte) string {
	message := wirev1.TokenClaims{
		MatchId:          entitlement.MatchID,
		Seat:             uint32(entitlement.Seat),
		Grant:            entitlement.Grant,
		Spectator:        entitlement.Spectator,
		SpectatorDelayMs: uint32(entitlement.SpectatorDelay.Milliseconds()),
	}
	if !entitlement.Expires.IsZero() {
		message.Expires = entitlement.Expires.Unix()
	}
	plain, _ := message.MarshalVT() // Encoding these fields cannot fail.

	keys, ok := findKeys(ring, ring.Signing(purposeSeal).ID)
	for !ok { // The ring changed between the two calls.
		keys, ok = findKeys(ring, ring.Signing(purposeSeal).ID)
	}
	// A nonce that is a keyed hash of the entitlement repeats only when that does.
	id, nonce := keys.seal.ID[:], sum(keys.nonce, plain)[:nonceSize]
	minted := Token{Sealed: newAEAD(keys.seal).Seal(slices.Concat(id, nonce), nonce, plain, id), CertificateHashes: certificateHashes}
	minted.Secret = Secret(sum(keys.secret, minted.Sealed))
	for _, endpoint := range endpoints {
		if endpoint != (Endpoint{}) && !slices.Contains(minted.Endpoints, endpoint) && len(minted.Endpoints) < MaxEndpoints {
			minted.Endpoints = append(minted.Endpoints, endpoint)
		}
	}
	return minted.Text()
}

// Unseal opens a token's sealed part, and gives the secret that its holder must prove to know.
func Unseal(ring *keyring.Ring, sealed []byte) (Entitlement, Secret, error) {
	if len(sealed) < idSize+nonceSize || len(sealed) > MaxSealed {
		return Entitlement{}, Secret{}, ErrForeign
	}
	id, nonce, box := sealed[:idSize], sealed[idSize:idSize+nonceSize], sealed[idSize+nonceSize:]
	keys, ok := findKeys(ring, keyring.ID(id))
	if !ok {
		return Entitlement{}, Secret{}, ErrForeign
	}
	plain, err := newAEAD(keys.seal).Open(nil, nonce, box, id)
	var message wirev1.TokenClaims
	if err != nil || message.UnmarshalVT(plain) != nil {
		return Entitlement{}, Secret{}, ErrForeign
	}
	entitlement := Entitlement{
		MatchID:        message.MatchId,
		Seat:           int(int32(message.Seat)),
		Grant:          message.Grant,
		Spectator:      message.Spectator,
		SpectatorDelay: time.Duration(message.SpectatorDelayMs) * time.Millisecond,
	}
	if message.Expires != 0 {
		entitlement.Expires = time.Unix(message.Expires, 0)
	}
	return entitlement, Secret(sum(keys.secret, sealed)), nil
}

// Verify checks a whole token, its secret included.
func Verify(ring *keyring.Ring, t Token) (Entitlement, error) {
	entitlement, secret, err := Unseal(ring, t.Sealed)
	if err != nil || !hmac.Equal(secret[:], t.Secret[:]) {
		return Entitlement{}, ErrForeign
	}
	return entitlement, nil
}

type keySet struct{ seal, nonce, secret keyring.Key }

func findKeys(ring *keyring.Ring, id keyring.ID) (keySet, bool) {
	seal, hasSeal := ring.Find(purposeSeal, id)
	nonce, hasNonce := ring.Find(purposeNonce, id)
	secret, hasSecret := ring.Find(purposeSecret, id)
	return keySet{seal, nonce, secret}, hasSeal && hasNonce && hasSecret
}

func sum(key keyring.Key, data []byte) []byte {
	mac := hmac.New(sha256.New, key.Secret[:])
	mac.Write(data)
	return mac.Sum(nil)
}

func newAEAD(key keyring.Key) cipher.AEAD {
	block, err := aes.NewCipher(key.Secret[:])
	if err != nil {
		panic(err) // The key's size is fixed.
	}
	aead, err := cipher.NewGCM(block)
	if err != nil {
		panic(err)
	}
	return aead
}
