package link

import "time"

const (
	// pingInterval is how often a link that has gone quiet is asked for a sign of life. Answers
	// keep a few lost snapshots in a row from passing for a dead link.
	pingInterval = 40 * time.Millisecond
	// ackTimeout is how long, beyond the RTO, packets may go unacknowledged on a link that still
	// brings snapshots. Then only its way up is broken.
	ackTimeout = 500 * time.Millisecond
)

// watchdog says when the link that holds the seat seems to have failed, in either direction. It
// does so long before the link's own timeouts, so it may be wrong.
type watchdog struct {
	// silence is the timeout before the margin is added.
	silence time.Duration
	margin  *margin

	// silentAt is when the link counts as silent, and pingAt when it is next pinged.
	silentAt, pingAt time.Duration
	// acked is the highest packet that the server has acknowledged. Unless it rises by
	// unackedAt, the server is not hearing the client. That is never while nothing is awaited.
	acked     uint64
	unackedAt time.Duration
	// resting tells that no packet is expected.
	resting bool
}

// reset starts on a new link.
func (w *watchdog) reset(now time.Duration) {
	w.silentAt, w.pingAt = now+w.silence+w.margin.at(now), never
	w.acked, w.unackedAt, w.resting = 0, never, false
}

// heard takes the ack of each envelope that arrives, and reports whether the link works both ways.
func (w *watchdog) heard(ack uint64, now time.Duration) bool {
	timeout := w.silence + w.margin.at(now)
	w.silentAt, w.pingAt = now+timeout, now+timeout*2/5
	if ack > w.acked {
		w.acked, w.unackedAt = ack, never
	}
	return now < w.unackedAt
}

// sent is for each packet that leaves.
func (w *watchdog) sent(l *Link, now time.Duration) {
	if w.unackedAt == never {
		w.unackedAt = now + ackTimeout + l.RTO() + w.margin.at(now)
	}
}

// rest follows each turn to send. Silence means nothing in a match that is asleep, until the client has
// asked for something, and then only after a round trip.
func (w *watchdog) rest(resting bool, rtt, now time.Duration) {
	if resting {
		w.silentAt, w.pingAt, w.unackedAt = never, never, never
	} else if w.resting {
		timeout := w.silence + w.margin.at(now)
		w.silentAt, w.pingAt = now+rtt+timeout, now+rtt+timeout*2/5
	}
	w.resting = resting
}

// ping reports whether a ping is due. If so, the next is due after the interval.
func (w *watchdog) ping(interval, now time.Duration) bool {
	if now < w.pingAt {
		return false
	}
	w.pingAt = now + interval
	return true
}

// postpone holds back any alarm until a time.
func (w *watchdog) postpone(until time.Duration) {
	w.silentAt, w.unackedAt = max(w.silentAt, until), max(w.unackedAt, until)
}

// deadline is when alarm has something to say.
func (w *watchdog) deadline() time.Duration { return min(w.silentAt, w.unackedAt) }

// alarm says what is wrong with the link, or nothing.
func (w *watchdog) alarm(now time.Duration) string {
	switch {
	case now >= w.silentAt:
		return "the server has gone silent"
	case now >= w.unackedAt:
		return "the server does not hear this client"
	}
	return ""
}
