package machine

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/rally/rally/internal/netcode/quality"
	"github.com/rally/rally/internal/netcode/reliable"
	"github.com/rally/rally/internal/netcode/snapshot"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// Receive takes an envelope from a link, and keeps no reference to it.
func (m *Machine) Receive(id LinkID, packet []byte, now time.Duration) {
	c := m.connection(id)
	if c == nil {
		return
	}
	envelope, err := m.decoder.Decode(packet)
	if err == nil && !m.admits(c, envelope.Control) {
		m.search.claim.hold(packet)
		return
	}
	if err != nil || c.Receive(envelope, now) != nil {
		m.stats.Dropped++
		return
	}
	control := envelope.Control
	var early [][]byte
	if w := cmp.Or(control.GetWelcome(), control.GetResumed()); c != m.current && m.answers(w) {
		early = m.search.claim.early
		m.seat(w, now)
	}
	if c == m.current {
		m.take(envelope, now)
	} else {
		c.Keep(envelope.Seq, true, now)
	}
	switch {
	case control == nil || !m.active():
	case control.Redirect != nil:
		m.redirected(c, endpointOf(control.Redirect.To), now)
	case control.Close != nil:
		m.closedByServer(c, control.Close, now)
	}
	for _, packet := range early {
		m.Receive(id, packet, now)
	}
	m.Advance(now)
}

// admits keeps a claim from acknowledging anything that comes before its answer.
func (m *Machine) admits(c *connection, control *wirev1.Control) bool {
	return c == m.current || m.answers(cmp.Or(control.GetWelcome(), control.GetResumed())) ||
		control.GetRedirect() != nil || control.GetClose() != nil
}

// take applies an envelope from the current link.
func (m *Machine) take(envelope *wirev1.Envelope, now time.Duration) {
	c := m.current
	if control := envelope.Control; control.GetRedirect() == nil && control.GetClose() == nil {
		m.heard(envelope.Ack, now)
	}
	c.meter.Update(&m.settings.Quality, c, now)
	if control := envelope.Control; control != nil {
		m.takeRound(control.Start)
		m.takeRound(control.Reset_)
		m.takeStatus(control.Status, now)
		m.end = cmp.Or(m.end, control.End)
	}
	if m.inbox.Accept(envelope.Messages) == nil {
		// With no inputs to ride on, a snapshot's acknowledgement needs a packet of its own.
		c.Keep(envelope.Seq, reliable.WantsAck(envelope) || (envelope.Snapshot != nil && !m.sendsInputs()), now)
	} else {
		m.stats.Dropped++
	}
	if envelope.Report != nil {
		m.takeReport(envelope.Report, now)
	}
	m.drainInbox(m.end != nil)
	if envelope.Snapshot != nil {
		m.takeSnapshot(envelope.Snapshot, now)
	}
	c.SetPosition(m.inbox.Position(), now)
	if m.end != nil && m.inbox.Position() >= m.end.LastMessage {
		m.farewell(wirev1.CloseReason_CLOSE_REASON_UNSPECIFIED, 1, now)
		m.finish(Status{State: Closed, Reason: m.end.Reason, Result: m.end.Result})
	}
}

func (m *Machine) takeRound(round *wirev1.Round) {
	if round.GetRound() <= m.round || round.GetMatchId() != m.welcome.MatchId {
		return
	}
	if m.round > 0 {
		m.inputs.forget()
	}
	m.round = round.Round
	m.app.Round(int(m.round))
}

func (m *Machine) takeStatus(status *wirev1.Status, now time.Duration) {
	if status.GetRevision() <= m.current.revision {
		return
	}
	m.current.revision = status.Revision
	m.routes.standby = endpointOf(status.Standby)
	m.routes.learn(m.routes.standby)
	level := quality.Level(min(max(status.Level, 0), wirev1.Level_LEVEL_BAD))
	if level == m.level {
		return
	}
	m.level = level
	if !m.wantsUDP() {
		m.watch.improveAt = m.nextImprovement(now)
	}
	m.app.Level(m.Quality())
}

func (m *Machine) takeReport(report *wirev1.InputReport, now time.Duration) {
	c := m.current
	if report.Tick <= c.reported {
		return
	}
	c.reported = report.Tick
	if report.MissedInputs > c.missed {
		m.stats.InputsMissed += report.MissedInputs - c.missed
		c.missed = report.MissedInputs
	}
	m.steer(report, now)
}

func (m *Machine) takeSnapshot(s *wirev1.Snapshot, now time.Duration) {
	c := m.current
	if s.Epoch != m.welcome.Epoch || s.Tick <= m.view.Tick() || (c.wantFull && s.BaseTick != 0) {
		return
	}
	header := snapshot.Header{Tick: s.Tick, Base: s.BaseTick, Hash: s.Hash, Partial: s.Partial}
	body, complete, err := c.assembler.Add(now, header, s.Fragment, s.Fragments, s.Body)
	if err != nil {
		m.stats.Dropped++
	}
	if !complete {
		return
	}
	err = m.view.Apply(header, body)
	if c.wantFull = err != nil; c.wantFull {
		if errors.Is(err, snapshot.ErrHash) {
			m.stats.HashMismatches++
		}
		return
	}
	c.applied = s.Tick
	m.stats.Snapshots++
	m.playout.arrived(now-m.clock.timeOf(s.Tick), m.level, now)
	m.app.Snapshot(s.Epoch, s.Tick, m.view.Entities())
}

func (m *Machine) closedByServer(c *connection, closing *wirev1.Close, now time.Duration) {
	m.pack(c, now)
	err := refusals[closing.Reason]
	if err == nil {
		m.linkEnded(c, cmp.Or(closing.Detail, "the server closed the link"), now)
		return
	}
	if closing.Detail != "" {
		err = fmt.Errorf("%w: %s", err, closing.Detail)
	}
	if c == m.current {
		m.fail(err)
	} else {
		m.refuse(err, now)
	}
}
