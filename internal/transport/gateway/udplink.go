package gateway

import (
	"encoding/binary"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/transport"
	"github.com/rally/rally/internal/transport/datagram"
	"github.com/rally/rally/internal/transport/handshake"
	"github.com/rally/rally/internal/transport/relay"
)

const (
	challengeInterval = 50 * time.Millisecond
	challengeSize     = transport.Overhead + 8
)

// udpLink is a connection of datagrams: a UDP client's, or a relayed socketLink's.
type udpLink struct {
	gateway *Gateway
	closed  atomic.Bool

	// receiveMu orders the two sockets' goroutines, and is held while the sink runs.
	receiveMu sync.Mutex
	sink      transport.Sink
	candidate *candidate
	opener    datagram.Opener

	sendMu sync.Mutex
	sealer datagram.Sealer
	// path is written under both locks.
	path path

	id          datagram.ID
	kind        transport.Kind
	standby     bool
	entitlement token.Entitlement
}

// candidate is a new path that has not yet answered its challenge.
type candidate struct {
	path       path
	secret     [8]byte
	challenged time.Time
	// credit is what came by the path, less what was sent to it.
	credit int
}

func newUDPLink(g *Gateway, id datagram.ID, from *handshake.Pending[path]) *udpLink {
	return &udpLink{
		gateway: g, id: id, kind: from.Path.kind(), standby: from.Standby, entitlement: from.Entitlement, path: from.Path,
		opener: datagram.NewOpener(from.Keys.Receive), sealer: datagram.NewSealer(id, from.Keys.Send),
	}
}

func (l *udpLink) receive(now time.Time, from path, kind datagram.Type, packet []byte) {
	l.receiveMu.Lock()
	defer l.receiveMu.Unlock()
	payload, newest, err := l.opener.Open(packet)
	switch {
	case err != nil:
		l.gateway.reject(err)
	case l.closed.Load():
		l.gateway.drop(dropNoConnection)
	case kind == datagram.Envelope:
		// A straggler by the old path is no reason to go back to it.
		if newest && from != l.path {
			l.challenge(now, from, len(packet))
		}
		l.deliver(now, payload)
	case kind == datagram.Response:
		l.follow(from, payload)
	case kind == datagram.Close:
		if l.remove() && l.sink != nil {
			l.sink.Closed()
		}
	default:
		l.gateway.drop(dropJunk)
	}
}

func (l *udpLink) deliver(now time.Time, envelope []byte) {
	if l.sink == nil {
		sink, ok := l.gateway.accept(l, l.standby)
		if !ok {
			l.Close()
			return
		}
		l.sink = sink
	}
	l.sink.Receive(now, envelope)
}

func (l *udpLink) challenge(now time.Time, to path, received int) {
	if l.candidate == nil || l.candidate.path != to {
		l.candidate = &candidate{path: to}
		binary.BigEndian.PutUint64(l.candidate.secret[:], random64())
	}
	c := l.candidate
	c.credit += received
	if c.credit < challengeSize || now.Sub(c.challenged) < challengeInterval {
		return
	}
	c.credit, c.challenged = c.credit-challengeSize, now
	l.seal(&to, datagram.Challenge, c.secret[:])
}

func (l *udpLink) follow(from path, secret []byte) {
	if c := l.candidate; c != nil && c.path == from && string(secret) == string(c.secret[:]) {
		l.sendMu.Lock()
		l.path, l.candidate = from, nil
		l.sendMu.Unlock()
	}
}

// seal reads the path under the lock, so it takes a pointer.
func (l *udpLink) seal(to *path, kind datagram.Type, payload []byte) {
	buffer := buffers.Get().(*[relay.MaxFrame]byte)
	l.sendMu.Lock()
	l.gateway.send(*to, l.sealer.Seal(buffer[:0], kind, payload))
	l.sendMu.Unlock()
	buffers.Put(buffer)
}

// remove ends the link, and reports whether this call was the one that did.
func (l *udpLink) remove() bool {
	if l.closed.Swap(true) {
		return false
	}
	l.gateway.mu.Lock()
	defer l.gateway.mu.Unlock()
	delete(l.gateway.links, l.id)
	return true
}

// shutDown closes the link from below, telling both the client and the sink.
func (l *udpLink) shutDown() {
	l.receiveMu.Lock()
	defer l.receiveMu.Unlock()
	if l.remove() {
		l.seal(&l.path, datagram.Close, nil)
		if l.sink != nil {
			l.sink.Closed()
		}
	}
}

func (l *udpLink) Send(envelope []byte) {
	if len(envelope) > transport.MaxPayload {
		l.gateway.drop(dropOversized)
	} else if !l.closed.Load() {
		l.seal(&l.path, datagram.Envelope, envelope)
	}
}

func (l *udpLink) Close() {
	if l.remove() {
		l.seal(&l.path, datagram.Close, nil)
		l.gateway.Flush()
	}
}

func (l *udpLink) Claims() token.Entitlement { return l.entitlement }
func (l *udpLink) Kind() transport.Kind      { return l.kind }
