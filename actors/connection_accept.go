package actors

import (
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/rally/rally/actors/internal/sched"
	"github.com/rally/rally/internal/telemetry"
	"github.com/rally/rally/internal/transport"
)

var dropMailboxFull = telemetry.NewDropReason("connection_mailbox_full")

// Accept starts a connection actor for a link to a match on this node. It is the transport's Acceptor.
func (h *Host) Accept(link transport.Link) (transport.Sink, bool) {
	match := h.registry.find(link.Claims().MatchID)
	if match == nil {
		return nil, false
	}
	connection := new(sched.Mailbox)
	h.supervisors.connections.spawn(sched.OnSender, connection, func() actor.Actor { return newConnectionActor(match, link, connection) })
	return &connectionSink{host: h, connection: connection}, true
}

// Epoch is that in which Accept takes links to a match, or 0 if it does not.
func (h *Host) Epoch(matchID string) uint64 {
	if match := h.registry.find(matchID); match != nil {
		return match.epoch
	}
	return 0
}

// connectionSink turns what arrives on a link into messages for its actor.
type connectionSink struct {
	host       *Host
	connection *sched.Mailbox
}

func (s *connectionSink) Receive(now time.Time, envelope []byte) {
	p, _ := packetPool.Get().(*packet)
	p.host, p.at, p.envelope = s.host, now, append(p.envelope[:0], envelope...)
	s.connection.PostUserMessage(p)
}

func (s *connectionSink) Closed() { s.connection.PostUserMessage(linkLost{}) }

// packet is a copy of an envelope, since the actor may be busy on another goroutine.
type packet struct {
	host     *Host
	at       time.Time
	envelope []byte
}

var packetPool = sync.Pool{New: func() any { return new(packet) }}

func (p *packet) free() {
	p.host = nil
	packetPool.Put(p)
}

func (p *packet) Dropped() {
	p.host.metrics.Drops.Inc(dropMailboxFull)
	p.free()
}
