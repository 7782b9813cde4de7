package session

import (
	"strings"
	"time"

	"github.com/rally/rally/internal/netcode/reliable"
	"github.com/rally/rally/internal/netcode/snapshot"
	"github.com/rally/rally/internal/sim/schema"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

const (
	// maxJointControl is the size up to which the status shares an envelope with the welcome.
	maxJointControl = reliable.FragmentSize
	// maxEndResult keeps the end of a match within one packet. A larger result goes as a message.
	maxEndResult = 900
	// The match bounds what a client may leave unconfirmed. These are the backstop: past either,
	// the link is closed, and the resume settles what the client has missed.
	maxOutboxMessages = 1 << 17
	maxOutboxBytes    = 32 << 20
	// directionsInterval is well within the shortest period of a certificate.
	directionsInterval = 250 * time.Millisecond
)

// Admit seats the link, and reports whether it was still waiting. The round is nil before the game
// has begun, and so is the standby of an unprotected match. Follow it with Push for what the client lacks.
// It fills in what the welcome says of the link. The schema may be nil.
func (c *Connection) Admit(welcome *wirev1.Welcome, round *wirev1.Round, standby *wirev1.Route, types *schema.Schema, now time.Duration) bool {
	c.advance(now)
	if c.state != seatless {
		return false
	}
	c.state, c.welcome, c.round = seated, welcome, round
	c.ticks.last, c.ticks.period = welcome.Tick, time.Second/time.Duration(max(welcome.TickRate, 1))
	c.outbox.Renumber(welcome.NextMessage)
	c.conn.Attach(&c.outbox)
	c.conn.SetPosition(welcome.NextCommand-1, c.now)

	welcome.Features = c.claim.Features.List()
	if c.claim.Features.Has(wirev1.Feature_FEATURE_DELTAS) {
		c.encoder.Format = snapshot.Delta
	}
	if types != nil && c.claim.Features.Has(wirev1.Feature_FEATURE_SCHEMA) {
		welcome.SchemaHash = types.Hash
		c.sendSchema(types)
	}

	c.status = &wirev1.Status{Revision: 1, Standby: standby, Directions: c.directions()}
	answer := &wirev1.Control{Welcome: welcome, Start: round, Status: c.status}
	if c.claim.Resume {
		answer.Welcome, answer.Resumed = nil, welcome
	}
	c.conn.SendControl(answer)
	if answer.SizeVT() > maxJointControl {
		answer.Status = nil
		c.conn.SendControl(&wirev1.Control{Status: c.status})
	}
	if c.early != nil {
		c.port.Offer(*c.early)
		c.early = nil
	}
	return true
}

func (c *Connection) sendSchema(types *schema.Schema) {
	if types.Hash == c.claim.SchemaHash {
		return
	}
	const size = reliable.SchemaPieceSize
	count := max((len(types.Encoded)+size-1)/size, 1)
	for i := range count {
		data := types.Encoded[i*size : min((i+1)*size, len(types.Encoded))]
		c.conn.SendControl(&wirev1.Control{Schema: &wirev1.SchemaPiece{Index: uint32(i), Count: uint32(count), Data: data}})
	}
}

// Push queues a committed message for the client. One that the link has had already is skipped.
func (c *Connection) Push(message reliable.Message) {
	if c.state != seated || message.Number < c.outbox.Next() {
		return
	}
	if message.Number == c.outbox.Next() && c.outbox.Len() < maxOutboxMessages && c.outbox.Bytes() < maxOutboxBytes {
		if _, err := c.outbox.Push(message); err == nil {
			return
		}
	}
	c.Close(wirev1.CloseReason_CLOSE_REASON_UNSPECIFIED, c.now)
}

// Commit tells the client the number of its last command that has committed.
func (c *Connection) Commit(position uint64, now time.Duration) {
	c.advance(now)
	if c.state == seated {
		c.conn.SetPosition(position, c.now)
	}
}

// BeginRound sends the start, or the reset for a later round.
func (c *Connection) BeginRound(round *wirev1.Round) {
	if c.state == seated && round.Round > c.round.GetRound() {
		c.round = round
		clear(c.inputs.passed[:])
		c.sendRound()
	}
}

func (c *Connection) sendRound() {
	if c.round.Round == 1 {
		c.conn.SendControl(&wirev1.Control{Start: c.round})
	} else {
		c.conn.SendControl(&wirev1.Control{Reset_: c.round})
	}
}

// SetStandby tells the client where to look if this node goes silent.
func (c *Connection) SetStandby(standby *wirev1.Route) {
	if c.state == seated {
		c.sendStatus(standby)
	}
}

func (c *Connection) sendStatus(standby *wirev1.Route) {
	c.status = &wirev1.Status{
		Revision: c.status.Revision + 1, Level: wirev1.Level(c.meter.Level()), Standby: standby, Asleep: c.ticks.asleep, Directions: c.directions(),
	}
	c.conn.SendControl(&wirev1.Control{Status: c.status})
}

func (c *Connection) directions() *wirev1.Directions {
	if !c.claim.Features.Has(wirev1.Feature_FEATURE_DIRECTIONS) {
		return nil
	}
	return c.port.Directions()
}

// refreshDirections needs no timer, since even an idle link is flushed for its heartbeats.
func (c *Connection) refreshDirections() {
	if c.now < c.directionsAt {
		return
	}
	c.directionsAt = c.now + directionsInterval
	if c.directions() != c.status.Directions {
		c.sendStatus(c.status.Standby)
	}
}

// Finish sends the end of the match, which follows all that was pushed. The link goes on until the
// client has everything and closes it.
func (c *Connection) Finish(end *wirev1.End) {
	if c.state != seated || c.finished {
		return
	}
	c.finished, c.ticks.running = true, false
	own := &wirev1.End{Reason: end.Reason, Tick: end.Tick}
	if len(end.Result) <= maxEndResult {
		own.Result = end.Result
	} else if c.claim.Features.Has(wirev1.Feature_FEATURE_LONG_RESULT) {
		// Every link gives it the same number, since no other message can follow.
		c.Push(reliable.Message{Number: c.outbox.Next(), Kind: wirev1.MessageKind_MESSAGE_KIND_RESULT, Tick: end.Tick, Payload: end.Result})
	}
	own.LastMessage = c.outbox.Next() - 1
	c.conn.SendControl(&wirev1.Control{End: own})
}

func reasonName(reason wirev1.CloseReason) string {
	return strings.ToLower(strings.TrimPrefix(reason.String(), "CLOSE_REASON_"))
}
