package replica

import (
	"hash/crc32"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// A parked match wakes as a new one is created: a node loads it, finds it a standby, and writes the live
// record in the transaction that deletes the parked one. Nothing commits before that.

const (
	// A match whose nodes die soon after waking it, twice in a row, is left parked for up to twice
	// firstPause. Each further time doubles that, up to maxPause.
	firstPause = 30 * time.Second
	maxPause   = 12 * time.Hour
	// provenAfter is how long an owner must last for the match's setbacks to be forgotten.
	provenAfter = 30 * time.Second
)

// Woken returns the record with which a parked match goes on at this node, from a stored checkpoint. It
// reports false while a node may yet write back, after a restore, that the match has woken already.
func (n *Node) Woken(parked *storev1.Match, from *storev1.StoredCheckpoint) (live *storev1.Match, now bool) {
	r, former := &n.recovery, parked.GetParking()
	awaited := slices.ContainsFunc(r.unreported.items, func(a *Absentee) bool { return !a.gone() })
	// A node that started after the restore has no roll call, and goes by the members.
	awaited = awaited || slices.ContainsFunc(n.peers.items, func(p *peer) bool {
		return p.member != nil && p.member.GetEra() != n.self.GetEra() && !n.suspects(p)
	})
	if former.GetRestored() && (n.clock < max(r.earliest, rollCallTime) || awaited) {
		return nil, false
	}
	live = proto.CloneOf(parked)
	live.Epoch = max(live.GetEpoch(), from.GetPosition().GetEpoch())
	transfer(live, n.self)
	live.GameVersion = Hosted(n.self, live.GetGame()).GetVersion()
	live.Parking = &storev1.Parking{
		Checkpoint: from.GetPosition(), UsesStorage: former.GetUsesStorage(), WokenEpoch: live.GetEpoch(),
		Rewinds: max(former.GetRewinds(), from.GetRewinds()), Setbacks: former.GetSetbacks(),
	}
	// A checkpoint in etcd went back with the restore. One outside tells by being the newest that the
	// match has not gone on, unless that was on a node which has not reported.
	doubtful := former.GetRestored() && (from.GetPosition().GetInEtcd() || !n.rollCalled())
	if former.GetAdrift() || doubtful || !proto.Equal(from.GetPosition(), former.GetCheckpoint()) {
		live.Parking.Rewinds++
	}
	return live, true
}

// woken reports whether a record's epoch began from storage, and so continues no node's log.
func woken(record Record) bool { return record.GetEpoch() == record.GetParking().GetWokenEpoch() }

// SetBack counts a node's death in a parked record. The match may be to blame, but so may any other
// that woke with it, so it is only paused. Pauses differ between matches, which sets them apart.
func SetBack(parked *storev1.Match, now time.Time) {
	p := parked.Parking
	p.Setbacks, p.Waker, p.WakerVersion = p.GetSetbacks()+1, 0, 0
	if p.Setbacks < 2 {
		return
	}
	pause := min(firstPause<<min(p.Setbacks-2, 16), maxPause)
	pause += pause / 256 * time.Duration(crc32.ChecksumIEEE([]byte(parked.GetId()))%256)
	p.PausedUntilUnixMs = now.Add(pause).UnixMilli()
	p.WakeUnixMs = max(p.GetWakeUnixMs(), p.PausedUntilUnixMs)
}

// proven reports whether the record counts setbacks that are over.
func (o *Owner) proven() bool {
	return o.record.GetParking().GetSetbacks() > 0 && o.node.clock-o.since >= provenAfter
}

// updateParking puts what the owner knows in a record that it is about to write.
func (o *Owner) updateParking(next *storev1.Match) {
	if o.proven() {
		next.Parking.Setbacks = 0
	}
	if Parks(next) && o.node.self.GetHasStorage() {
		next.Parking.UsesStorage = true
	}
}
