// Package standby keeps the idle links that clients open to the standby of their match. When the
// match comes to this node, it tells them so, and each link then becomes an ordinary one.
//
// An idle link has no actor and no timer. Its client sends an empty envelope now and then, which is
// answered in kind, and one sweep closes those that have stopped.
package standby

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rally/rally/internal/telemetry"
	"github.com/rally/rally/internal/transport"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

const (
	// SweepEvery is how often Sweep should be called.
	SweepEvery = 5 * time.Second
	// idleTimeout outlasts two of a client's keep-alives.
	idleTimeout = 30 * time.Second

	// maxPerPlayer leaves room for the link of an app that has restarted, until that times out.
	maxPerPlayer = 2
	// maxSpectators is for all of a match's spectators, who may share a token.
	maxSpectators = 1024

	// A notice is repeated after firstRepeat, and then at doubling intervals up to lastRepeat.
	firstRepeat = 20 * time.Millisecond
	lastRepeat  = 640 * time.Millisecond
)

var dropOverLimit = telemetry.NewDropReason("standby_link_limit")

// Links are a node's standby links. Its methods are safe for concurrent use, and do not block.
type Links struct {
	limit   int
	flush   func()
	metrics *telemetry.Metrics

	// mu is never held while a link is used.
	mu sync.Mutex
	// idle has the links of each match, oldest first. Whoever takes a link out decides its fate.
	idle  map[string][]*link
	count int
}

// NewLinks makes room for so many links. Flush sends what they have queued.
func NewLinks(limit int, flush func(), metrics *telemetry.Metrics) *Links {
	return &Links{limit: limit, flush: flush, metrics: metrics, idle: map[string][]*link{}}
}

// Add is Acceptor.Accept for a standby link. The acceptor gets the link if its client makes a claim.
// A holder who has too many loses the oldest, and a node that has too many takes no more.
func (s *Links) Add(from transport.Link, acceptor transport.Acceptor, now time.Time) (transport.Sink, bool) {
	claims := from.Claims()
	l := &link{Link: from, links: s, acceptor: acceptor, matchID: claims.MatchID, heard: now}
	share := maxSpectators
	if !claims.Spectator {
		l.holder, share = holder{seated: true, seat: claims.Seat, grant: claims.Grant}, maxPerPlayer
	}
	displaced, added := s.insert(l, share)
	if len(displaced) > 0 || !added {
		s.metrics.Drops.Inc(dropOverLimit)
	}
	for _, old := range displaced {
		old.Close()
	}
	return l, added
}

func (s *Links) insert(l *link, share int) (displaced []*link, added bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var oldest *link
	for _, other := range slices.Backward(s.idle[l.matchID]) {
		if other.holder == l.holder {
			oldest, share = other, share-1
		}
	}
	if share <= 0 {
		displaced = s.takeOut(l.matchID, func(other *link) bool { return other == oldest })
	}
	if s.count >= s.limit {
		return displaced, false
	}
	s.idle[l.matchID] = append(s.idle[l.matchID], l)
	s.count++
	s.metrics.StandbyLinks.Set(s.count)
	return displaced, true
}

// Announce tells a match's links that it has come to this node. It goes on for about a second, while
// any is left.
func (s *Links) Announce(matchID string, epoch uint64) { s.announce(matchID, epoch, firstRepeat) }

func (s *Links) announce(matchID string, epoch uint64, repeatAfter time.Duration) {
	s.mu.Lock()
	links := slices.Clone(s.idle[matchID])
	s.mu.Unlock()
	if len(links) == 0 {
		return
	}
	envelope := notice(epoch)
	for _, l := range links {
		l.Send(envelope)
	}
	s.flush()
	if repeatAfter <= lastRepeat {
		time.AfterFunc(repeatAfter, func() { s.announce(matchID, epoch, 2*repeatAfter) })
	}
}

// notice is what a link is told of a match that runs here in an epoch. For 0 it is empty.
func notice(epoch uint64) []byte {
	if epoch == 0 {
		return nil
	}
	envelope, _ := (&wirev1.Envelope{Control: &wirev1.Control{Takeover: &wirev1.Takeover{Epoch: epoch}}}).MarshalVT()
	return envelope
}

// Sweep closes the links that have gone silent, and those whose match is not live.
func (s *Links) Sweep(now time.Time, live func(matchID string) bool) {
	s.mu.Lock()
	matches := slices.Collect(maps.Keys(s.idle))
	s.mu.Unlock()
	for _, matchID := range matches {
		over := !live(matchID)
		s.mu.Lock()
		stale := s.takeOut(matchID, func(l *link) bool { return over || now.Sub(l.heard) >= idleTimeout })
		s.mu.Unlock()
		for _, l := range stale {
			l.Close()
		}
	}
}

// remove reports whether the link was still idle.
func (s *Links) remove(l *link) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.takeOut(l.matchID, func(other *link) bool { return other == l })) > 0
}

// takeOut needs the lock.
func (s *Links) takeOut(matchID string, chosen func(*link) bool) (taken []*link) {
	s.idle[matchID] = slices.DeleteFunc(s.idle[matchID], func(l *link) bool {
		goes := chosen(l)
		if goes {
			taken = append(taken, l)
		}
		return goes
	})
	if len(s.idle[matchID]) == 0 {
		delete(s.idle, matchID)
	}
	s.count -= len(taken)
	s.metrics.StandbyLinks.Set(s.count)
	return taken
}
