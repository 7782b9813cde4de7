package machine

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/transport"
	"github.com/rally/rally/internal/transport/dial"
)

const (
	// backoffGrowth is gentle, so that a new owner is found soon after it has taken over.
	backoffGrowth = 1.4
	// redialAfter is when a handshake gets company from a fresh socket, which may be on another
	// network, or reach another node behind a load balancer.
	redialAfter = 400 * time.Millisecond
	// Once a target has eagerDials under way, the next waits for slowRedialAfter.
	eagerDials      = 3
	slowRedialAfter = 2 * time.Second
	// widenAfter is how long the likely endpoints are tried alone, while one may yet answer.
	widenAfter = 250 * time.Millisecond
	// dialTimeout leaves a WebSocket its four round trips on a very slow link.
	dialTimeout = 5 * time.Second
	// maxDials bounds the sockets of a search. At the limit, the oldest UDP dial makes room.
	maxDials = 18
)

// search is the effort to put the seat on a new link. It goes in attempts, each of which dials a
// few targets at once. The first link to open makes the claim.
type search struct {
	reason string
	// optional marks one try for a better link, while the current one works.
	optional bool
	// claimed means that the server may have moved the seat, so the search has to go on to the end.
	claimed bool

	// counted is when the last attempt began.
	began, counted, next time.Duration
	attempts             int
	dials                []dialing
	// tried holds the targets of this attempt, which ends a loop of redirects.
	tried   []Target
	claim   *claim
	ignored int
	failure error

	// refusal ends the session at refuseAt, unless the current link speaks up first.
	refusal  error
	refuseAt time.Duration
}

type dialing struct {
	id      LinkID
	target  Target
	started time.Duration
}

func (s *search) deadline() time.Duration {
	deadline := s.next
	if len(s.dials) > 0 {
		deadline = min(deadline, s.dials[0].started+dialTimeout)
	}
	if s.claim != nil {
		deadline = min(deadline, s.claim.repeatAt)
	}
	if s.refusal != nil {
		deadline = min(deadline, s.refuseAt)
	}
	return deadline
}

// reconnect tells the app of trouble with the link, and looks for another.
func (m *Machine) reconnect(reason string, now time.Duration) {
	if m.search == nil {
		m.search = &search{began: now, next: now}
	}
	s := m.search
	if s.optional {
		s.optional, s.began, s.next, s.attempts = false, now, now, 0
	}
	s.reason = reason
	if m.status.State != Connected {
		return
	}
	m.troubled = now
	if s.attempts == 0 && s.next <= now {
		// The first attempt tells the app.
		m.status = Status{State: Reconnecting, Reason: reason}
		return
	}
	m.setStatus(Status{State: Reconnecting, Attempt: max(s.attempts, 1), Reason: reason})
}

func (m *Machine) advanceSearch(now time.Duration) {
	s := m.search
	if s.refusal != nil && now >= s.refuseAt {
		m.fail(s.refusal)
		return
	}
	for len(s.dials) > 0 && now >= s.dials[0].started+dialTimeout {
		m.endDial(0)
	}
	if s.claim != nil && now >= s.claim.repeatAt {
		m.sendClaim(now)
	}
	if now >= s.next {
		m.attempt(now)
	}
	if m.search == s && s.optional && len(s.dials) == 0 {
		m.stopSearch()
	}
}

func (m *Machine) attempt(now time.Duration) {
	s := m.search
	if s.claim != nil && !s.claim.overdue {
		s.claim.overdue = true
		s.ignored++
		m.routes.shun(s.claim.target, now)
	}
	s.next = now + m.backoff(s.attempts)
	if limit := m.settings.MaxAttempts; limit > 0 && s.attempts >= limit && m.status.State != Connected {
		if len(s.dials) == 0 && (s.claim == nil || now >= s.claim.opened+dialTimeout) {
			m.giveUp()
		}
		return
	}
	s.tried = s.tried[:0]
	for _, target := range m.candidates(now) {
		m.dial(target, now)
	}
	// The repeats of handshakes under way make an attempt too, in the end.
	if len(s.tried) > 0 || now >= s.counted+m.settings.MaxBackoff {
		s.attempts, s.counted = s.attempts+1, now
	} else {
		s.next = min(s.next, s.counted+m.settings.MaxBackoff)
	}
	if m.status.State != Connected && m.status.Attempt != max(s.attempts, 1) {
		m.setStatus(Status{State: m.status.State, Attempt: max(s.attempts, 1), Reason: s.reason})
	}
}

func (m *Machine) candidates(now time.Duration) []Target {
	s, r := m.search, &m.routes
	endpoints := r.likely()
	if s.attempts > 0 && (len(s.dials) == 0 || now >= s.began+widenAfter) {
		endpoints = append(endpoints, r.another())
	}
	fallBack := now >= s.began+m.settings.WebSocketAfter || r.last.Kind == transport.WebSocket
	targets := m.targets(endpoints, fallBack)
	if len(targets) == 0 {
		return m.targets([]token.Endpoint{r.another()}, fallBack)
	}
	if now < r.shunnedTill && slices.ContainsFunc(targets, func(t Target) bool { return !t.same(r.shunned) }) {
		return slices.DeleteFunc(targets, r.shunned.same)
	}
	return targets
}

func (m *Machine) backoff(attempts int) time.Duration {
	pause := min(float64(m.settings.MinBackoff)*math.Pow(backoffGrowth, float64(attempts)), float64(m.settings.MaxBackoff))
	return time.Duration(pause * (0.6 + 0.4*m.random.Float64()))
}

func (m *Machine) dial(target Target, now time.Duration) {
	s := m.search
	if target.Address() == "" || slices.ContainsFunc(s.tried, target.same) || m.dialledLately(target, now) || len(s.tried) >= maxDials {
		return
	}
	if len(s.dials) == maxDials {
		m.endDial(max(slices.IndexFunc(s.dials, func(d dialing) bool { return d.target.Kind == transport.UDP }), 0))
	}
	m.lastID++
	s.dials, s.tried = append(s.dials, dialing{m.lastID, target, now}), append(s.tried, target)
	m.network.Dial(m.lastID, target)
}

// dialledLately spaces out the handshakes with one target. Each repeats itself anyway, and more of
// them would only add to the load on a server that is silent because it is busy.
func (m *Machine) dialledLately(target Target, now time.Duration) bool {
	count, newest := 0, time.Duration(0)
	for _, d := range m.search.dials {
		if d.target.same(target) {
			count, newest = count+1, d.started
		}
	}
	spacing := redialAfter
	if count >= eagerDials {
		spacing = slowRedialAfter
	}
	return count > 0 && now < newest+spacing+m.patience.at(now)
}

func (m *Machine) dialIndex(id LinkID) int {
	if m.search == nil {
		return -1
	}
	return slices.IndexFunc(m.search.dials, func(d dialing) bool { return d.id == id })
}

func (m *Machine) endDial(i int) {
	m.network.Close(m.search.dials[i].id)
	m.search.dials = slices.Delete(m.search.dials, i, i+1)
}

func (m *Machine) endDials() {
	for len(m.search.dials) > 0 {
		m.endDial(0)
	}
}

func (m *Machine) stopSearch() {
	if m.search != nil {
		m.endDials()
		m.dropClaim()
		m.search = nil
	}
}

// Lost reports that a dial failed, or that a link ended. One that was closed already is ignored.
func (m *Machine) Lost(id LinkID, err error, now time.Duration) {
	if i := m.dialIndex(id); i >= 0 {
		kind := m.search.dials[i].target.Kind
		m.endDial(i)
		m.dialFailed(kind, err, now)
	} else if c := m.connection(id); c != nil {
		m.linkEnded(c, "the link closed", now)
	}
	m.Advance(now)
}

func (m *Machine) dialFailed(kind transport.Kind, err error, now time.Duration) {
	if redirect, ok := errors.AsType[*dial.RedirectError](err); ok {
		m.routes.pointed = redirect.To
		m.routes.learn(redirect.To)
		m.dial(Target{redirect.To, kind}, now)
		return
	}
	m.search.failure = err
	if errors.Is(err, ErrBadToken) || errors.Is(err, ErrWrongVersion) || errors.Is(err, ErrMatchOver) {
		m.refuse(err, now)
	}
}

// refusalGrace is the time that the current link gets to bring a match's last events and its end.
const refusalGrace = time.Second

// refuse takes a final answer that came over a link other than the current one.
func (m *Machine) refuse(err error, now time.Duration) {
	switch s := m.search; {
	case m.current == nil:
		m.fail(err)
	case m.status.State == Connected:
		m.stopSearch()
	case s.refusal == nil:
		m.endDials()
		m.dropClaim()
		s.refusal, s.refuseAt, s.next, s.claimed = err, now+refusalGrace, never, false
	}
}
