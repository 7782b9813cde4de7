// Package machine is the Go client as a state machine, without goroutines, clocks or sockets. It
// joins a link.Manager, which keeps the seat on a link, to a play.Session, which plays on it. The
// two do not know each other, and this package sets the order in which they act.
//
// Every `now` is the time since an origin of the caller's choice. After any call, the caller owes a
// call to Advance or Woke at Deadline.
package machine

import (
	"time"

	"github.com/rally/rally/client/internal/link"
	"github.com/rally/rally/client/internal/play"
	"github.com/rally/rally/internal/auth/token"
	"github.com/rally/rally/internal/netcode/quality"
	"github.com/rally/rally/internal/netcode/reliable"
	"github.com/rally/rally/internal/sim/schema"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// leaveCopies is how often a leave is sent, since nothing answers it.
const leaveCopies = 3

// App is told what happens, in order. Its methods must not call the Machine, and may keep their arguments.
type App interface {
	play.App
	Status(link.Status)
	// Schema comes before each link's first snapshot. It is nil for a game that has none.
	Schema(*schema.Schema)
	Level(quality.Level, quality.Reading)
}

// Stats are totals over all links.
type Stats struct {
	play.Stats
	Resumes uint64
}

// Machine is one session with one match. It is not safe for concurrent use.
type Machine struct {
	app App
	// While links has a current link, that is the one to which session is attached.
	links   *link.Manager
	session *play.Session
}

// New returns an idle machine. The seed decides its session id and the jitter of its back-off.
func New(settings link.Settings, endpoints []token.Endpoint, network link.Network, app App, seed uint64) *Machine {
	m := &Machine{app: app, session: play.NewSession(app)}
	m.links = link.NewManager(link.Config{
		Settings: settings, Endpoints: endpoints, Network: network,
		Progress: m.session.Progress, Notify: m.notify, Seed: seed,
	})
	return m
}

// notify sees that a final status is the last that the app is told.
func (m *Machine) notify(status link.Status) {
	if status.State.Final() {
		m.session.Close()
	}
	m.app.Status(status)
}

// Start begins to connect.
func (m *Machine) Start(now time.Duration) {
	m.links.Start(now)
	m.Advance(now)
}

// Close ends the session. The server holds the seat for a while, unless the player leaves.
func (m *Machine) Close(leave bool, now time.Duration) {
	switch {
	case !m.links.Active():
	case leave:
		for range leaveCopies {
			m.links.SendClose(wirev1.CloseReason_CLOSE_REASON_LEAVE, now)
		}
		m.links.Close("left")
	default:
		m.links.Close("closed")
	}
}

// Deadline is when Advance is next needed.
func (m *Machine) Deadline() time.Duration {
	if !m.links.Active() {
		return reliable.Never
	}
	return min(m.links.Deadline(), m.session.Deadline())
}

// Advance does all that is due.
func (m *Machine) Advance(now time.Duration) {
	if m.links.Active() {
		m.links.Advance(now)
	}
	if m.links.Active() {
		m.transmit(now)
	}
}

// Woke is Advance for a timer that was set to due.
func (m *Machine) Woke(due, now time.Duration) {
	m.links.Woke(due, now)
	m.Advance(now)
}

func (m *Machine) transmit(now time.Duration) {
	current := m.links.Current()
	if current == nil {
		m.session.Advance(nil, now)
		return
	}
	out := link.Outgoing{Inputs: m.session.Advance(current.Conn, now)}
	out.SnapshotAck, out.WantFullSnapshot = m.session.SnapshotAck()
	m.links.Transmit(out, now)
}

// Opened reports that a dial's handshake is done. One that was closed already is ignored.
func (m *Machine) Opened(id link.ID, now time.Duration) { m.links.Opened(id, now) }

// Lost reports that a dial failed, or that a link ended. One that was closed already is ignored.
func (m *Machine) Lost(id link.ID, err error, now time.Duration) {
	m.links.Lost(id, err, now)
	m.Advance(now)
}

// Receive takes a packet from a link, and keeps no reference to it.
func (m *Machine) Receive(id link.ID, packet []byte, now time.Duration) {
	in, ok := m.links.Receive(id, packet, now)
	if !ok {
		return
	}
	if in.Welcome != nil {
		// The app hears that it is connected before it hears of a gap.
		m.app.Schema(m.links.Schema())
		gap := m.session.Attach(in.Link.Conn, in.Welcome, in.Request)
		m.links.Seat(in, now)
		if gap {
			m.session.Resync()
		}
	}
	if in.Link == m.links.Current() {
		m.apply(in.Link.Conn, in.Envelope, now)
	}
	m.links.ApplyClose(in.Link, in.Envelope.Control, now)
	for _, early := range in.Early {
		m.Receive(id, early, now)
	}
	m.Advance(now)
}

// apply takes an envelope from the link that holds the seat.
func (m *Machine) apply(conn *reliable.Conn, envelope *wirev1.Envelope, now time.Duration) {
	m.links.Heard(envelope, now)
	if control := envelope.Control; control != nil {
		m.session.ApplyControl(control)
		if m.links.ApplyStatus(control.Status, now) {
			m.app.Level(m.Quality())
		}
		m.session.SetAsleep(m.links.Asleep())
	}
	m.session.Receive(conn, envelope, m.links.Level(), now)
	if end := m.session.End(); end != nil {
		m.links.SendClose(wirev1.CloseReason_CLOSE_REASON_UNSPECIFIED, now)
		m.links.End(end)
	}
}

// Deliver hands over the messages that were held back while the app was busy.
func (m *Machine) Deliver(now time.Duration) {
	position := m.session.Deliver()
	if current := m.links.Current(); current != nil {
		current.SetPosition(position, now)
	}
}

// Send queues a copy of a command, and returns its number.
func (m *Machine) Send(payload []byte, now time.Duration) (uint64, error) {
	number, err := m.session.Send(payload)
	if err == nil {
		m.transmit(now)
	}
	return number, err
}

// ReportHash gives the server a lockstep state's hash to check.
func (m *Machine) ReportHash(tick uint64, hash uint32, now time.Duration) error {
	err := m.session.ReportHash(tick, hash)
	if err == nil {
		m.transmit(now)
	}
	return err
}

// SetInput is play.Session.SetInput.
func (m *Machine) SetInput(data []byte, viewTick uint64) error {
	return m.session.SetInput(data, viewTick)
}

// InputsAfter is play.Session.InputsAfter.
func (m *Machine) InputsAfter(tick uint64) [][]byte { return m.session.InputsAfter(tick) }

// ViewTick is play.Session.ViewTick, at the link's level.
func (m *Machine) ViewTick(now time.Duration) float64 {
	return m.session.ViewTick(m.links.Level(), now)
}

// Welcome describes the match. It is nil before the first welcome, and must not be changed.
func (m *Machine) Welcome() *wirev1.Welcome { return m.session.Welcome() }

// Backlog is the number of commands that are not known to have committed.
func (m *Machine) Backlog() int { return m.session.Backlog() }

// Status is the present one.
func (m *Machine) Status() link.Status { return m.links.Status() }

// Target is where the newest link to hold the seat went.
func (m *Machine) Target() link.Target { return m.links.Target() }

// Quality is the server's verdict on the link, with this end's measurements.
func (m *Machine) Quality() (quality.Level, quality.Reading) {
	return m.links.Level(), m.links.Reading()
}

// Stats returns the totals.
func (m *Machine) Stats() Stats {
	links := m.links.Stats()
	stats := Stats{Stats: m.session.Stats(), Resumes: links.Resumes}
	stats.Dropped += links.Dropped
	return stats
}
