package link

import (
	"cmp"
	"errors"
	"time"
)

// ErrUnreachable means that a client has run out of time or attempts.
var ErrUnreachable = errors.New("the match cannot be reached")

// defaultSeatHold stands in until a welcome says how long the server holds a seat.
const defaultSeatHold = 30 * time.Second

// State is where a client stands with its match.
type State uint8

// The states. Failed and Closed are final.
const (
	Idle State = iota
	Connecting
	Connected
	Reconnecting
	Failed
	Closed
)

// Final reports whether the state can no longer change.
func (s State) Final() bool { return s >= Failed }

// Status is a change of state, or a further attempt.
type Status struct {
	State   State
	Attempt int
	Resumed bool
	Reason  string
	Err     error
	// Result is the game's, if the match has ended.
	Result []byte
	// EndReason is why the match ended, if that is known.
	EndReason string
}

// lifecycle holds the status, tells of its changes, and bounds the time spent out of Connected.
type lifecycle struct {
	notify func(Status)
	status Status
	// disconnectedAt is when the client began to connect or reconnect.
	disconnectedAt time.Duration
	// giveUpAfter is the app's setting and seatHold the server's. Either may be zero.
	giveUpAfter, seatHold time.Duration
}

func (l *lifecycle) active() bool    { return l.status.State != Idle && !l.status.State.Final() }
func (l *lifecycle) connected() bool { return l.status.State == Connected }

func (l *lifecycle) set(status Status) {
	l.status = status
	l.notify(status)
}

// disconnect enters Connecting or Reconnecting. Nobody is told until attempting is called.
func (l *lifecycle) disconnect(state State, reason string, now time.Duration) {
	l.status, l.disconnectedAt = Status{State: state, Reason: reason}, now
}

// attempting tells of an attempt once, unless a link works meanwhile.
func (l *lifecycle) attempting(attempt int, reason string) {
	if !l.connected() && l.status.Attempt != attempt {
		l.set(Status{State: l.status.State, Attempt: attempt, Reason: reason})
	}
}

// deadline is when to give up.
func (l *lifecycle) deadline() time.Duration {
	if l.connected() {
		return never
	}
	return l.disconnectedAt + cmp.Or(l.giveUpAfter, l.seatHold, defaultSeatHold)
}
