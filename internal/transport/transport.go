// Package transport is the seam between the network and the actors.
//
// Below it are handshakes, tokens, encryption, the replay window, address validation and the relay.
// Above it are acks and all else. Any link may lose or reorder envelopes, a WebSocket too, since
// it may be relayed between nodes over UDP.
package transport

import (
	"net/netip"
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
	// MaxEnvelope bounds an envelope, on either kind of link.
	MaxEnvelope = MaxDatagram - Overhead
)

// Kind is how a client is connected.
type Kind uint8

// The kinds of link.
const (
	UDP Kind = iota + 1
	WebSocket
)

func (k Kind) String() string {
	if k == WebSocket {
		return "ws"
	}
	return "udp"
}

// Link is the server's end of an authenticated link. Its methods are safe for concurrent use, never
// wait for the client, and never call the link's Sink.
type Link interface {
	// Send copies and queues one envelope of at most MaxEnvelope bytes. It may wait in the queue
	// until the next Flush. If the link is closed or backed up, the envelope is dropped.
	Send(envelope []byte)
	// Flush sends what is queued on this link and on all others that share its socket.
	Flusher
	// Close sends what is queued and tells the client. Sink.Closed does not follow.
	Close()
	// Claims are those of the client's token, which may have expired.
	Claims() token.Claims
	Kind() Kind
	// RemoteAddr is the client's address, also behind a relay. It may change.
	RemoteAddr() netip.AddrPort
}

// Flusher sends queued envelopes, in as few system calls as it can. Whoever ran a batch of work
// calls it once at the end. It is cheap when nothing is queued. What is sent from within
// Sink.Receive is flushed by the gateway.
type Flusher interface {
	Flush()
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
}
