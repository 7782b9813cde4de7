// Package machine is the Go client as a state machine, without goroutines, clocks or sockets.
//
// Every `now` is the time since an origin of the caller's choice. After any call, the caller owes a
// call to Advance or Woke at Deadline.
package machine

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/netcode/quality"
	"github.com/rally/rally/internal/netcode/reliable"
	"github.com/rally/rally/internal/netcode/snapshot"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

const (
	// defaultSeatHold stands in until a welcome says how long the server holds a seat.
	defaultSeatHold = 30 * time.Second
	// leaveCopies is how often a farewell is sent, since nothing answers it.
	leaveCopies = 3
)

// Machine is one session with one match. It is not safe for concurrent use.
type Machine struct {
	settings Settings
	network  Network
	app      App
	random   *rand.Rand

	status Status
	// troubled is when the client began to connect or reconnect.
	troubled time.Duration
	stats    Stats

	session, generation uint64
	// welcome is the newest, and nil before the first.
	welcome *wirev1.Welcome
	end     *wirev1.End
	round   uint32

	routes routes
	// current holds the seat, as far as the client knows. It is nil between links.
	current *connection
	// search is nil unless another link is being sought.
	search   *search
	watch    watch
	patience patience
	lastID   LinkID

	outbox   reliable.Outbox
	inbox    reliable.Inbox
	lockstep lockstep
	view     snapshot.Decoder
	level    quality.Level
	clock    clock
	inputs   inputs
	playout  playout

	decoder reliable.Decoder
	sender  sender
}

// connection is an open link.
type connection struct {
	*reliable.Conn
	id     LinkID
	target Target

	meter     quality.Meter
	assembler snapshot.Assembler
	// applied is the tick of the newest snapshot from this link.
	applied  uint64
	wantFull bool
	revision uint32
	// reported and missed are from the newest input report.
	reported, missed uint64
}

// New returns an idle machine. The seed decides its session id and the jitter of its back-off.
func New(settings Settings, endpoints []token.Endpoint, network Network, app App, seed uint64) *Machine {
	m := &Machine{settings: settings, network: network, app: app, routes: routes{known: endpoints}}
	m.random = rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // A session id is no secret.
	m.session = m.random.Uint64() | 1
	return m
}

// Start begins to connect.
func (m *Machine) Start(now time.Duration) {
	if len(m.targets(m.routes.known, true)) == 0 {
		m.fail(fmt.Errorf("%w: the token has no endpoint for this transport", ErrUnreachable))
		return
	}
	m.status, m.troubled = Status{State: Connecting}, now
	m.search = &search{began: now, next: now, reason: "joining"}
	m.Advance(now)
}

// Advance does all that is due.
func (m *Machine) Advance(now time.Duration) {
	if !m.active() {
		return
	}
	m.watchLink(now)
	if m.status.State != Connected && now >= m.giveUpAt() {
		m.giveUp()
	}
	if m.search != nil {
		m.advanceSearch(now)
	}
	if m.active() {
		m.transmit(now)
	}
}

// Deadline is when Advance is next needed.
func (m *Machine) Deadline() time.Duration {
	if !m.active() {
		return never
	}
	deadline := min(m.watchDeadline(), m.sendDeadline())
	if m.search != nil {
		deadline = min(deadline, m.search.deadline())
	}
	if m.status.State != Connected {
		deadline = min(deadline, m.giveUpAt())
	}
	return deadline
}

// Close ends the session. The server holds the seat for a while, unless the player leaves.
func (m *Machine) Close(leave bool, now time.Duration) {
	if !m.active() {
		return
	}
	reason := "closed"
	if leave {
		reason = "left"
		m.farewell(wirev1.CloseReason_CLOSE_REASON_LEAVE, leaveCopies, now)
	}
	m.finish(Status{State: Closed, Reason: reason})
}

// Status is the last that the app was told.
func (m *Machine) Status() Status { return m.status }

// Stats returns the totals.
func (m *Machine) Stats() Stats { return m.stats }

// Welcome describes the match. It is nil before the first welcome, and must not be changed.
func (m *Machine) Welcome() *wirev1.Welcome { return m.welcome }

// Target is where the newest link to hold the seat went.
func (m *Machine) Target() Target { return m.routes.last }

// Quality is the server's verdict on the link, with this end's measurements.
func (m *Machine) Quality() (quality.Level, quality.Reading) {
	if m.current == nil {
		return m.level, quality.Reading{}
	}
	return m.level, m.current.meter.Reading()
}

func (m *Machine) active() bool { return m.status.State != Idle && m.status.State < Failed }

func (m *Machine) setStatus(status Status) {
	m.status = status
	m.app.Status(status)
}

func (m *Machine) giveUpAt() time.Duration {
	held := time.Duration(m.welcome.GetSeatHoldMs()) * time.Millisecond
	return m.troubled + cmp.Or(m.settings.GiveUpAfter, held, defaultSeatHold)
}

func (m *Machine) giveUp() {
	cause := "no answer"
	if m.search != nil && m.search.failure != nil {
		cause = m.search.failure.Error()
	}
	m.fail(fmt.Errorf("%w: %s", ErrUnreachable, cause))
}

func (m *Machine) fail(err error) { m.finish(Status{State: Failed, Reason: err.Error(), Err: err}) }

func (m *Machine) finish(status Status) {
	m.drainInbox(true)
	m.stopSearch()
	m.dropCurrent()
	m.setStatus(status)
}

func (m *Machine) dropCurrent() {
	if m.current != nil {
		m.network.Close(m.current.id)
		m.current = nil
	}
}
