package session

import (
	"bytes"
	"errors"
	"slices"
	"time"

	"github.com/rally/rally/internal/netcode/reliable"
	"github.com/rally/rally/internal/netcode/snapshot"
	wirev1 "github.com/rally/rally/proto/rally/wire/v1"
)

// Receive takes an authenticated envelope or half of one, and keeps no reference to it.
func (c *Connection) Receive(packet []byte, now time.Duration) {
	c.advance(now)
	if c.state == closed {
		return
	}
	isHalf := reliable.IsHalf(packet) && c.claim.Features.Has(wirev1.Feature_FEATURE_HALVES)
	if !c.withinRate(isHalf) {
		c.metrics.Drops.Inc(dropRate)
		return
	}
	if !isHalf {
		c.receiveEnvelope(packet)
	} else if whole, err := c.conn.Join(packet); err != nil {
		c.countDrop(err)
	} else if whole != nil {
		c.receiveEnvelope(whole)
	}
}

func (c *Connection) receiveEnvelope(packet []byte) {
	work := borrow()
	defer work.release()
	envelope, err := work.decoder.Decode(packet)
	position := c.outbox.Position()
	if err == nil {
		err = c.conn.Receive(envelope, c.now)
	}
	if err != nil {
		c.countDrop(err)
		return
	}

	if goodbye := envelope.Control.GetClose(); goodbye != nil {
		// Its last commands come first.
		defer c.end(closed, goodbye.Reason == wirev1.CloseReason_CLOSE_REASON_LEAVE)
	}
	switch c.state {
	case seatless:
		c.receiveClaim(envelope)
	case seated:
		c.receivePlay(envelope, &work.played, position)
	default:
	}
}

func (c *Connection) withinRate(isHalf bool) bool {
	cost := time.Second / time.Duration(max(c.settings.PacketRate, 1))
	if isHalf {
		cost /= 2
	}
	next := max(c.nextPacket, c.now) + cost
	if next > c.now+time.Second {
		return false
	}
	c.nextPacket = next
	return true
}

func (c *Connection) countDrop(err error) {
	reason := dropMalformed
	switch {
	case errors.Is(err, reliable.ErrOversized):
		reason = dropOversized
	case errors.Is(err, reliable.ErrRepeat):
		reason = dropRepeat
	case errors.Is(err, reliable.ErrBadAck):
		reason = dropBadAck
	}
	c.metrics.Drops.Inc(reason)
}

func (c *Connection) receiveClaim(envelope *wirev1.Envelope) {
	claim, version, ok := claimIn(envelope.Control)
	switch {
	case !ok:
		if envelope.Control.GetClose() == nil {
			c.metrics.Drops.Inc(dropNoSeat)
		}
		return
	case version != reliable.Version:
		c.Close(wirev1.CloseReason_CLOSE_REASON_WRONG_VERSION, c.now)
		return
	case claim.Session == 0 || claim.Generation == 0:
		c.metrics.Drops.Inc(dropBadClaim)
		return
	case c.claim.Session != 0:
		// A link makes one claim.
	case !claim.Resume && c.now >= c.tokenExpires:
		c.Close(wirev1.CloseReason_CLOSE_REASON_TOKEN_EXPIRED, c.now)
		return
	default:
		claim.Expired = c.now >= c.tokenExpires
		c.claim = claim
		if claim.Features.Has(wirev1.Feature_FEATURE_HALVES) {
			c.conn.AllowHalves()
		}
	}
	if len(envelope.Messages) == 0 {
		c.conn.Keep(envelope.Seq, true, c.now)
	} else if c.claim.Resume && c.early == nil {
		batch := c.batchOf(envelope)
		c.early = &batch
	}
	c.port.Claim(c.claim)
}

func claimIn(control *wirev1.Control) (claim Claim, version uint32, ok bool) {
	if h := control.GetHello(); h != nil {
		return Claim{Session: h.Session, Generation: h.Generation, Features: shared(h.Features), SchemaHash: h.SchemaHash}, h.Version, true
	}
	if r := control.GetResume(); r != nil {
		return Claim{
			Session: r.Session, Generation: r.Generation, Features: shared(r.Features), SchemaHash: r.SchemaHash,
			Resume: true, Position: r.Position, FirstPending: r.FirstPending,
		}, r.Version, true
	}
	return Claim{}, 0, false
}

func shared(features []wirev1.Feature) reliable.Features {
	return reliable.FeaturesOf(features...) & reliable.KnownFeatures
}

// receivePlay takes an envelope from a seated client, whose position was oldPosition before it.
func (c *Connection) receivePlay(envelope *wirev1.Envelope, played *Played, oldPosition uint64) {
	if len(envelope.Messages) > 0 {
		c.port.Offer(c.batchOf(envelope))
	} else {
		c.conn.Keep(envelope.Seq, reliable.WantsAck(envelope), c.now)
	}

	if envelope.WantFullSnapshot {
		if c.encoder.Acked() {
			c.encoder.Reset()
		}
	} else if envelope.SnapshotAck != 0 {
		c.encoder.Ack(snapshot.StampOf(envelope.SnapshotAck, envelope.SnapshotAckRevision))
	}

	*played = Played{Session: c.claim.Session, Inputs: played.Inputs[:0]}
	if position := c.outbox.Position(); position > oldPosition {
		played.Position = position
	}
	if envelope.Inputs != nil && !c.ticks.asleep {
		c.receiveInputs(envelope.Seq, envelope.Inputs, played)
	}
	if played.Position != 0 || len(played.Inputs) > 0 {
		c.port.Played(played)
	}
}

func (c *Connection) batchOf(envelope *wirev1.Envelope) Batch {
	messages := slices.Clone(envelope.Messages)
	for _, message := range messages {
		message.Payload = bytes.Clone(message.Payload)
	}
	return Batch{Seq: envelope.Seq, At: c.now, Messages: messages}
}

// Kept acknowledges the envelope of a batch that the channel has kept.
func (c *Connection) Kept(batch Batch) { c.conn.Keep(batch.Seq, true, batch.At) }
