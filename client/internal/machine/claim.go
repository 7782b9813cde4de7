package machine

import (
	"bytes"
	"slices"
	"time"

	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/netcode/reliable"
	"github.com/rally/rally/internal/netcode/snapshot"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// claimPatience is how many repeats of a claim go unanswered before other links are dialled. It
// doubles each time, up to maxDoublings, so that a slow server gets to answer one of them.
const (
	claimPatience = 2
	maxDoublings  = 3
)

// claim is a link that has asked for the seat, under the machine's generation.
type claim struct {
	*connection
	opened, repeatAt time.Duration
	overdue          bool
	// committed is the outbox's position when the claim was made. The old link may move it on.
	committed uint64
	// early holds envelopes that overtook the answer. Dropped, they would read as loss.
	early [][]byte
}

const maxEarly = 8

func (c *claim) hold(packet []byte) {
	if len(c.early) < maxEarly {
		c.early = append(c.early, bytes.Clone(packet))
	}
}

// Opened reports that a dial's handshake is done. One that was closed already is ignored.
func (m *Machine) Opened(id LinkID, now time.Duration) {
	i := m.dialIndex(id)
	if i < 0 {
		return
	}
	s := m.search
	winner := s.dials[i]
	s.dials = slices.Delete(s.dials, i, i+1)
	m.endDials()
	m.dropClaim()
	m.generation++
	s.claim = &claim{connection: &connection{Conn: reliable.NewConn(&m.settings.Link, now), id: id, target: winner.target}, opened: now}
	s.claim.committed = m.outbox.Position()
	s.optional, s.claimed = false, true
	s.next = now + (claimPatience*m.settings.ClaimInterval)<<min(s.ignored, maxDoublings) + min(2*(now-winner.started), time.Second) + m.patience.at(now)
	m.sendClaim(now)
}

func (m *Machine) sendClaim(now time.Duration) {
	control := &wirev1.Control{Hello: &wirev1.Hello{Version: reliable.Version, Session: m.session, Generation: m.generation}}
	if m.welcome != nil {
		control = &wirev1.Control{Resume: &wirev1.Resume{
			Version: reliable.Version, Session: m.session, Generation: m.generation,
			Position: m.inbox.Position(), SnapshotEpoch: m.welcome.Epoch, SnapshotTick: m.view.Tick(),
			FirstPending: m.outbox.Position() + 1, PendingCount: uint32(m.outbox.Len()),
		}}
	}
	m.search.claim.repeatAt = now + m.settings.ClaimInterval
	m.sender.envelope.Control = control
	m.pack(m.search.claim.connection, now)
}

func (m *Machine) dropClaim() {
	if s := m.search; s.claim != nil {
		m.network.Close(s.claim.id)
		s.claim = nil
	}
}

// connection finds the current link or the claim.
func (m *Machine) connection(id LinkID) *connection {
	switch {
	case m.current != nil && m.current.id == id:
		return m.current
	case m.search != nil && m.search.claim != nil && m.search.claim.id == id:
		return m.search.claim.connection
	}
	return nil
}

// linkEnded drops the current link or the claim, and sees that another is sought.
func (m *Machine) linkEnded(c *connection, reason string, now time.Duration) {
	if c != m.current {
		m.dropClaim()
		m.search.next = min(m.search.next, now+m.backoff(m.search.attempts))
		return
	}
	m.dropCurrent()
	// A claim that succeeds ends the old link, and that is no trouble.
	if m.search == nil || m.search.claim == nil {
		m.reconnect(reason, now)
	}
}

func (m *Machine) redirected(c *connection, to token.Endpoint, now time.Duration) {
	m.routes.pointed = to
	m.routes.learn(to)
	if !c.target.same(Target{to, c.target.Kind}) {
		m.routes.shun(c.target, now)
	}
	// Without an acknowledgement the old node would go on repeating itself.
	m.pack(c, now)
	if c == m.current && m.search != nil && m.search.claim == nil {
		m.search.next = now
	}
	m.linkEnded(c, "the match is moving to another node", now)
}

// answers reports whether a welcome is for the claim that is out, and makes sense.
func (m *Machine) answers(w *wirev1.Welcome) bool {
	return w != nil && w.Session == m.session && w.Generation == m.generation &&
		w.TickRate > 0 && w.TickRate <= maxTickRate && w.NextCommand > 0 && w.NextMessage > 0
}

// seat makes the claim the current link.
func (m *Machine) seat(w *wirev1.Welcome, now time.Duration) {
	previous, c, reason := m.welcome, m.search.claim, m.search.reason
	m.search.claim = nil
	m.stopSearch()
	m.dropCurrent()
	m.welcome, m.current = w, c.connection
	m.routes.last, m.routes.pointed, m.routes.shunnedTill = c.target, token.Endpoint{}, 0
	m.watch = m.newWatch(now)
	if previous == nil || previous.Epoch != w.Epoch {
		period := time.Second / time.Duration(w.TickRate)
		m.view, m.clock = snapshot.Decoder{}, clock{rate: w.TickRate, period: period}
		m.playout = playout{interval: time.Second / time.Duration(max(w.SnapshotRate, 1))}
		m.inputs.forget()
	}

	// Positions that do not meet mean a gap, whether or not the server has said so.
	resync := w.Resync || (previous != nil && (w.NextMessage > m.inbox.Position()+1 || w.NextCommand <= c.committed))
	if resync {
		m.drainInbox(true)
	}
	if previous == nil || w.Resync || w.NextMessage > m.inbox.Position()+1 {
		m.inbox.Reset(w.NextMessage)
		m.lockstep.forgetPieces()
	}
	m.inbox.DropWaiting()
	if previous == nil || w.NextCommand <= c.committed {
		m.outbox.Renumber(w.NextCommand)
	}
	m.outbox.Release(w.NextCommand - 1)
	c.Attach(&m.outbox)

	if previous != nil {
		m.stats.Resumes++
	}
	m.setStatus(Status{State: Connected, Resumed: previous != nil, Reason: reason})
	if resync {
		m.stats.Resyncs++
		m.app.Resync()
	}
}
