// Package keyring holds the cluster keys, and derives from them one key for each purpose.
//
// The first key signs and all of them verify. To rotate, add the new key last on every node, then
// move it first, then drop the old one.
package keyring

import (
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

const (
	// MinLength is the least number of characters in a cluster key.
	MinLength = 32
	// MaxKeys bounds the keys of a ring.
	MaxKeys = 8
)

// ID tells which cluster key something was signed with. It is not secret.
type ID [4]byte

// Key is a cluster key, derived for one purpose.
type Key struct {
	ID     ID
	Secret [32]byte
}

// String keeps the secret out of formatted text.
func (k Key) String() string { return fmt.Sprintf("key %x", k.ID) }

// LogValue keeps the secret out of logs.
func (k Key) LogValue() slog.Value { return slog.StringValue(k.String()) }

// Ring is a set of cluster keys that may be replaced while in use.
type Ring struct {
	current atomic.Pointer[generation]
}

type generation struct {
	secrets []string
	mu      sync.RWMutex
	derived map[string][]Key
}

// New makes a ring whose first key signs.
func New(secrets ...string) (*Ring, error) {
	ring := &Ring{}
	if err := ring.Set(secrets...); err != nil {
		return nil, err
	}
	return ring, nil
}

// Lines splits the text of a key file or variable into keys, one a line.
func Lines(text string) []string {
	var secrets []string
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		if secret := strings.TrimSpace(line); secret != "" {
			secrets = append(secrets, secret)
		}
	}
	return secrets
}

// Set replaces the keys. On an error the old ones stay.
func (r *Ring) Set(secrets ...string) error {
	if len(secrets) == 0 {
		return errors.New("no cluster key given")
	}
	if len(secrets) > MaxKeys {
		return fmt.Errorf("%d cluster keys given, and the limit is %d", len(secrets), MaxKeys)
	}
	for i, secret := range secrets {
		if len(secret) < MinLength {
			return fmt.Errorf("cluster key %d has %d characters, and needs at least %d", i+1, len(secret), MinLength)
		}
	}
	if old := r.current.Load(); old == nil || !slices.Equal(old.secrets, secrets) {
		r.current.Store(&generation{secrets: slices.Clone(secrets), derived: map[string][]Key{}})
	}
	return nil
}

// Keys returns every key for a purpose, the signing key first. The caller must not change them.
// The same slice comes back until the keys change, so its address can key a cache.
func (r *Ring) Keys(purpose string) []Key {
	g := r.current.Load()
	g.mu.RLock()
	keys := g.derived[purpose]
	g.mu.RUnlock()
	if keys != nil {
		return keys
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.derived[purpose] == nil {
		for _, secret := range g.secrets {
			id := derive(secret, "id")
			keys = append(keys, Key{ID: ID(id[:]), Secret: derive(secret, "purpose "+purpose)})
		}
		g.derived[purpose] = keys
	}
	return g.derived[purpose]
}

// Signing returns the key that signs for a purpose.
func (r *Ring) Signing(purpose string) Key { return r.Keys(purpose)[0] }

// Find returns the key that verifies what was signed under an id.
func (r *Ring) Find(purpose string, id ID) (Key, bool) {
	for _, key := range r.Keys(purpose) {
		if key.ID == id {
			return key, true
		}
	}
	return Key{}, false
}

func derive(secret, info string) [32]byte {
	key, err := hkdf.Key(sha256.New, []byte(secret), []byte("rally keyring v1"), info, 32)
	if err != nil {
		panic(err) // Only an impossible length fails.
	}
	return [32]byte(key)
}
