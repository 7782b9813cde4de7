package handshake

import (
	"crypto/ecdh"
	"io"

	"github.com/flynn/noise"
)

// ephemeral is X25519 for one end of one handshake, which has a single key. It gives the same bytes
// as noise.DH25519, which derives the public key again in every call and so costs twice as much.
// That counts when a dead node's players all return at once.
type ephemeral struct {
	key *ecdh.PrivateKey
}

// GenerateKeypair draws the key the first time, and after that gives the same one.
func (e *ephemeral) GenerateKeypair(random io.Reader) (noise.DHKey, error) {
	if e.key == nil {
		secret := make([]byte, e.DHLen())
		_, err := io.ReadFull(random, secret)
		if err == nil {
			e.key, err = ecdh.X25519().NewPrivateKey(secret)
		}
		if err != nil {
			return noise.DHKey{}, err
		}
	}
	return noise.DHKey{Private: e.key.Bytes(), Public: e.key.PublicKey().Bytes()}, nil
}

func (e *ephemeral) DH(_, public []byte) ([]byte, error) {
	theirs, err := ecdh.X25519().NewPublicKey(public)
	if err != nil {
		return nil, err
	}
	return e.key.ECDH(theirs)
}

func (*ephemeral) DHLen() int     { return 32 }
func (*ephemeral) DHName() string { return "25519" }
