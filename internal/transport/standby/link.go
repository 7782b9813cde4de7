package standby

import (
	"time"

	"github.com/rally/rally/internal/transport"
)

// holder is whose share a link counts against. All of a match's spectators are the zero value.
type holder struct {
	seated bool
	seat   int
	grant  uint64
}

// link is one standby link, and its transport.Sink.
type link struct {
	// claimed is set once the acceptor has the link. Only the Sink's methods touch it.
	claimed transport.Sink

	transport.Link
	links    *Links
	acceptor transport.Acceptor
	matchID  string
	holder   holder
	// heard needs the lock of links.
	heard time.Time
}

func (l *link) Receive(now time.Time, envelope []byte) {
	switch {
	case l.claimed != nil && len(envelope) > 0:
		l.claimed.Receive(now, envelope)
	case l.claimed != nil:
		// The claim has overtaken a keep-alive.
	case len(envelope) == 0:
		l.keepAlive(now)
	case l.links.remove(l):
		l.handOver(now, envelope)
	}
}

// keepAlive answers with the notice if the match is here, for a link that came too late or lost them all.
func (l *link) keepAlive(now time.Time) {
	l.links.mu.Lock()
	l.heard = now
	l.links.mu.Unlock()
	l.Send(notice(l.acceptor.Epoch(l.matchID)))
}

func (l *link) handOver(now time.Time, claim []byte) {
	sink, ok := l.acceptor.Accept(l.Link)
	if !ok {
		l.Close()
		return
	}
	l.links.metrics.StandbyResumes.Inc()
	l.claimed = sink
	sink.Receive(now, claim)
}

func (l *link) Closed() {
	if l.claimed != nil {
		l.claimed.Closed()
	} else {
		l.links.remove(l)
	}
}
