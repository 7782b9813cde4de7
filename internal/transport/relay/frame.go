// Package relay wraps the datagrams that pass between the node that a client reached and the node
// that owns its match.
//
// A frame is authenticated with the cluster key. It is not encrypted again: what it carries is
// sealed already, by the client or, for a WebSocket, by the relaying node in the client's stead.
package relay

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash"
	"net/netip"
	"sync"

	"github.com/rally/rally/internal/auth/keyring"
	"github.com/rally/rally/internal/transport"
	"github.com/rally/rally/internal/transport/udpsock"
)

const (
	magic   = 0xD3
	version = 1
	purpose = "relay"

	headerSize = 48
	tagSize    = 16
	// MaxFrame bounds a frame.
	MaxFrame = headerSize + transport.MaxDatagram + tagSize
)

// Why a frame is rejected.
var (
	ErrMalformed = errors.New("not a relay frame")
	ErrUnknown   = errors.New("relay frame of an unknown version or direction")
	ErrForged    = errors.New("relay frame fails authentication")
)

// Direction says who a frame is for.
type Direction uint8

const (
	ToOwner Direction = iota + 1
	ToClient
)

// Frame is one relayed datagram. The owner repeats Client and Stream in its answers, so the relaying
// node keeps nothing for a UDP client.
type Frame struct {
	Direction Direction
	Client    udpsock.Peer
	// Stream names a WebSocket or WebTransport session on the relaying node. It is zero for a UDP client.
	Stream   uint64
	Datagram []byte
}

// Codec signs and checks frames. It is safe for concurrent use.
type Codec struct {
	ring    *keyring.Ring
	signers sync.Pool
}

type signer struct {
	key keyring.Key
	mac hash.Hash
	sum [sha256.Size]byte
}

func NewCodec(ring *keyring.Ring) *Codec {
	return &Codec{ring: ring, signers: sync.Pool{New: func() any { return new(signer) }}}
}

// Append adds a frame's bytes to dst.
func (c *Codec) Append(dst []byte, frame Frame) []byte {
	start, key := len(dst), c.ring.Signing(purpose)
	remote, local := frame.Client.Remote.Addr().As16(), frame.Client.Local.As16()
	dst = append(append(dst, magic, version<<4|byte(frame.Direction)), key.ID[:]...)
	dst = binary.BigEndian.AppendUint16(append(dst, remote[:]...), frame.Client.Remote.Port())
	dst = binary.BigEndian.AppendUint64(append(dst, local[:]...), frame.Stream)
	dst = append(dst, frame.Datagram...)
	tag := c.tag(key, dst[start:])
	return append(dst, tag[:]...)
}

// Parse checks a frame. Its Datagram points into the packet.
func (c *Codec) Parse(packet []byte) (Frame, error) {
	if len(packet) < headerSize+tagSize || len(packet) > MaxFrame || packet[0] != magic {
		return Frame{}, ErrMalformed
	}
	direction := Direction(packet[1] & 0xf)
	if packet[1]>>4 != version || (direction != ToOwner && direction != ToClient) {
		return Frame{}, ErrUnknown
	}
	key, known := c.ring.Find(purpose, keyring.ID(packet[2:]))
	if !known {
		return Frame{}, ErrForged
	}
	signed := packet[:len(packet)-tagSize]
	if tag := c.tag(key, signed); !hmac.Equal(tag[:], packet[len(signed):]) {
		return Frame{}, ErrForged
	}
	frame := Frame{Direction: direction, Stream: binary.BigEndian.Uint64(packet[40:]), Datagram: signed[headerSize:]}
	frame.Client.Remote = netip.AddrPortFrom(netip.AddrFrom16([16]byte(packet[6:])).Unmap(), binary.BigEndian.Uint16(packet[22:]))
	if local := [16]byte(packet[24:]); local != [16]byte{} {
		frame.Client.Local = netip.AddrFrom16(local).Unmap()
	}
	return frame, nil
}

func (c *Codec) tag(key keyring.Key, signed []byte) [tagSize]byte {
	s := c.signers.Get().(*signer)
	defer c.signers.Put(s)
	if s.mac == nil || s.key != key {
		s.key = key
		s.mac = hmac.New(sha256.New, s.key.Secret[:])
	}
	s.mac.Reset()
	s.mac.Write(signed)
	return [tagSize]byte(s.mac.Sum(s.sum[:0]))
}
