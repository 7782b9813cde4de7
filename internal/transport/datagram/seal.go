package datagram

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"

	"github.com/rally/rally/internal/transport"
)

// sealedHeaderSize adds the low 32 bits of the packet number to the header.
const sealedHeaderSize = HeaderSize + 4

// Keys are one end's keys for a connection.
type Keys struct{ Send, Receive [32]byte }

// keyed is AES-256-GCM with Noise's nonce. The nonce is a field so that it is not allocated.
type keyed struct {
	aead  cipher.AEAD
	nonce [12]byte
}

func newKeyed(key [32]byte) keyed {
	block, err := aes.NewCipher(key[:])
	if err != nil {
		panic(err) // The key's size is fixed.
	}
	aead, err := cipher.NewGCM(block)
	if err != nil {
		panic(err)
	}
	return keyed{aead: aead}
}

func (k *keyed) nonceFor(number uint64) []byte {
	binary.BigEndian.PutUint64(k.nonce[4:], number)
	return k.nonce[:]
}

// Sealer numbers and encrypts one direction of a connection. It is not safe for concurrent use,
// and must not be copied once used.
type Sealer struct {
	keyed
	id   ID
	next uint64
}

func NewSealer(id ID, key [32]byte) Sealer { return Sealer{keyed: newKeyed(key), id: id} }

// Seal appends a whole datagram to dst.
func (s *Sealer) Seal(dst []byte, kind Type, payload []byte) []byte {
	start, number := len(dst), s.next
	s.next++
	dst = binary.BigEndian.AppendUint32(Header{kind, s.id}.Append(dst), uint32(number))
	return s.aead.Seal(dst, s.nonceFor(number), payload, dst[start:])
}

// Opener authenticates one direction of a connection, and accepts each datagram once. It is not
// safe for concurrent use.
type Opener struct {
	keyed
	window window
}

func NewOpener(key [32]byte) Opener { return Opener{keyed: newKeyed(key)} }

// Open decrypts a datagram in place, and reports whether it is the highest-numbered so far.
// An error leaves the Opener as it was.
func (o *Opener) Open(packet []byte) (payload []byte, newest bool, err error) {
	if len(packet) < transport.Overhead {
		return nil, false, ErrTruncated
	}
	header, box := packet[:sealedHeaderSize], packet[sealedHeaderSize:]
	number := o.window.expand(binary.BigEndian.Uint32(header[HeaderSize:]))
	if payload, err = o.aead.Open(box[:0], o.nonceFor(number), box, header); err != nil {
		return nil, false, ErrForged
	}
	newest = number >= o.window.next
	if !o.window.admit(number) {
		return nil, false, ErrReplayed
	}
	return payload, newest, nil
}
