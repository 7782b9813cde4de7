// Package handshake agrees on a UDP connection's keys, by Noise_NNpsk0_25519_AESGCM_SHA256 with the
// token's secret as the pre-shared key. Its types are state machines without clocks or sockets.
package handshake

import (
	"encoding/binary"
	"io"
	"slices"

	"github.com/flynn/noise"

	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/transport/datagram"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

const (
	// InitSize is the size that a client pads its first datagram to. No answer is longer, so a
	// forged source address gains nothing.
	InitSize = 640

	cookieSize = 16
	// noiseOverhead is an ephemeral key and a tag.
	noiseOverhead = 32 + 16
	sealedOffset  = datagram.HeaderSize + cookieSize + 2
	refusalSize   = datagram.HeaderSize + 1
)

// Init is a client's first datagram. Its slices point into the packet.
type Init struct {
	ID     datagram.ID
	Sealed []byte
	cookie []byte
	noise  []byte
}

// ParseInit reads a datagram whose header says that it is an Init.
func ParseInit(header datagram.Header, packet []byte) (Init, error) {
	if len(packet) < InitSize {
		return Init{}, datagram.ErrTruncated
	}
	length := int(binary.BigEndian.Uint16(packet[sealedOffset-2:]))
	if length > token.MaxSealed {
		return Init{}, datagram.ErrJunk
	}
	return Init{
		ID:     header.ID,
		cookie: packet[datagram.HeaderSize:][:cookieSize],
		Sealed: packet[sealedOffset:][:length],
		noise:  packet[sealedOffset+length:],
	}, nil
}

// Refusal is the answer to a client with whom the node shares no key. It cannot be authenticated,
// but repeats the id, which only those who saw the Init know.
func Refusal(id datagram.ID, status wirev1.OpenStatus) []byte {
	return append(datagram.Header{Type: datagram.Refusal, ID: id}.Append(nil), byte(status))
}

func noiseConfig(id datagram.ID, sealed []byte, secret token.Secret, random io.Reader) noise.Config {
	return noise.Config{
		CipherSuite:  noise.NewCipherSuite(new(ephemeral), noise.CipherAESGCM, noise.HashSHA256),
		Random:       random,
		Pattern:      noise.HandshakeNN,
		Prologue:     slices.Concat(datagram.Header{Type: datagram.Init, ID: id}.Append(nil), sealed),
		PresharedKey: secret[:],
	}
}
