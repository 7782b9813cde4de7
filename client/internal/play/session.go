// Package play is a client's side of a match, on whichever link holds its seat. It knows nothing of
// how links are found.
//
// [Session] is the entry. It joins one part for each kind of traffic: a channel for commands and
// events, inputs with the clock that times them, and snapshots with the playout that shows them.
//
// Its types are state machines without goroutines, clocks or sockets. Every `now` is the time since
// an origin of the caller's choice.
package play

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/rally/rally/game"
	"github.com/rally/rally/internal/netcode/quality"
	"github.com/rally/rally/internal/netcode/reliable"
	"github.com/rally/rally/internal/netcode/snapshot"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// Why an input or a command is not taken.
var (
	ErrTooLarge  = errors.New("too large")
	ErrBacklog   = errors.New("too many commands are waiting for the server")
	ErrSpectator = errors.New("a spectator cannot play")
	ErrClosed    = errors.New("the client is closed")
)

// App is told what happens in the match, in order. Its methods must not call the Session, and may
// keep their arguments.
type App interface {
	Receiver
	Round(number int)
	Snapshot(epoch, tick uint64, entities []snapshot.Entity)
}

// Stats are totals over all links.
type Stats struct {
	Resyncs, HashMismatches  uint64
	InputsSent, InputsMissed uint64
	// Snapshots counts lockstep frames too.
	Snapshots, EntityUpdates uint64
	// Dropped counts envelopes with a part that was malformed or could not be kept.
	Dropped uint64
}

// Session is all of a client's play that outlasts a link. It is not safe for concurrent use.
type Session struct {
	app App
	// welcome is the newest, and nil before the first.
	welcome *wirev1.Welcome
	// round is 0 before the game has started. It only rises, but for the first that is named after a
	// resync, since a match that was rewound may be in an earlier one.
	round        uint32
	roundMayFall bool
	// end is the first that came. The session is over once the messages that it names have.
	end    *wirev1.End
	closed bool
	// unkept counts the envelopes whose messages the inbox did not take.
	unkept uint64

	channel   channel
	inputs    inputs
	snapshots snapshots
	playout   playout
}

// NewSession returns a session that awaits its first Attach.
func NewSession(app App) *Session { return &Session{app: app, channel: channel{app: app}} }

// Welcome describes the match. It is nil before the first Attach, and must not be changed.
func (s *Session) Welcome() *wirev1.Welcome { return s.welcome }

// Backlog is the number of commands that are not known to have committed.
func (s *Session) Backlog() int { return s.channel.outbox.Len() }

// Stats returns the totals.
func (s *Session) Stats() Stats {
	return Stats{
		Resyncs: s.channel.resyncs, HashMismatches: s.snapshots.hashMismatches,
		InputsSent: s.inputs.sent, InputsMissed: s.inputs.missed,
		Snapshots: s.snapshots.applied + s.channel.frames, EntityUpdates: s.snapshots.updates, Dropped: s.unkept + s.snapshots.malformed,
	}
}

// Progress is the part of a resume that says where play stands. It is nil before the first Attach.
func (s *Session) Progress() *wirev1.Resume {
	if s.welcome == nil {
		return nil
	}
	outbox := &s.channel.outbox
	return &wirev1.Resume{
		Position: s.channel.inbox.Position(), SnapshotEpoch: s.snapshots.epoch, SnapshotTick: s.snapshots.view.Tick(),
		FirstPending: outbox.Position() + 1, PendingCount: uint32(outbox.Len()),
	}
}

// Attach moves play to a link that was welcomed. The request is the Progress with which that link
// first claimed the seat. If messages were lost it reports a gap, and the caller owes a Resync.
func (s *Session) Attach(conn *reliable.Conn, w *wirev1.Welcome, request *wirev1.Resume) (gap bool) {
	if s.welcome == nil || s.welcome.Epoch != w.Epoch {
		ticks := newTimeline(w.TickRate)
		s.inputs.newEpoch(ticks)
		s.snapshots.newEpoch(w.Epoch)
		s.playout = playout{timeline: ticks, interval: time.Second / time.Duration(max(w.SnapshotRate, 1))}
	}
	s.welcome, s.roundMayFall = w, s.roundMayFall || w.Resync
	features := reliable.FeaturesOf(w.Features...)
	s.inputs.newLink(features)
	s.snapshots.newLink(features)
	gap = s.channel.align(w, request)
	conn.Attach(&s.channel.outbox)
	return gap
}

// Resync tells the app that it has missed messages.
func (s *Session) Resync() { s.channel.resync() }

// SetAsleep says whether the match has a use for inputs, and a tick after its last.
func (s *Session) SetAsleep(asleep bool) { s.inputs.asleep = asleep }

// ApplyControl takes the start, reset and end of a control message, before the rest of its envelope.
func (s *Session) ApplyControl(control *wirev1.Control) {
	s.beginRound(control.Start)
	s.beginRound(control.Reset_)
	if s.end == nil && control.End != nil {
		s.end, s.inputs.stopped = control.End, true
	}
}

func (s *Session) beginRound(round *wirev1.Round) {
	if round.GetRound() == 0 || round.MatchId != s.welcome.MatchId {
		return
	}
	isNew := round.Round > s.round || s.roundMayFall && round.Round < s.round
	s.roundMayFall = false
	if !isNew {
		return
	}
	if s.round > 0 {
		s.inputs.history.clear()
	}
	s.round = round.Round
	s.app.Round(int(s.round))
}

// Receive takes the messages, report and snapshot of an envelope from the attached link, and
// acknowledges it if its messages were kept.
func (s *Session) Receive(conn *reliable.Conn, envelope *wirev1.Envelope, level quality.Level, now time.Duration) {
	if s.channel.inbox.Accept(envelope.Messages) == nil {
		// With no inputs to ride on, a snapshot's acknowledgement needs a packet of its own.
		conn.Keep(envelope.Seq, reliable.WantsAck(envelope) || (envelope.Snapshot != nil && !s.inputs.running()), now)
	} else {
		s.unkept++
	}
	if envelope.Report != nil {
		s.inputs.applyReport(envelope.Report, conn, now)
	}
	if s.end != nil {
		s.channel.flush()
	} else {
		s.channel.deliver()
	}
	if piece := envelope.Snapshot; piece != nil && s.snapshots.receive(piece, now) {
		// One that was sent again, or long after its tick, says nothing of the link's delay.
		if !s.inputs.asleep {
			s.playout.arrived(piece.Tick, level, now)
		}
		s.app.Snapshot(piece.Epoch, piece.Tick, s.snapshots.view.Entities())
	}
	conn.SetPosition(s.channel.inbox.Position(), now)
}

// Deliver hands over the messages that were held back while the app was busy, and returns the
// position for the link to report.
func (s *Session) Deliver() uint64 {
	s.channel.deliver()
	return s.channel.inbox.Position()
}

// End is the match's end once the app has every message that comes before it, and nil until then.
func (s *Session) End() *wirev1.End {
	if s.end == nil || s.channel.inbox.Position() < s.end.LastMessage {
		return nil
	}
	if s.channel.result != nil {
		s.end.Result = s.channel.result
	}
	return s.end
}

// Close hands over all messages that are held, and takes no more commands.
func (s *Session) Close() {
	s.closed = true
	s.channel.flush()
}

// SetInput sets the input for every tick from now on, and the tick that was on screen when it was
// made. An empty input stops them.
func (s *Session) SetInput(data []byte, viewTick uint64) error {
	switch {
	case len(data) > game.MaxInput:
		return fmt.Errorf("%w: an input of %d bytes is over the limit of %d", ErrTooLarge, len(data), game.MaxInput)
	case s.welcome.GetSpectator():
		return ErrSpectator
	}
	s.inputs.hold(data, viewTick)
	return nil
}

// Deadline is when Advance next has an input to make.
func (s *Session) Deadline() time.Duration { return s.inputs.deadline() }

// Advance makes the inputs that are due, and returns those for a packet on the attached link, or
// nil. They are valid until the next call. Between links conn is nil, and they serve only prediction.
func (s *Session) Advance(conn *reliable.Conn, now time.Duration) *wirev1.Inputs {
	fresh := s.inputs.advance(now)
	if fresh == 0 || conn == nil {
		return nil
	}
	return s.inputs.send(fresh, conn, max(s.round, 1))
}

// SnapshotAck is what each packet says of snapshots.
func (s *Session) SnapshotAck() (ack snapshot.Stamp, wantFull bool) {
	return s.snapshots.ack, s.snapshots.wantFull
}

// InputsAfter returns the inputs for the ticks after the given one, oldest first, up to 120. A tick
// for which none was made has nil. The inputs must not be changed.
func (s *Session) InputsAfter(tick uint64) [][]byte { return s.inputs.history.after(tick) }

// ViewTick is the tick to show now. It is past the newest snapshot only briefly, and zero before
// the first of an epoch.
func (s *Session) ViewTick(level quality.Level, now time.Duration) float64 {
	newest := s.snapshots.view.Tick()
	if newest == 0 || s.inputs.asleep || s.playout.arrival.samples == 0 {
		return float64(newest)
	}
	return s.playout.viewTick(newest, level, now)
}

// Send queues a copy of a command, and returns its number.
func (s *Session) Send(payload []byte) (uint64, error) {
	if len(payload) > game.MaxMessage {
		return 0, fmt.Errorf("%w: a command of %d bytes is over the limit of %d", ErrTooLarge, len(payload), game.MaxMessage)
	}
	return s.push(reliable.Message{Tick: s.channel.commandTick, Payload: bytes.Clone(payload)})
}

// ReportHash queues a lockstep state's hash, for the server to check.
func (s *Session) ReportHash(tick uint64, hash uint32) error {
	payload, err := (&wirev1.HashReport{Tick: tick, Hash: hash}).MarshalVT()
	if err == nil {
		_, err = s.push(reliable.Message{Kind: wirev1.MessageKind_MESSAGE_KIND_HASH_REPORT, Payload: payload})
	}
	return err
}

func (s *Session) push(message reliable.Message) (uint64, error) {
	switch {
	case s.closed || s.welcome == nil:
		return 0, ErrClosed
	case s.welcome.Spectator:
		return 0, ErrSpectator
	}
	return s.channel.push(message)
}
