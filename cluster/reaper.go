package cluster

import (
	"slices"
	"time"

	"github.com/rally/rally/cluster/internal/replica"
	"github.com/rally/rally/internal/store"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// reaper ends, as lost, the matches that no node can run any more.
type reaper struct {
	membership  *membership
	directory   *store.Directory
	replication *replication
	matches     *matchTable
	writer      *writer
	lostAfter   time.Duration

	// absent counts the sweeps for which a node that some record names has had no lease. Sweeps
	// stop with this node and with etcd, so neither's outage counts against another node.
	absent map[uint64]time.Duration
	// orphans are the records, by revision, that named this node at the last sweep although it did
	// not have their match.
	orphans map[string]int64
}

// sweep is called once a second.
func (r *reaper) sweep() {
	if !r.membership.storeUp.Load() {
		return
	}
	absent := map[uint64]time.Duration{}
	for _, node := range r.directory.Busy() {
		if r.directory.Member(node) == nil {
			absent[node] = r.absent[node] + time.Second
		}
	}
	r.absent = absent
	// One node does for all, or each would race for every result.
	first := !slices.ContainsFunc(r.directory.Members(), func(member *storev1.Member) bool { return member.GetId() < r.membership.id })
	records := slices.DeleteFunc(r.directory.Matches(), func(record store.Match) bool {
		return record.GetOwner() != r.membership.id && !r.gone(record.GetOwner())
	})
	r.replication.do(func(n *replica.Node) { r.reap(n, records, first) })
}

func (r *reaper) reap(n *replica.Node, records []store.Match, first bool) {
	orphans := map[string]int64{}
	for _, record := range records {
		switch id := record.GetId(); {
		case r.matches.get(id) != nil:
		case record.GetOwner() == r.membership.id:
			// The directory may just be behind, or ahead of the replica.
			orphans[id] = record.Revision
			if r.orphans[id] == record.Revision {
				r.end(record, "its node gave up creating it while etcd did not answer")
			}
		case record.GetStandby() == r.membership.id && !n.Keeps(id), first && (record.GetStandby() == 0 || r.gone(record.GetStandby())):
			r.end(record, "its owner is gone, and no standby is left to take it")
		}
	}
	r.orphans = orphans
}

func (r *reaper) gone(node uint64) bool { return r.absent[node] > r.lostAfter }

func (r *reaper) end(record store.Match, detail string) {
	result := newResult(storev1.EndReason_END_REASON_LOST, detail)
	result.Format, result.Match = store.Format, record.Match
	r.writer.add(replica.Write{ID: record.GetId(), Revision: record.Revision, Result: result})
}
