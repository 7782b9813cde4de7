// Package transport is the seam between the network and the actors.
//
// Below it are handshakes, tokens, encryption, the replay window, address validation and the relay.
// Above it are acks and all else. Any link may lose or reorder envelopes, a WebSocket too, since
// it may be relayed between nodes over UDP.
package transport

import (
	"time"

	"github.com/rally/rally/internal/auth/token"
)

const (
	// Version is the protocol version that clients announce.
	Version = 1
	// MaxDatagram bounds the payload of a UDP packet to or from a client.
	MaxDatagram = 1200
	// Overhead is what a datagram adds to its envelope: the header and the authentication tag.
	Overhead = 30
	// MaxPayload is the most that a link of any kind carries at once: all the room in a datagram.
	// The envelopes that Rally puts there keep to reliable.MaxEnvelope, which is a little less.
	MaxPayload = MaxDatagram - Overhead
)

// Kind is how a client is connected.
type Kind uint8

// The kinds of link.
const (
	UDP Kind = iota + 1
	WebSocket
	WebTransport
)

func (k Kind) String() string {
	switch k {
	case WebSocket:
		return "ws"
	case WebTransport:
		return "webtransport"
	}
	return "udp"
}

// Address is an endpoint's address of this kind, or empty.
func (k Kind) Address(endpoint token.Endpoint) string {
	switch k {
	case WebSocket:
		return endpoint.WS
	case WebTransport:
		return endpoint.WebTransport
	}
	return endpoint.UDP
}

// Link is the server's end of an authenticated link. Its methods are safe for concurrent use, never
// wait for the client, and never call the link's Sink.
type Link interface {
	// Send copies and queues one envelope of at most MaxPayload bytes. It may wait until the
	// gateway's next Flush, which follows each Sink.Receive and each batch of the actors' work. If
	// the link is closed or backed up, the envelope is dropped.
	Send(envelope []byte)
	// Close sends what is queued and tells the client. Sink.Closed does not follow.
	Close()
	// Claims is what the client's token entitles it to. The token may have expired.
	Claims() token.Entitlement
	Kind() Kind
}

// Sink takes what arrives on one link. Its methods run on a socket's goroutine and must not block.
type Sink interface {
	// Receive is given an authenticated envelope, which is valid only during the call. Datagrams
	// that are repeats have been dropped. The time is when its batch was read.
	Receive(now time.Time, envelope []byte)
	// Closed reports, at most once, that the client or the network ended the link.
	Closed()
}

// Acceptor takes the links to matches on this node.
type Acceptor interface {
	// Accept is called when a link's first envelope has arrived, which then goes to the Sink.
	// It must not block. With false the link is closed, and the client tries again.
	Accept(Link) (Sink, bool)
	// Epoch is that in which a match takes links here, or 0 if it does not. It must not block.
	Epoch(matchID string) uint64
}

// RelayQuery, in the query of a WebSocket or WebTransport URL, asks a node to pass the link on to the owner rather than redirect it.
const RelayQuery = "relay"
