package machine

import (
	"time"

	"github.com/rally/rally/internal/netcode/quality"
	"github.com/rally/rally/internal/transport"
)

const (
	// nudgeInterval is how often a link that has gone quiet is asked for a sign of life. Answers
	// keep a few lost snapshots in a row from passing for a dead link.
	nudgeInterval = 40 * time.Millisecond
	// unansweredFor is how long, beyond the RTO, packets may go unacknowledged on a link that
	// still brings snapshots. Then only its way up is broken.
	unansweredFor = 500 * time.Millisecond
	// scarredAfter is how long an outage must last for a link that survives it to be replaced
	// anyway. Both ends would take it for a bad link for seconds, and thin its snapshots.
	scarredAfter = 500 * time.Millisecond
)

// watch decides when the current link is no longer good enough.
type watch struct {
	// silentAt is when the link counts as silent, and nudgeAt when it is next pinged before that.
	silentAt, nudgeAt time.Duration
	// acked is the highest packet that the server has acknowledged. Unless it rises by
	// unansweredAt, the server is not hearing the client.
	acked        uint64
	unansweredAt time.Duration
	// improveAt is when to try for a better link.
	improveAt time.Duration
}

func (m *Machine) newWatch(now time.Duration) watch {
	w := watch{silentAt: now + m.settings.Silence + m.patience.at(now), nudgeAt: never, unansweredAt: never}
	w.improveAt = m.nextImprovement(now)
	return w
}

func (m *Machine) wantsUDP() bool {
	return m.routes.last.Kind == transport.WebSocket && m.settings.Only == 0 && m.routes.last.Endpoint.UDP != ""
}

func (m *Machine) nextImprovement(now time.Duration) time.Duration {
	switch {
	case m.wantsUDP():
		return now + m.settings.RetryUDPAfter
	case m.level == quality.Bad:
		return now + m.settings.FreshPathAfter
	}
	return never
}

// heard notes an envelope on the current link, and ends a false alarm.
func (m *Machine) heard(ack uint64, now time.Duration) {
	w := &m.watch
	silence := m.settings.Silence + m.patience.at(now)
	w.silentAt, w.nudgeAt = now+silence, now+silence*2/5
	if ack > w.acked {
		w.acked, w.unansweredAt = ack, never
	}
	if m.status.State != Reconnecting || now >= w.unansweredAt {
		return
	}
	if !m.search.claimed {
		m.stopSearch()
		if now-m.troubled >= scarredAfter+4*m.patience.at(now) {
			m.tryLink(m.routes.last, "a fresh link after an outage", now)
		}
		m.patience.raise(m.patience.at(now)+m.settings.Silence/2, now)
	}
	m.setStatus(Status{State: Connected, Resumed: true, Reason: "the link came back"})
}

func (m *Machine) watchLink(now time.Duration) {
	if m.current != nil && m.current.Dead(now) {
		m.linkEnded(m.current, "the link timed out", now)
	}
	w := &m.watch
	if m.status.State != Connected {
		return
	}
	switch {
	case now >= w.silentAt:
		m.reconnect("the server has gone silent", now)
	case now >= w.unansweredAt:
		m.reconnect("the server does not hear this client", now)
	case now >= w.improveAt:
		w.improveAt = m.nextImprovement(now)
		m.tryBetterLink(now)
	}
}

func (m *Machine) tryBetterLink(now time.Duration) {
	if m.search != nil {
		return
	}
	if m.wantsUDP() {
		m.tryLink(Target{m.routes.last.Endpoint, transport.UDP}, "UDP works again", now)
	} else {
		m.tryLink(m.routes.last, "the link has been bad for long", now)
	}
}

// tryLink dials once, beside a link that works.
func (m *Machine) tryLink(target Target, reason string, now time.Duration) {
	m.search = &search{reason: reason, optional: true, began: now, next: never}
	m.dial(target, now)
}

func (m *Machine) watchDeadline() time.Duration {
	if m.status.State != Connected {
		return never
	}
	return min(m.watch.silentAt, m.watch.unansweredAt, m.watch.improveAt)
}
