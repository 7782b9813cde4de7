package handshake

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/flynn/noise"

	"github.com/rally/rally/internal/auth/keyring"
	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/transport/datagram"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// ErrLongReply means that a reply would be longer than the Init that it answers.
var ErrLongReply = errors.New("handshake reply is too long")

// Request is an Init that the holder of a genuine token made, though it may be a replay.
type Request struct {
	Entitlement token.Entitlement
	// StandbyID is 0 unless the client asks for a standby link.
	StandbyID uint64
	id        datagram.ID
	state     *noise.HandshakeState
}

// Verify checks an Init with symmetric cryptography alone. It fails with token.ErrForeign or
// datagram.ErrForged. The Request keeps no reference to the packet.
func Verify(ring *keyring.Ring, init Init, random io.Reader) (*Request, error) {
	entitlement, secret, err := token.Unseal(ring, init.Sealed)
	if err != nil {
		return nil, err
	}
	state, err := noise.NewHandshakeState(noiseConfig(init.ID, init.Sealed, secret, random))
	var payload []byte
	if err == nil {
		payload, _, _, err = state.ReadMessage(nil, init.noise)
	}
	if err != nil {
		return nil, datagram.ErrForged
	}
	// An Init's least size leaves the payload over 50 bytes.
	return &Request{Entitlement: entitlement, StandbyID: binary.BigEndian.Uint64(payload), id: init.ID, state: state}, nil
}

// Answer does the costly part, once: it makes the Reply datagram and the server's keys.
func (r *Request) Answer(reply *wirev1.OpenReply) ([]byte, datagram.Keys, error) {
	payload, err := reply.MarshalVT()
	if err != nil {
		return nil, datagram.Keys{}, err
	}
	if datagram.HeaderSize+noiseOverhead+len(payload) > InitSize {
		return nil, datagram.Keys{}, ErrLongReply
	}
	packet, up, down, err := r.state.WriteMessage(datagram.Header{Type: datagram.Reply, ID: r.id}.Append(nil), payload)
	if err != nil {
		return nil, datagram.Keys{}, datagram.ErrForged // The client's key is of low order.
	}
	return packet, datagram.Keys{Send: down.UnsafeKey(), Receive: up.UnsafeKey()}, nil
}
