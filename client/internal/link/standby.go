package link

import (
	"math/rand/v2"
	"time"

	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/transport"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

const (
	// keepAliveEvery is well within the 30 s for which most NATs keep an idle UDP mapping, and within
	// the 15 s for which a node relays a silent WebSocket.
	keepAliveEvery = 10 * time.Second
	// A keep-alive that is not answered is sent keepAliveTries times, keepAliveRetry apart. That is
	// enough for a link to move to a new address.
	keepAliveRetry = 500 * time.Millisecond
	keepAliveTries = 6

	// The pause before a dial doubles with each failure, and jitter takes up to two thirds off it. Even
	// the first dial waits: when a node goes, the clients of two nodes need a new link at once, and
	// their handshakes must not get in the way of the resumes.
	firstStandbyPause   = 1500 * time.Millisecond
	longestStandbyPause = time.Minute

	// takeoverWait is how long a client that is redirected to its standby waits for the notice, before
	// it dials as well.
	takeoverWait = 100 * time.Millisecond
)

// standbyLink keeps an idle link to the match's standby, on which that says when it has taken over.
// Nothing that goes wrong with it is the app's concern.
type standbyLink struct {
	network Network
	newID   func() ID
	margin  *margin
	random  *rand.Rand

	// standbyID is 0 while there is no standby that takes such links.
	standbyID uint64
	// link has the target in any case, and an id other than 0 from the dial until it is closed or taken.
	link dialing
	open bool
	// roundTrip is how long the handshake took.
	roundTrip time.Duration
	// failures counts the links to this standby that have not outlasted a keepAliveEvery.
	failures int
	// unanswered counts the keep-alives since the standby was last heard.
	unanswered int
	// deadline is when advance is next needed.
	deadline time.Duration
}

func newStandbyLink(network Network, newID func() ID, margin *margin, seed uint64) standbyLink {
	random := rand.New(rand.NewPCG(seed, 1)) //nolint:gosec // It is only jitter.
	return standbyLink{network: network, newID: newID, margin: margin, random: random, deadline: never}
}

func (s *standbyLink) is(id ID) bool { return id != 0 && id == s.link.id }

// works allows for one keep-alive that is still on its way.
func (s *standbyLink) works() bool { return s.open && s.unanswered <= 1 }

func (s *standbyLink) leadsTo(standbyID uint64) bool { return s.works() && s.standbyID == standbyID }

// aim says which node stands by now, if any.
func (s *standbyLink) aim(route *wirev1.Route, kind transport.Kind, now time.Duration) {
	target := Target{token.EndpointOf(route), kind}
	if route.GetStandbyId() != s.standbyID {
		s.stop()
		if route.GetStandbyId() == 0 || target.Address() == "" {
			return
		}
		s.standbyID, s.link.target = route.StandbyId, target
		s.pause(now)
	}
	if route.GetHeir() && s.standbyID != 0 && s.link.id == 0 {
		s.deadline = now
	}
}

// stop closes the link, and opens no other until aim is called.
func (s *standbyLink) stop() {
	s.close()
	s.standbyID, s.failures, s.deadline = 0, 0, never
}

// take hands on the open link, which is then the caller's to close.
func (s *standbyLink) take() dialing {
	taken := s.link
	s.link.id = 0
	s.stop()
	return taken
}

func (s *standbyLink) close() {
	if s.link.id != 0 {
		s.network.Close(s.link.id)
	}
	s.link.id, s.open, s.unanswered = 0, false, 0
}

func (s *standbyLink) pause(now time.Duration) {
	longest := min(firstStandbyPause<<min(s.failures, 8), longestStandbyPause)
	s.deadline = now + longest - time.Duration(s.random.Int64N(int64(longest*2/3))) + s.margin.at(now)
}

// advance does what is due. A client that has no working link has better things to dial.
func (s *standbyLink) advance(connected bool, now time.Duration) {
	switch {
	case now < s.deadline:
	case s.link.id == 0 && !connected:
		s.pause(now)
	case s.link.id == 0:
		s.link.id, s.link.started, s.deadline = s.newID(), now, now+dialTimeout
		s.network.DialStandby(s.link.id, s.link.target, s.standbyID)
	case s.open && s.unanswered < keepAliveTries:
		s.keepAlive(now)
	default:
		s.failed(now)
	}
}

// opened sends the first keep-alive, with which the link begins at the standby's end.
func (s *standbyLink) opened(now time.Duration) {
	s.open, s.roundTrip = true, now-s.link.started
	s.keepAlive(now)
}

func (s *standbyLink) keepAlive(now time.Duration) {
	s.unanswered++
	s.deadline = now + keepAliveRetry
	s.network.Send(s.link.id, nil)
}

func (s *standbyLink) answered(now time.Duration) {
	s.unanswered, s.deadline = 0, now+keepAliveEvery
	if now-s.link.started >= keepAliveEvery {
		s.failures = 0
	}
}

func (s *standbyLink) failed(now time.Duration) {
	s.close()
	s.failures++
	s.pause(now)
}
