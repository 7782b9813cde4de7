package link

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/netcode/quality"
	"github.com/rally/rally/internal/netcode/reliable"
	"github.com/rally/rally/internal/netcode/snapshot"
	"github.com/rally/rally/internal/sim/schema"
	"github.com/rally/rally/internal/transport/refusal"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

const (
	// longOutage is how long an outage must last for a link that survives it to be replaced
	// anyway. Both ends would take it for a bad link for seconds, and thin its snapshots.
	longOutage = 500 * time.Millisecond
	// timerSlack is how late a healthy device's timers may run.
	timerSlack = 20 * time.Millisecond
	// stallFactor allows for the next stall being longer than the last.
	stallFactor = 3
)

// Config is what a Manager is made from. Its functions must not call the Manager.
type Config struct {
	Settings  Settings
	Endpoints []token.Endpoint
	Network   Network
	// Progress returns a new resume that says where play stands, or nil before the first welcome.
	Progress func() *wirev1.Resume
	// Notify is told of each change of status.
	Notify func(Status)
	// Seed decides the session id and the jitter of the back-off.
	Seed uint64
}

// Manager keeps a session's seat on a working link. After any call, the caller owes a call to
// Advance and then Transmit at Deadline. It is not safe for concurrent use.
type Manager struct {
	settings Settings
	// While the state is Connecting or Reconnecting, the finder has a search.
	lifecycle lifecycle
	finder    finder
	// current holds the seat, as far as the client knows. It stays open during a search, in case
	// it comes back. It may be nil even in Connected, when a claim that is out has ended it.
	current *Link
	// epoch is that of the last welcome.
	epoch    uint64
	standby  standbyLink
	watchdog watchdog
	upgrader upgrader
	margin   margin

	sender  sender
	decoder reliable.Decoder
	stats   Stats
}

// Stats are totals over all links.
type Stats struct {
	Resumes uint64
	// Dropped counts envelopes that were malformed or repeated.
	Dropped uint64
}

// NewManager returns an Idle manager.
func NewManager(config Config) *Manager {
	m := &Manager{settings: config.Settings}
	s := &m.settings
	random := rand.New(rand.NewPCG(config.Seed, 0)) //nolint:gosec // A session id is no secret.
	m.lifecycle = lifecycle{notify: config.Notify, giveUpAfter: s.GiveUpAfter}
	m.sender = sender{network: config.Network, spacing: time.Second / time.Duration(s.PacketRate)}
	m.watchdog = watchdog{silence: s.Silence, margin: &m.margin}
	m.upgrader = upgrader{settings: s}
	m.finder = finder{
		settings: s, margin: &m.margin,
		backoff: backoff{first: s.MinBackoff, longest: s.MaxBackoff, random: random},
		routes:  routes{only: s.Only, relays: s.Relays, known: config.Endpoints},
		dialer:  dialer{network: config.Network, margin: &m.margin},
		claimer: claimer{settings: s, sender: &m.sender, progress: config.Progress, session: random.Uint64() | 1},
	}
	m.standby = newStandbyLink(config.Network, m.finder.dialer.newID, &m.margin, config.Seed)
	return m
}

// Status is the present one.
func (m *Manager) Status() Status { return m.lifecycle.status }

// Active reports whether the manager has started, and has neither failed nor closed.
func (m *Manager) Active() bool { return m.lifecycle.active() }

// Current is the link that holds the seat, or nil.
func (m *Manager) Current() *Link { return m.current }

// Target is where the newest link to hold the seat went.
func (m *Manager) Target() Target { return m.finder.routes.last }

// Level is the server's verdict on the link.
func (m *Manager) Level() quality.Level { return m.upgrader.level }

// Reading is this end's measurements of the link.
func (m *Manager) Reading() quality.Reading {
	if m.current == nil {
		return quality.Reading{}
	}
	return m.current.meter.Reading()
}

// Schema is that of the newest welcome, or nil.
func (m *Manager) Schema() *schema.Schema { return m.finder.claimer.schema }

// Asleep tells that the match sends nothing until something happens.
func (m *Manager) Asleep() bool { return m.current != nil && m.current.asleep }

// Stats returns the totals.
func (m *Manager) Stats() Stats { return m.stats }

// Start begins to connect.
func (m *Manager) Start(now time.Duration) {
	if !m.finder.routes.usable() {
		m.fail(fmt.Errorf("%w: the token has no endpoint for this transport, so the nodes do not serve it", ErrUnreachable))
		return
	}
	m.lifecycle.disconnect(Connecting, "", now)
	m.finder.start("joining", now)
}

// Deadline is when Advance and Transmit are next needed, while the manager is Active.
func (m *Manager) Deadline() time.Duration {
	deadline := min(m.lifecycle.deadline(), m.finder.deadline(), m.standby.deadline)
	if m.lifecycle.connected() {
		deadline = min(deadline, m.watchdog.deadline(), m.upgrader.deadline)
	}
	if m.current != nil {
		deadline = min(deadline, m.watchdog.pingAt, max(m.current.Deadline(), m.sender.pacedAt()))
	}
	return deadline
}

// Advance acts on the timers that have run out. Call it only while the manager is Active.
func (m *Manager) Advance(now time.Duration) {
	if m.current != nil && m.current.Dead(now) {
		m.ended(m.current, "the link timed out", now)
	}
	if m.lifecycle.connected() {
		if reason := m.watchdog.alarm(now); reason != "" {
			m.reconnect(reason, now)
		} else if now >= m.upgrader.deadline {
			target, reason := m.upgrader.next(now)
			m.finder.try(target, reason, now)
		}
	}
	m.standby.advance(m.lifecycle.connected(), now)
	if now >= m.lifecycle.deadline() {
		m.fail(m.finder.unreachable())
		return
	}
	limit := m.settings.MaxAttempts
	if m.lifecycle.connected() {
		limit = 0
	}
	if attempted, err := m.finder.advance(limit, now); err != nil {
		m.fail(err)
	} else if attempted {
		m.lifecycle.attempting(m.finder.search.attempt(), m.finder.search.reason)
	}
}

// Woke says that a timer which was set to due has fired. A client that was itself held up gets to
// read its socket before it blames the link.
func (m *Manager) Woke(due, now time.Duration) {
	late := now - due - timerSlack
	if late <= 0 {
		return
	}
	m.margin.raise(stallFactor*late, now)
	if m.lifecycle.connected() {
		m.watchdog.postpone(now + min(late, m.settings.Silence))
	}
}

// Opened reports that a dial's handshake is done. One that was closed already is ignored.
func (m *Manager) Opened(id ID, now time.Duration) {
	if m.standby.is(id) {
		m.standby.opened(now)
	} else {
		m.finder.opened(id, now)
	}
}

// Lost reports that a dial failed, or that a link ended. One that was closed already is ignored.
func (m *Manager) Lost(id ID, err error, now time.Duration) {
	if m.standby.is(id) {
		m.standby.failed(now)
	} else if l := m.find(id); l != nil {
		m.ended(l, "the link closed", now)
	} else if m.finder.dialFailed(id, err, now) && refusal.Is(err) {
		m.refused(err, now)
	}
}

// Arrival is an envelope that a link has taken. It is valid until the next Receive.
type Arrival struct {
	Link     *Link
	Envelope *wirev1.Envelope
	// Welcome is set if the envelope answers the claim, and Request is then the resume as it was
	// first sent, or nil after a hello. Early holds packets that overtook the answer.
	Welcome *wirev1.Welcome
	Request *wirev1.Resume
	Early   [][]byte
}

// Receive takes a packet from a link, and reports false if there is nothing more to do with it.
// Otherwise the caller goes on in this order:
//
//  1. Seat, if there is a Welcome.
//  2. If the link is then Current: Heard, ApplyStatus, and the link's Keep once the messages are kept.
//  3. ApplyClose.
//  4. Receive, for each packet that came Early.
func (m *Manager) Receive(id ID, packet []byte, now time.Duration) (Arrival, bool) {
	l := m.find(id)
	if l == nil && !m.standby.is(id) {
		return Arrival{}, false
	}
	if l != nil && reliable.IsHalf(packet) {
		if packet, _ = l.Join(packet); packet == nil {
			return Arrival{}, false
		}
	}
	envelope, err := m.decoder.Decode(packet)
	if err != nil {
		m.stats.Dropped++
		return Arrival{}, false
	}
	if l == nil || len(packet) == 0 || envelope.Control.GetTakeover() != nil {
		m.heardStandby(id, envelope.Control.GetTakeover(), now)
		return Arrival{}, false
	}
	in, claimer := Arrival{Link: l, Envelope: envelope}, &m.finder.claimer
	if l != m.current {
		if welcome := claimer.pending.collect(envelope.Control.GetSchema()); welcome != nil {
			claimer.hold(packet)
			return m.Receive(id, welcome, now)
		}
		in.Welcome = claimer.answer(envelope.Control)
		if in.Welcome != nil && !claimer.learnSchema(in.Welcome, packet) {
			return Arrival{}, false
		}
		if in.Welcome == nil && !endsLink(envelope.Control) {
			// A claim acknowledges nothing that comes before its answer.
			claimer.hold(packet)
			return Arrival{}, false
		}
	}
	switch {
	case l.Receive(envelope, now) != nil:
		m.stats.Dropped++
		return Arrival{}, false
	case in.Welcome != nil:
		in.Request, in.Early = claimer.pending.request, claimer.pending.early
	case l != m.current:
		l.Keep(envelope.Seq, true, now)
	}
	return in, true
}

// heardStandby takes what a standby says on a standby link, which may since have been claimed on.
func (m *Manager) heardStandby(id ID, takeover *wirev1.Takeover, now time.Duration) {
	claim := m.finder.claimer.pending
	switch {
	case m.standby.is(id) && takeover.GetEpoch() > m.epoch && !m.finder.refusing():
		// The old owner can commit nothing more, so its link is of no use even if it works.
		const reason = "the match has moved to its standby"
		m.dropCurrent()
		m.finder.adopt(m.standby.take(), m.standby.roundTrip, reason, now)
		m.reconnect(reason, now)
	case m.standby.is(id):
		m.standby.answered(now)
	case takeover != nil && claim != nil && claim.link.id == id:
		// The notice is repeated until a claim arrives.
		m.finder.claimer.send(now)
	}
}

func endsLink(control *wirev1.Control) bool {
	return control.GetRedirect() != nil || control.GetClose() != nil
}

// Seat makes the link whose claim was answered the current one.
func (m *Manager) Seat(answer Arrival, now time.Duration) {
	l, reason := m.finder.claimAnswered()
	m.dropCurrent()
	m.current, m.epoch = l, answer.Welcome.Epoch
	m.finder.tickPeriod = time.Second / time.Duration(answer.Welcome.TickRate)
	if slices.Contains(answer.Welcome.Features, wirev1.Feature_FEATURE_HALVES) {
		l.AllowHalves()
	}
	// Whatever ended the old link, such as a change of network, may have ended this one too.
	m.standby.stop()
	m.watchdog.reset(now)
	m.upgrader.reset(l.target, now)
	resumed := answer.Request != nil
	if resumed {
		m.stats.Resumes++
	}
	m.lifecycle.seatHold = time.Duration(answer.Welcome.SeatHoldMs) * time.Millisecond
	m.lifecycle.set(Status{State: Connected, Resumed: resumed, Reason: reason})
}

// Heard takes an envelope from the current link as a sign of life, which may end a false alarm.
func (m *Manager) Heard(envelope *wirev1.Envelope, now time.Duration) {
	works := !endsLink(envelope.Control) && m.watchdog.heard(envelope.Ack, now)
	if works && !m.lifecycle.connected() {
		m.cameBack(now)
	}
	m.current.meter.Update(&m.settings.Quality, m.current, now)
}

func (m *Manager) cameBack(now time.Duration) {
	if !m.finder.search.claimed {
		m.finder.stop()
		if now-m.lifecycle.disconnectedAt >= longOutage+4*m.margin.at(now) {
			m.finder.try(m.current.target, "a fresh link after an outage", now)
		}
		m.margin.raise(m.margin.at(now)+m.settings.Silence/2, now)
	}
	m.lifecycle.set(Status{State: Connected, Resumed: true, Reason: "the link came back"})
}

// ApplyStatus takes the server's status, if any, from the current link. It reports whether Level
// has changed.
func (m *Manager) ApplyStatus(status *wirev1.Status, now time.Duration) bool {
	if status.GetRevision() <= m.current.revision {
		return false
	}
	m.current.revision, m.current.asleep = status.Revision, status.Asleep
	if hashes := status.Directions.GetCertificateHashes(); len(hashes) > 0 {
		m.sender.network.Trust(hashes)
	}
	m.finder.routes.setStandby(token.EndpointOf(status.Standby))
	m.standby.aim(status.Standby, m.current.target.Kind, now)
	return m.upgrader.setLevel(quality.Level(min(max(status.Level, 0), wirev1.Level_LEVEL_BAD)), now)
}

// ApplyClose ends a link, if a control message from it holds a redirect or a close.
func (m *Manager) ApplyClose(l *Link, control *wirev1.Control, now time.Duration) {
	if !endsLink(control) || !m.Active() {
		return
	}
	// Without an acknowledgement the server would go on repeating itself.
	m.sender.send(l, now)
	if control.Redirect != nil {
		m.redirected(l, control.Redirect.To, now)
		return
	}
	err, detail := refusal.OfReason(control.Close.Reason), control.Close.Detail
	if err != nil && detail != "" {
		err = fmt.Errorf("%w: %s", err, detail)
	}
	switch {
	case err == nil:
		m.ended(l, cmp.Or(detail, "the server closed the link"), now)
	case l == m.current:
		m.fail(err)
	default:
		m.refused(err, now)
	}
}

func (m *Manager) redirected(l *Link, route *wirev1.Route, now time.Duration) {
	to := token.EndpointOf(route)
	m.finder.routes.setRedirect(to)
	if !l.target.same(Target{to, l.target.Kind}) {
		m.finder.routes.avoid(l.target, now)
	}
	if l == m.current {
		m.finder.hurry(now)
	}
	m.ended(l, "the match is moving to another node", now)
	m.finder.follow(to)
	if m.standby.leadsTo(route.GetStandbyId()) {
		m.finder.hold(now + takeoverWait)
	}
}

// Outgoing is what play has to put in a packet.
type Outgoing struct {
	// Inputs, if set, leave at once. The rest waits for a packet to ride in.
	Inputs           *wirev1.Inputs
	SnapshotAck      snapshot.Stamp
	WantFullSnapshot bool
}

// Transmit sends all that is due on the current link, of which there must be one.
func (m *Manager) Transmit(out Outgoing, now time.Duration) {
	interval := pingInterval
	if !m.lifecycle.connected() {
		interval = m.settings.ClaimInterval
	}
	l, e := m.current, &m.sender.envelope
	e.Inputs, e.Ping = out.Inputs, m.watchdog.ping(interval, now)
	for e.Inputs != nil || e.Ping || (now >= m.sender.pacedAt() && l.Due(now)) {
		e.SnapshotAck, e.SnapshotAckRevision, e.WantFullSnapshot = out.SnapshotAck.Tick(), out.SnapshotAck.Revision(), out.WantFullSnapshot
		m.sender.send(l, now)
		m.watchdog.sent(l, now)
	}
	m.watchdog.rest(l.asleep && !l.Expecting() && m.lifecycle.connected(), l.RTT(), now)
}

// SendClose tells the server once that the client is going, if there is a link to tell it on.
func (m *Manager) SendClose(reason wirev1.CloseReason, now time.Duration) {
	if m.current != nil {
		m.sender.sendControl(m.current, &wirev1.Control{Close: &wirev1.Close{Reason: reason}}, now)
	}
}

// Close closes every link and dial, and enters the state Closed.
func (m *Manager) Close(reason string) { m.finish(Status{State: Closed, Reason: reason}) }

// End is Close for a match that has ended.
func (m *Manager) End(end *wirev1.End) {
	m.finish(Status{State: Closed, Reason: end.Reason, EndReason: end.Reason, Result: end.Result})
}

func (m *Manager) fail(err error) {
	status := Status{State: Failed, Reason: err.Error(), Err: err, EndReason: refusal.EndReason(err)}
	if status.EndReason != "" {
		// Apps may compare it with ==.
		status.Err = refusal.ErrMatchOver
	}
	m.finish(status)
}

func (m *Manager) finish(status Status) {
	m.finder.stop()
	m.standby.stop()
	m.dropCurrent()
	m.lifecycle.set(status)
}

// find returns the current link or that of the claim, or nil.
func (m *Manager) find(id ID) *Link {
	if m.current != nil && m.current.id == id {
		return m.current
	}
	if claim := m.finder.claimer.pending; claim != nil && claim.link.id == id {
		return claim.link
	}
	return nil
}

func (m *Manager) dropCurrent() {
	if m.current != nil {
		m.sender.network.Close(m.current.id)
		m.current = nil
	}
}

// ended drops the current link or that of the claim, and sees that another is sought.
func (m *Manager) ended(l *Link, reason string, now time.Duration) {
	if l != m.current {
		m.finder.claimFailed(now)
		return
	}
	m.dropCurrent()
	// A claim that succeeds ends the old link, and that is no trouble.
	if m.finder.claimer.pending == nil {
		m.reconnect(reason, now)
	}
}

// reconnect looks for another link, and sees that the app is told.
func (m *Manager) reconnect(reason string, now time.Duration) {
	m.finder.start(reason, now)
	if !m.lifecycle.connected() {
		return
	}
	m.lifecycle.disconnect(Reconnecting, reason, now)
	if m.standby.works() {
		// Either the owner is still there, or the standby is about to speak.
		m.finder.follow(m.Target().Endpoint)
	}
	// A first attempt that is due will tell it.
	if s := m.finder.search; s.attempts > 0 || s.attemptAt > now {
		m.lifecycle.attempting(s.attempt(), reason)
	}
}

// refused takes a refusal that came from a dial or a claim, and so not over the current link.
func (m *Manager) refused(err error, now time.Duration) {
	switch {
	case errors.Is(err, refusal.ErrCannotWake) && m.lifecycle.status.State == Reconnecting:
		// The nodes are being replaced, and one that can load the match may be next.
	case m.current == nil:
		m.fail(err)
	case m.lifecycle.connected():
		m.finder.stop()
	default:
		m.finder.refuse(err, now)
	}
}
