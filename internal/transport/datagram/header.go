// Package datagram is the layout and protection of the UDP packets between a client and a node.
package datagram

import (
	"encoding/binary"
	"errors"

	"github.com/rally/rally/internal/transport"
)

const (
	magic = 0xD2
	// HeaderSize covers what every datagram opens with: magic, version and type, and id.
	HeaderSize = 10
)

// Type says what follows the header.
type Type uint8

// The types of datagram. The header, Init and Refusal keep their meaning in every version, so that
// any client can be told that its version is wrong.
const (
	Init Type = iota + 1
	Reply
	Cookie
	Refusal
	Envelope
	Challenge
	Response
	Close
)

// Sealed reports whether datagrams of this type are protected by a connection's keys.
func (t Type) Sealed() bool { return t >= Envelope && t <= Close }

// ID is a connection id, whose upper half names the owner. In a handshake it is a random number
// of the client's, which answers repeat.
type ID uint64

// NewID makes a connection id.
func NewID(owner transport.NodeTag, random uint32) ID { return ID(owner)<<32 | ID(random) }

// Owner is the node that issued a connection id.
func (id ID) Owner() transport.NodeTag { return transport.NodeTag(id >> 32) }

// Header is the part of a datagram that needs no key.
type Header struct {
	Type Type
	ID   ID
}

// Why a datagram is rejected.
var (
	ErrOversized = errors.New("datagram is too long")
	ErrTruncated = errors.New("datagram is too short")
	ErrJunk      = errors.New("not a Rally datagram")
	ErrVersion   = errors.New("datagram is of another version")
	ErrForged    = errors.New("datagram fails authentication")
	ErrReplayed  = errors.New("datagram is a repeat, or too old")
)

// ParseHeader reads a header. With ErrVersion the header is still valid.
func ParseHeader(packet []byte) (Header, error) {
	switch {
	case len(packet) > transport.MaxDatagram:
		return Header{}, ErrOversized
	case len(packet) < HeaderSize:
		return Header{}, ErrTruncated
	case packet[0] != magic:
		return Header{}, ErrJunk
	}
	header := Header{Type: Type(packet[1] & 0xf), ID: ID(binary.BigEndian.Uint64(packet[2:]))}
	switch {
	case packet[1]>>4 != transport.Version:
		return header, ErrVersion
	case header.Type < Init || header.Type > Close:
		return Header{}, ErrJunk
	case header.Type.Sealed() && len(packet) < transport.Overhead:
		return Header{}, ErrTruncated
	}
	return header, nil
}

// Append adds the header's bytes to dst.
func (h Header) Append(dst []byte) []byte {
	return binary.BigEndian.AppendUint64(append(dst, magic, transport.Version<<4|byte(h.Type)), uint64(h.ID))
}
