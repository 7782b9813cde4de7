// Package sessiontest is a bare client for tests of the server. It makes no choices: the test says
// when to open a link, and carries the packets.
package sessiontest

import (
	"strings"
	"time"

	"github.com/rally/rally/internal/netcode/reliable"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

const claimInterval = 250 * time.Millisecond

// Player is one run of an app.
type Player struct {
	Session uint64
	// Events are the payloads handed over. Story has "welcome", "resumed", "resync" and, for each
	// run of events, "events", in the order that the app saw them.
	Events [][]byte
	Story  []string

	generation uint64
	welcomed   bool
	outbox     reliable.Outbox
	inbox      reliable.Inbox
}

// Send queues a command.
func (p *Player) Send(payload []byte) {
	if _, err := p.outbox.Push(reliable.Message{Payload: payload}); err != nil {
		panic(err)
	}
}

// Pending is the number of commands that are not known to have committed.
func (p *Player) Pending() int { return p.outbox.Len() }

// Told is the Story in one string.
func (p *Player) Told() string { return strings.Join(p.Story, " ") }

// Link is a player's end of one link.
type Link struct {
	*reliable.Conn
	// Welcome is the answer to the link's claim, and Goodbye its close or redirect.
	Welcome *wirev1.Welcome
	Goodbye *wirev1.Control
	// Controls, Snapshots and Report are what came after the welcome.
	Controls  []*wirev1.Control
	Snapshots []*wirev1.Snapshot
	Report    *wirev1.InputReport
	// Claim is the hello or resume, which a test may change before the first Flush.
	Claim *wirev1.Control

	player     *Player
	generation uint64
	send       func([]byte)
	claimAt    time.Duration
}

// Open starts a link, which says hello or resume. From then on, earlier links hand the app nothing.
func (p *Player) Open(send func(envelope []byte), now time.Duration) *Link {
	p.generation++
	settings := reliable.DefaultSettings()
	settings.MaxRate = 150 << 10 // within the server's limit on packets
	l := &Link{Conn: reliable.NewConn(&settings, now), player: p, generation: p.generation, send: send, claimAt: now}
	l.Claim = &wirev1.Control{Hello: &wirev1.Hello{Version: reliable.Version, Session: p.Session, Generation: p.generation}}
	if p.welcomed {
		l.Claim = &wirev1.Control{Resume: &wirev1.Resume{
			Version: reliable.Version, Session: p.Session, Generation: p.generation, Position: p.inbox.Position(),
			FirstPending: p.outbox.Position() + 1, PendingCount: uint32(p.outbox.Len()),
		}}
		l.Attach(&p.outbox)
	}
	return l
}

// Flush sends what is due.
func (l *Link) Flush(now time.Duration) {
	switch {
	case l.Goodbye != nil:
	case l.Welcome != nil:
		for l.Due(now) {
			l.Send(new(wirev1.Envelope), now)
		}
	case now >= l.claimAt:
		l.claimAt = now + claimInterval
		l.Send(&wirev1.Envelope{Control: l.Claim}, now)
	}
}

// Send sends an envelope with the test's own parts.
func (l *Link) Send(envelope *wirev1.Envelope, now time.Duration) { l.send(l.Pack(nil, envelope, now)) }

// Receive takes a packet from the server, and keeps references to it. It fails on one that no
// server should send.
func (l *Link) Receive(packet []byte, now time.Duration) error {
	envelope, err := new(reliable.Decoder).Decode(packet)
	if err != nil {
		return err
	}
	control, p := envelope.Control, l.player
	if control.GetClose() != nil || control.GetRedirect() != nil {
		l.Goodbye = control
	}
	if l.Goodbye != nil || l.generation != p.generation || l.Welcome == nil && !l.takeWelcome(control) {
		return nil
	}
	if l.Conn.Receive(envelope, now) != nil {
		return nil //nolint:nilerr // The network made a copy.
	}
	if err := p.inbox.Accept(envelope.Messages); err != nil {
		return err
	}
	l.Keep(envelope.Seq, reliable.WantsAck(envelope), now)
	for message, ok := p.inbox.Pop(); ok; message, ok = p.inbox.Pop() {
		if p.Story[len(p.Story)-1] != "events" {
			p.Story = append(p.Story, "events")
		}
		p.Events = append(p.Events, message.Payload)
		p.inbox.Commit(message.Number)
	}
	l.SetPosition(p.inbox.Position(), now)
	l.record(envelope)
	return nil
}

func (l *Link) record(envelope *wirev1.Envelope) {
	if envelope.Control != nil {
		l.Controls = append(l.Controls, envelope.Control)
	}
	if envelope.Snapshot != nil {
		l.Snapshots = append(l.Snapshots, envelope.Snapshot)
	}
	if envelope.Report != nil {
		l.Report = envelope.Report
	}
}

func (l *Link) takeWelcome(control *wirev1.Control) bool {
	p := l.player
	switch {
	case control.GetWelcome() != nil:
		l.Welcome, p.welcomed = control.Welcome, true
		p.Story = append(p.Story, "welcome")
		p.outbox.Renumber(l.Welcome.NextCommand)
		l.Attach(&p.outbox)
	case control.GetResumed() != nil:
		l.Welcome = control.Resumed
		p.Story = append(p.Story, "resumed")
	default:
		return false
	}
	if l.Welcome.Resync {
		p.Story = append(p.Story, "resync")
	}
	p.inbox.Reset(l.Welcome.NextMessage)
	return true
}

// Reason is why the server closed the link, or -1 if it has not.
func (l *Link) Reason() wirev1.CloseReason {
	if l.Goodbye.GetClose() == nil {
		return -1
	}
	return l.Goodbye.Close.Reason
}
