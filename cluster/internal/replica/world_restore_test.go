package replica

import (
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// restores is etcd's part in the model of a restore. Revisions go on rising, as the store makes them
// do, and a node that reaches the restored etcd notices.
type restores struct {
	era     int64
	horizon *storev1.Horizon
	// eraEnded is when each former era's etcd stopped.
	eraEnded map[int64]time.Duration
	snapshot etcdSnapshot
	// rewound are the matches whose latest history only dead nodes knew.
	rewound map[string]bool
	// existed has every match that has had a record, and ended those that have had a result or have parked.
	existed, ended map[string]bool
	// hasty takes the roll call out: nodes go on as soon as they have written back.
	hasty bool
}

func newRestores() restores {
	return restores{eraEnded: map[int64]time.Duration{}, rewound: map[string]bool{}, existed: map[string]bool{}, ended: map[string]bool{}}
}

// etcdSnapshot is an empty etcd until one is taken.
type etcdSnapshot struct {
	records, parked map[string]Record
	results         map[string]*storev1.Result
	members         []*storev1.Member
	horizon         *storev1.Horizon
}

// recollection is a node's part.
type recollection struct {
	era int64
	// reached is the directory's revision, and ahead what writes have told beyond it.
	reached int64
	ahead   map[string]Record
	// refusing means that the node's host refuses connections, now that it is dead.
	refusing bool
}

func (w *world) takeSnapshot() {
	w.snapshot = etcdSnapshot{maps.Clone(w.records), maps.Clone(w.parked), maps.Clone(w.results), w.members, w.horizon}
}

func (w *world) restoreEtcd(outage time.Duration) {
	w.seen["restore"]++
	w.eraEnded[w.era] = w.now
	w.revision++
	w.era, w.etcdDownUntil = w.revision, max(w.etcdDownUntil, w.now+outage)
	w.records, w.results, w.members, w.horizon = map[string]Record{}, map[string]*storev1.Result{}, w.snapshot.members, w.snapshot.horizon
	clear(w.parked)
	maps.Copy(w.parked, w.snapshot.parked)
	maps.Copy(w.records, w.snapshot.records)
	maps.Copy(w.results, w.snapshot.results)
	for _, n := range w.nodes {
		if n.dead {
			w.after(outage+simLease, func() { w.setMember(n.member.Id, nil) })
		}
	}
}

func (n *simNode) memory() Memory {
	m := Memory{Records: maps.Clone(n.directory), Revision: n.reached, At: n.wallClock()}
	maps.DeleteFunc(m.Records, func(_ string, record Record) bool { return record.Match == nil })
	for id, record := range n.ahead {
		if record.Revision > n.reached {
			m.Records[id] = record
		}
	}
	return m
}

func (n *simNode) learn(id string, record Record) {
	if record.Revision > n.ahead[id].Revision {
		n.ahead[id] = record
	}
}

// writeBack is what the cluster does when the store gives ErrRestored.
func (n *simNode) writeBack() {
	w, memory := n.world, n.memory()
	repairs, horizon := memory.Repairs(w.records, w.horizon)
	for _, id := range w.ids {
		if record, repaired := repairs[id]; repaired && w.results[id] == nil && w.repairParked(id, &record) {
			w.seen[map[bool]string{true: "stale record deleted", false: "record written back"}[record.Match == nil]]++
			w.store(id, record)
		}
	}
	w.horizon, n.era, n.watchArrives, n.reached = horizon, w.era, w.now, w.revision
	n.member = proto.CloneOf(n.member)
	n.member.Era = w.era
	n.Recover(w.era)
	if w.hasty {
		n.recovery = recovery{}
	}
	n.SetMembers(w.members)
	for _, id := range w.ids {
		record := w.records[id]
		if record.Match == nil {
			record.Revision = w.revision
		}
		n.directory[id] = record
		n.Watched(id, record.Match)
		n.Observe(id, record)
	}
}

func (n *simNode) sweepHeld() {
	n.SweepHeld(simLostAfter)
	if n.Held() > 0 {
		n.world.seen["held match"]++
	}
	for _, awaited := range n.Awaited() {
		if n.world.node(awaited.ID).refusing {
			n.Dead(awaited.ID)
		}
	}
}

// noteRewinding forgets a match's history if it goes on from before something that a dead node knew
// and never wrote back. That is the loss of etcd and of a node at once. Two owners would still clash.
func (w *world) noteRewinding(id string, from Record) {
	if w.onlyTheDeadKnew(id, from) {
		w.seen["rewound match"]++
		w.rewound[id], w.history[id] = true, nil
	}
}

func (w *world) onlyTheDeadKnew(id string, from Record) bool {
	return from.origin() < w.era && slices.ContainsFunc(w.nodes, func(n *simNode) bool {
		return n.dead && n.era != w.era && max(n.directory[id].origin(), n.ahead[id].origin()) > from.origin()
	})
}

// missedRollCall reports whether a match was rightly given up for want of a node's word.
func (w *world) missedRollCall(result *storev1.Result) bool {
	return strings.HasPrefix(result.Detail, "etcd was restored") && w.anyDiedSilently()
}

func (w *world) anyDiedSilently() bool {
	return slices.ContainsFunc(w.nodes, func(n *simNode) bool { return n.dead && !n.refusing })
}

// awaitsRollCall reports whether a match may still be waiting for a silent node, at a time after the last fault.
func (w *world) awaitsRollCall(record Record, calmFor time.Duration) bool {
	return record.origin() < w.era && w.anyDiedSilently() && calmFor < simLostAfter+3*simLease
}

// checkNoneVanished fails if a match that never ended has lost its record while its owner lived.
func (m *simMatch) checkNoneVanished() {
	w := m.node.world
	// After two restores in a row, a node that missed the first is not heard.
	if m.Record.Match == nil && w.existed[m.id] && !w.ended[m.id] && len(w.eraEnded) == 1 {
		w.failf("no fault justifies the end of %s: its record is gone", m.id)
	}
}
