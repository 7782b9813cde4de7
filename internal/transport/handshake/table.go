package handshake

import (
	"crypto/sha256"
	"encoding/binary"
	"time"

	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/transport/datagram"
)

const (
	// acceptedLifetime is how long a client has to use an accepted handshake.
	acceptedLifetime = 5 * time.Second
	// A refusal is kept just long enough to answer the repeats that crossed it.
	refusedLifetime = time.Second
	sweepInterval   = 250 * time.Millisecond

	// maxPerToken keeps one player from filling the table. Many may share a spectator's token.
	maxPerToken          = 64
	maxPerSpectatorToken = 1024
	// maxPerInit keeps replays of a captured Init, from other addresses, from using up its token's share.
	maxPerInit = 4
)

// Digest identifies an Init, whatever its cookie.
type Digest [sha256.Size]byte

// Digest identifies the Init.
func (i Init) Digest() Digest {
	h := sha256.New()
	h.Write(binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint64(nil, uint64(i.ID)), uint16(len(i.Sealed))))
	h.Write(i.Sealed)
	h.Write(i.noise)
	return Digest(h.Sum(nil))
}

// Pending is a recent handshake over a path of type P.
//
// The same Init over another path is another handshake, with other keys. So whoever can use the
// keys has received on Path, which proves the address.
type Pending[P comparable] struct {
	Path        P
	Entitlement token.Entitlement
	// Reply is nil until the handshake is answered.
	Reply []byte
	Keys  datagram.Keys
	// Standby marks the handshake of a standby link.
	Standby bool

	id      datagram.ID
	digest  Digest
	expires time.Time
}

type pendingKey[P comparable] struct {
	digest Digest
	path   P
}

// Table holds recent handshakes, so that a repeat gets the same reply, and the first sealed datagram
// finds its keys. When it is full, new handshakes are dropped. It is not safe for concurrent use.
type Table[P comparable] struct {
	limit    int
	entries  map[pendingKey[P]]*Pending[P]
	unused   map[datagram.ID]*Pending[P]
	perToken map[token.Entitlement]int
	perInit  map[Digest]int
	swept    time.Time
}

func NewTable[P comparable](limit int) *Table[P] {
	return &Table[P]{
		limit:    limit,
		entries:  map[pendingKey[P]]*Pending[P]{},
		unused:   map[datagram.ID]*Pending[P]{},
		perToken: map[token.Entitlement]int{},
		perInit:  map[Digest]int{},
	}
}

// Find returns the handshake that an Init repeats, or nil.
func (t *Table[P]) Find(now time.Time, digest Digest, path P) *Pending[P] {
	t.sweep(now)
	return t.entries[pendingKey[P]{digest, path}]
}

// Add starts a handshake that Find does not know. It returns nil if a limit is reached. The caller
// owes one call of Accept, Refuse or Remove.
func (t *Table[P]) Add(digest Digest, path P, entitlement token.Entitlement) *Pending[P] {
	share := maxPerToken
	if entitlement.Spectator {
		share = maxPerSpectatorToken
	}
	if len(t.entries) >= t.limit || t.perToken[entitlement] >= share || t.perInit[digest] >= maxPerInit {
		return nil
	}
	pending := &Pending[P]{Path: path, Entitlement: entitlement, digest: digest}
	t.entries[pendingKey[P]{digest, path}] = pending
	t.perToken[entitlement]++
	t.perInit[digest]++
	return pending
}

// Accept records a reply that issued a connection id.
func (t *Table[P]) Accept(now time.Time, pending *Pending[P], reply []byte, id datagram.ID, keys datagram.Keys) {
	pending.Reply, pending.id, pending.Keys, pending.expires = reply, id, keys, now.Add(acceptedLifetime)
	t.unused[id] = pending
}

// Refuse records any other reply.
func (t *Table[P]) Refuse(now time.Time, pending *Pending[P], reply []byte) {
	pending.Reply, pending.expires = reply, now.Add(refusedLifetime)
}

// Remove forgets a handshake.
func (t *Table[P]) Remove(pending *Pending[P]) {
	delete(t.entries, pendingKey[P]{pending.digest, pending.Path})
	t.Use(pending)
	decrement(t.perToken, pending.Entitlement)
	decrement(t.perInit, pending.digest)
}

// Unused returns the accepted handshake whose connection has not begun, or nil.
func (t *Table[P]) Unused(now time.Time, id datagram.ID) *Pending[P] {
	t.sweep(now)
	return t.unused[id]
}

// Use marks that a connection has begun. It cannot begin again, even once it has closed.
func (t *Table[P]) Use(pending *Pending[P]) {
	if t.unused[pending.id] == pending {
		delete(t.unused, pending.id)
	}
	pending.Keys = datagram.Keys{}
}

func (t *Table[P]) sweep(now time.Time) {
	if now.Sub(t.swept) < sweepInterval {
		return
	}
	t.swept = now
	for _, pending := range t.entries {
		if pending.Reply != nil && now.After(pending.expires) {
			t.Remove(pending)
		}
	}
}

func decrement[K comparable](counts map[K]int, key K) {
	counts[key]--
	if counts[key] == 0 {
		delete(counts, key)
	}
}
