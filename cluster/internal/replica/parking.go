package replica

import (
	"time"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// parking is a handover to storage. The match freezes, a checkpoint of its last entry is stored once
// that has committed, and the owner swaps the record for a parked one that names the checkpoint. So the
// fencing is a handover's: if the swap wins, nobody has committed anything later.
type parking struct {
	// checkpoint is nil until it is stored, at storedAt.
	checkpoint *storev1.Position
	storedAt   time.Duration
	summary    *storev1.Summary
	// wakeAt is zero if the match has no timer.
	wakeAt time.Time
	// sent means that the swap may have landed. From then on there is no way back.
	sent bool
}

// Parks reports whether a record is that of a match which may park.
func Parks(record *storev1.Match) bool { return record.GetParking() != nil }

// ParkFor is how long a match may stay parked.
func ParkFor(record *storev1.Match) time.Duration {
	return time.Duration(record.GetLifetime().GetParkForMs()) * time.Millisecond
}

// Stranded reports whether the node is draining, and no other can take the match.
func (o *Owner) Stranded() bool {
	return o.node.draining && o.mode == Running && o.handover == nil && o.chooseHeir() == nil
}

// Park freezes the match, unless it has other things to see to. The caller answers the turn with
// Stored or CancelParking.
func (o *Owner) Park() (turn int, frozen bool) {
	if o.mode != Running || o.handover != nil || o.result != nil || !o.node.storeUp || o.node.recovery.predates(o.record) {
		return 0, false
	}
	o.parking = new(parking)
	o.setMode(Frozen)
	return o.turn, true
}

// Stored says that storage has the checkpoint at which the match froze.
func (o *Owner) Stored(turn int, checkpoint *storev1.Position, summary *storev1.Summary, wakeAt time.Time) {
	if o.parking == nil || turn != o.turn {
		return
	}
	if checkpoint.GetIndex() != o.ledger.head() {
		o.CancelParking(turn)
		return
	}
	*o.parking = parking{checkpoint: checkpoint, storedAt: o.node.clock, summary: summary, wakeAt: wakeAt}
	o.advance()
}

// CancelParking lets the match run on, unless it may have parked.
func (o *Owner) CancelParking(turn int) {
	if o.parking != nil && turn == o.turn && !o.parking.sent {
		o.parking = nil
		o.setMode(Running)
	}
}

// expireParking keeps a match from staying frozen for a swap that cannot begin.
func (o *Owner) expireParking() {
	if p := o.parking; p != nil && (o.result != nil || p.checkpoint != nil && o.node.clock-p.storedAt >= offerWait) {
		o.CancelParking(o.turn)
	}
}

// writeParked needs the whole log to have committed, and no write to be under way.
func (o *Owner) writeParked() {
	p, next := o.parking, o.draft()
	p.sent, next.Summary = true, p.summary
	next = parked(next, o.node.wall)
	next.Parking.Checkpoint, next.Parking.Setbacks = p.checkpoint, 0
	if !p.wakeAt.IsZero() {
		next.Parking.WakeUnixMs = min(next.Parking.WakeUnixMs, p.wakeAt.UnixMilli())
	}
	o.write.start(o.node.env, Write{ID: next.GetId(), Revision: o.record.Revision, Parked: next})
}

// mayHaveParked means that any node may have succeeded this owner, and not only its followers.
func (o *Owner) mayHaveParked() bool { return o.parking != nil && o.parking.sent }

// parked makes a live record a parked one, which wakes when ParkFor has run out.
func parked(live *storev1.Match, now time.Time) *storev1.Match {
	next := proto.CloneOf(live)
	next.Owner, next.OwnerName, next.OwnerAddress, next.Suspicion = 0, "", "", nil
	setStandby(next, nil)
	for _, seat := range next.GetSummary().GetSeats() {
		seat.Connected = false
	}
	next.Parking.ParkedUnixMs, next.Parking.WakeUnixMs = now.UnixMilli(), now.Add(ParkFor(live)).UnixMilli()
	return next
}

// adrift parks a match whose log is lost. It is woken at once, and goes back to its newest checkpoint.
func adrift(live *storev1.Match, now time.Time) *storev1.Match {
	next := parked(live, now)
	next.Parking.Adrift, next.Parking.WakeUnixMs = true, now.UnixMilli()
	return next
}
