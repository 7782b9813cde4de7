package replica

import (
	"cmp"
	"encoding/binary"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	logv1 "github.com/rally/rally/proto/rally/log/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// parkings is the model of parked records, of storage, and of the parts of a node that use them.
type parkings struct {
	// parking lets new matches park, and restless has them do so now and then.
	parking, restless bool
	parked            map[string]Record
	// newest is each match's newest checkpoint in storage, which no restore of etcd touches.
	newest map[string]*storev1.StoredCheckpoint
	// rewinds is the timeline of each match's history. An owner on another is cut off, and has been given up.
	rewinds map[string]uint64
	// wakings has what each waking's side writes stand for.
	wakings map[*storev1.Rider]waking
}

type waking struct {
	from   Record
	stored *storev1.StoredCheckpoint
}

func newParkings() parkings {
	return parkings{parked: map[string]Record{}, newest: map[string]*storev1.StoredCheckpoint{}, rewinds: map[string]uint64{}, wakings: map[*storev1.Rider]waking{}}
}

func (w *world) mayPark(record *storev1.Match) *storev1.Match {
	if w.parking {
		record.Parking, record.Lifetime = new(storev1.Parking), &logv1.Lifetime{ParkForMs: new(uint64(time.Hour.Milliseconds()))}
	}
	return record
}

// keep is a match's keeper, at each tick of its node.
func (m *simMatch) keep() {
	w := m.node.world
	if !Parks(m.Record.Match) || m.Mode != Running || m.ended {
		return
	}
	if m.committed > m.base && m.ran%10 == 0 {
		m.store(m.committed, func(*storev1.Position) {})
	}
	if !m.owner.Stranded() && (!w.restless || w.rand.IntN(80) > 0) {
		return
	}
	if turn, frozen := m.owner.Park(); frozen {
		m.storeLast(turn, w.now+2*time.Second)
	}
}

func (m *simMatch) storeLast(turn int, until time.Duration) {
	w, last := m.node.world, m.tick()
	switch {
	case m.Turn != turn:
	case w.now > until || w.rarely(20):
		m.owner.CancelParking(turn)
	case m.committed < last:
		m.node.after(10*ms, func() { m.storeLast(turn, until) })
	default:
		m.store(last, func(position *storev1.Position) {
			m.owner.Stored(turn, position, &storev1.Summary{Tick: last}, time.Time{})
		})
	}
}

// store models a write that may land after its node has lost the match, or died.
func (m *simMatch) store(tick uint64, done func(*storev1.Position)) {
	w, position := m.node.world, &storev1.Position{Epoch: m.Record.GetEpoch(), Index: tick}
	stored := &storev1.StoredCheckpoint{Position: position, Rewinds: m.Record.GetParking().GetRewinds(), Checkpoint: w.saves.save(m.states[tick-m.base])}
	w.after(w.latency(10), func() {
		if known := w.newest[m.id].GetPosition(); cmp.Or(cmp.Compare(position.Epoch, known.GetEpoch()), cmp.Compare(tick, known.GetIndex())) >= 0 {
			w.newest[m.id] = stored
		}
		m.node.after(w.latency(10), func() { done(position) })
	})
}

// wakeAny is a claim on each parked match, if the node's luck has it. Several nodes may try at once.
func (n *simNode) wakeAny() {
	w := n.world
	if len(w.parked) == 0 || n.member.Draining || w.now < n.etcdBackAt() || n.era != w.era || w.rand.IntN(10) > 0 {
		return
	}
	// The runbook starts no node until the others have written back.
	newcomer := n.recovery.era != w.era && slices.ContainsFunc(w.living(), func(other *simNode) bool { return other.era != w.era })
	for _, id := range w.ids {
		from := w.parked[id]
		if from.Match == nil || newcomer || n.version() < from.GameVersion || from.Parking.PausedUntilUnixMs > n.wallClock().UnixMilli() {
			continue
		}
		absent := Record{Revision: w.revision}
		n.learn(id, absent)
		n.Observe(id, absent)
		if n.owners.get(id) == nil {
			n.wake(from)
		}
	}
}

func (n *simNode) wake(from Record) {
	w, parked, stored := n.world, proto.CloneOf(from.Match), n.world.newest[from.Id]
	if stored == nil {
		w.seen["nothing to go back to"]++
		delete(w.parked, from.Id)
		w.results[from.Id], w.ended[from.Id] = &storev1.Result{Reason: storev1.EndReason_END_REASON_LOST}, true
		return
	}
	parked.Parking.Restored = parked.Parking.Restored || from.Revision < w.era
	live, now := n.Woken(parked, stored)
	if !now {
		w.seen["held waking"]++
		return
	}
	side := new(storev1.Rider)
	w.wakings[side] = waking{Record{Match: parked, Revision: from.Revision}, stored}
	m := &simMatch{node: n, id: from.Id, base: stored.Position.Index, states: []uint64{binary.BigEndian.Uint64(stored.Checkpoint)}}
	n.matches, m.owner = append(n.matches, m), n.Create(live, side, m)
	m.owner.Ledger().Checkpoint(m.base, m.save())
	m.owner.Opened()
}

// admitsCreation has the conditions on the parked record, and checks a waking that wins.
func (w *world) admitsCreation(write Write) bool {
	id, wake := write.ID, w.wakings[write.SideWrites]
	if w.parked[id].Revision != wake.from.Revision {
		return false
	}
	if wake.from.Match == nil {
		return true
	}
	delete(w.parked, id)
	tick, state, parking := wake.stored.Position.Index, binary.BigEndian.Uint64(wake.stored.Checkpoint), wake.from.Parking
	history := w.history[id]
	for _, m := range w.running(id) {
		if m.Mode == Running && m.Record.GetEpoch() > wake.from.Epoch && m.node.era != w.era && w.node(write.Next.Owner).answers(m.node.member.Id) {
			w.failf("promise broken: %s woke after a restore, and runs on a node that has yet to report", id)
		}
	}
	switch {
	case write.Next.Parking.Rewinds > parking.Rewinds && (parking.Adrift || parking.Restored):
		w.seen["rewind"]++
	case write.Next.Parking.Rewinds > parking.Rewinds:
		w.failf("no fault justifies that %s went back", id)
	case uint64(len(history)) == tick && (tick == 0 || history[tick-1] == state):
		w.seen["exact waking"]++
		return true
	case !w.onlyTheDeadKnew(id, wake.from) && (!w.rewound[id] || history != nil):
		w.failf("promise broken: %s woke at tick %d as if nothing was lost, and %d had committed", id, tick, len(history))
	}
	if w.history[id] = make([]uint64, tick); tick > 0 {
		w.history[id][tick-1] = state
	}
	return true
}

// parkRecord stores a parked record, and checks one that gives a match's nodes up.
func (w *world) parkRecord(parked *storev1.Match, current Record) {
	w.seen["parking"]++
	if parked.Parking.Adrift && !parked.Parking.Restored && w.couldGoOn(current.Match) {
		w.failf("no fault justifies giving up the nodes of %s", parked.Id)
	}
	w.parked[parked.Id], w.ended[parked.Id] = Record{Match: parked, Revision: w.revision + 1}, true
}

// repairParked is the store's part in writing back a match that may park. It reports whether to go on.
func (w *world) repairParked(id string, record *Record) bool {
	switch {
	case record.GetParking().GetParkedUnixMs() != 0:
		w.parkRecord(record.Match, w.records[id])
		*record = Record{}
	case record.Match == nil:
	case w.parked[id].GetEpoch() >= record.GetEpoch():
		return false
	default:
		delete(w.parked, id)
	}
	return true
}

// givenUp reports whether the match has gone back without this owner.
func (m *simMatch) givenUp() bool {
	return m.owner.record.GetParking().GetRewinds() != m.node.world.rewinds[m.id]
}

func (w *world) checkAllWoke() {
	for _, id := range w.ids {
		parked := w.parked[id]
		waits := parked.GetParking().GetPausedUntilUnixMs() > 0 || w.era != 0 && w.anyDiedSilently() || w.now-w.lastDeath < simLostAfter+3*simLease
		if parked.Match != nil && !waits && !slices.ContainsFunc(w.living(), func(n *simNode) bool { return n.era != w.era }) {
			w.failf("no progress: %s has not woken: %v", id, parked)
		}
	}
}
