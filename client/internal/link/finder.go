package link

import (
	"errors"
	"fmt"
	"time"

	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/transport"
)

const (
	// widenAfter is how long the likely endpoints are tried alone, while one may yet answer.
	widenAfter = 250 * time.Millisecond
	// leadTime is how long a lead is followed alone. When a node dies or drains, needless handshakes
	// from all of its clients would slow the node that is taking them in.
	leadTime = 150 * time.Millisecond
	// claimRepeats is how many repeats of a claim go unanswered before other links are dialled. It
	// doubles each time, up to maxDoublings, so that a slow server gets to answer one of them.
	claimRepeats = 2
	maxDoublings = 3
	// refusalGrace is the time that the current link gets to bring a match's last events and its end.
	refusalGrace = time.Second
)

// finder puts the seat on a new link. A search goes in attempts, each of which dials a few targets
// at once. The first link to open makes the claim.
type finder struct {
	settings *Settings
	margin   *margin
	backoff  backoff
	routes   routes
	// Without a search, the dialer has no dial and the claimer no claim.
	dialer  dialer
	claimer claimer
	search  *search
	// tickPeriod is 0 before the first welcome. The answer to a claim may have to wait for a tick.
	tickPeriod time.Duration
}

// search is the progress of one effort to find a link.
type search struct {
	reason string
	// optional marks one dial for a better link, while the current one works. It makes no attempts.
	optional bool
	// claimed means that the server may have moved the seat, so the search has to go on to the end.
	claimed bool

	began time.Duration
	// The last of the attempts began at attemptedAt, and the next is due at attemptAt.
	attempts               int
	attemptedAt, attemptAt time.Duration
	// lead, if set, is the only endpoint of the first attempt, and the second waits for leadTime.
	lead token.Endpoint
	// overdueClaims counts the claims that went unanswered.
	overdueClaims int
	// failure is why the last dial failed.
	failure error

	// refusal ends the session at refuseAt, unless the current link speaks up first.
	refusal  error
	refuseAt time.Duration
}

// attempt is the number to tell the app.
func (s *search) attempt() int { return max(s.attempts, 1) }

// start sees that a search is under way which ends only with a link or a failure.
func (f *finder) start(reason string, now time.Duration) {
	if f.search == nil {
		f.search = &search{began: now, attemptAt: now}
	}
	s := f.search
	if s.optional {
		s.optional, s.began, s.attemptAt, s.attempts = false, now, now, 0
	}
	s.reason = reason
}

// try dials once, beside a link that works, unless a search is under way.
func (f *finder) try(target Target, reason string, now time.Duration) {
	if f.search == nil {
		f.search = &search{reason: reason, optional: true, began: now, attemptAt: never}
		f.dialer.dial(target, now)
	}
}

// hurry brings the next attempt forward, unless a claim may yet succeed.
func (f *finder) hurry(now time.Duration) {
	if f.search != nil && f.claimer.pending == nil {
		f.search.attemptAt = now
	}
}

func (f *finder) stop() {
	f.dialer.closeAll()
	f.claimer.drop()
	f.search = nil
}

// deadline is when advance is next needed.
func (f *finder) deadline() time.Duration {
	s := f.search
	if s == nil {
		return never
	}
	deadline := min(s.attemptAt, f.dialer.deadline(), f.claimer.deadline())
	if s.refusal != nil {
		deadline = min(deadline, s.refuseAt)
	}
	return deadline
}

// advance does what is due, and reports whether that was an attempt. With a limit above zero it
// makes no more than so many. An error is final.
func (f *finder) advance(limit int, now time.Duration) (attempted bool, err error) {
	s := f.search
	if s == nil {
		return false, nil
	}
	if s.refusal != nil && now >= s.refuseAt {
		return false, s.refusal
	}
	f.dialer.expire(now)
	if now >= f.claimer.deadline() {
		f.claimer.send(now)
	}
	if now >= s.attemptAt {
		attempted, err = f.attempt(limit, now)
	}
	if s.optional && !f.dialer.busy() {
		f.stop()
		return false, err
	}
	return attempted, err
}

func (f *finder) attempt(limit int, now time.Duration) (attempted bool, err error) {
	s, claim := f.search, f.claimer.pending
	if claim != nil && !claim.overdue {
		claim.overdue = true
		s.overdueClaims++
		f.routes.avoid(claim.link.target, now)
	}
	s.attemptAt = now + f.backoff.after(s.attempts)
	if limit > 0 && s.attempts >= limit {
		if !f.dialer.busy() && (claim == nil || now >= claim.made+dialTimeout) {
			err = f.unreachable()
		}
		return false, err
	}
	widen := s.attempts > 0 && (!f.dialer.busy() || now >= s.began+widenAfter)
	fallBack := now >= s.began+f.settings.WebSocketAfter
	targets := f.routes.ways(s.lead)
	if s.attempts == 0 && len(targets) > 0 {
		s.attemptAt = now + leadTime
	} else {
		targets = f.routes.candidates(widen, fallBack, now)
	}
	dialled := f.dialer.attempt(targets, now)
	// The repeats of handshakes under way make an attempt too, in the end.
	if latest := s.attemptedAt + f.settings.MaxBackoff; dialled || now >= latest {
		s.attempts, s.attemptedAt = s.attempts+1, now
	} else {
		s.attemptAt = min(s.attemptAt, latest)
	}
	return true, nil
}

// unreachable is the error with which to give up.
func (f *finder) unreachable() error {
	cause := "no answer"
	if f.search != nil && f.search.failure != nil {
		cause = f.search.failure.Error()
	}
	return fmt.Errorf("%w: %s", ErrUnreachable, cause)
}

// opened claims the seat on the link that has won the race.
func (f *finder) opened(id ID, now time.Duration) {
	if winner, ok := f.dialer.win(id); ok {
		f.claim(winner, now-winner.started, now)
	}
}

// adopt claims the seat on a link that is known to lead to the owner, in place of any dial or claim.
func (f *finder) adopt(open dialing, roundTrip time.Duration, reason string, now time.Duration) {
	f.start(reason, now)
	f.dialer.closeAll()
	f.routes.setRedirect(open.target.Endpoint)
	f.claim(open, roundTrip, now)
}

// follow has a search begin at one endpoint, unless that is empty or every attempt has to count.
func (f *finder) follow(lead token.Endpoint) {
	if f.search != nil && f.settings.MaxAttempts == 0 {
		f.search.lead = lead
	}
}

// hold puts off a search's first attempt.
func (f *finder) hold(until time.Duration) {
	if s := f.search; s != nil && s.attempts == 0 && !s.claimed && s.refusal == nil {
		s.attemptAt = until
	}
}

// refusing reports whether a refusal is about to end the session.
func (f *finder) refusing() bool { return f.search != nil && f.search.refusal != nil }

// claim holds back the next attempt until the claim is overdue.
func (f *finder) claim(winner dialing, roundTrip, now time.Duration) {
	s := f.search
	repeats := (claimRepeats * f.settings.ClaimInterval) << min(s.overdueClaims, maxDoublings)
	repeats = max(repeats, f.tickPeriod+f.settings.ClaimInterval)
	roundTrips := min(2*roundTrip, time.Second)
	s.optional, s.claimed, s.attemptAt = false, true, now+repeats+roundTrips+f.margin.at(now)
	f.claimer.begin(newLink(f.settings, winner, now), now)
}

// dialFailed follows a redirect or notes the failure. It reports false if id is no dial of its own.
func (f *finder) dialFailed(id ID, err error, now time.Duration) bool {
	loser, ok := f.dialer.lose(id)
	if !ok {
		return false
	}
	if redirect, ok := errors.AsType[*transport.RedirectError](err); ok {
		f.routes.setRedirect(redirect.To)
		f.dialer.dial(Target{redirect.To, loser.target.Kind}, now)
	} else {
		f.search.failure = err
	}
	return true
}

// claimFailed is for a link that ended before its claim was answered.
func (f *finder) claimFailed(now time.Duration) {
	f.claimer.drop()
	f.search.attemptAt = min(f.search.attemptAt, now+f.backoff.after(f.search.attempts))
}

// claimAnswered ends the search, and returns its link and its reason.
func (f *finder) claimAnswered() (*Link, string) {
	l, reason := f.claimer.take(), f.search.reason
	f.stop()
	f.routes.setOwner(l.target)
	return l, reason
}

// refuse stops dialling, and makes advance fail after refusalGrace. The first refusal stands.
func (f *finder) refuse(err error, now time.Duration) {
	if s := f.search; s.refusal == nil {
		f.dialer.closeAll()
		f.claimer.drop()
		s.refusal, s.refuseAt, s.attemptAt, s.claimed = err, now+refusalGrace, never, false
	}
}
