package replica

import (
	"slices"
	"time"

	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

func (n *simNode) etcdBackAt() time.Duration { return max(n.cutFromEtcd, n.world.etcdDownUntil) }

func (n *simNode) renew() {
	w := n.world
	up := w.now >= n.etcdBackAt()
	if up && n.era != w.era {
		n.writeBack()
	}
	if up {
		n.renewedAt = w.now
		w.setMember(n.member.Id, n.member)
	}
	// A node is slow to notice an outage.
	n.SetStoreUp(up || w.now-n.renewedAt < time.Second)
}

// setMember writes or, with nil, deletes a member.
func (w *world) setMember(id NodeID, member *storev1.Member) {
	i := slices.IndexFunc(w.members, func(m *storev1.Member) bool { return m.Id == id })
	if i < 0 && member == nil || i >= 0 && w.members[i] == member {
		return
	}
	members := slices.DeleteFunc(slices.Clone(w.members), func(m *storev1.Member) bool { return m.Id == id })
	if member != nil {
		members = append(members, member)
	}
	w.members = members
	w.notify(func(n *simNode) { n.SetMembers(members) })
}

// notify sends an event down every node's watch, which keeps order but may lag.
func (w *world) notify(deliver func(*simNode)) {
	for _, n := range w.nodes {
		if n.era != w.era {
			continue
		}
		n.watchArrives = max(n.watchArrives, n.etcdBackAt(), w.now+w.latency(20))
		era, arrives := w.era, n.watchArrives
		n.after(arrives-w.now, func() {
			if ended, restored := w.eraEnded[era]; n.era == era && (!restored || arrives <= ended) {
				deliver(n)
			}
		})
	}
}

// Write models a transaction that may be lost, may lose its answer, or may land long after its
// caller gave up.
func (n *simNode) Write(write Write) {
	w, era := n.world, n.era
	if n.dead {
		return
	}
	if w.now < n.etcdBackAt() || era != w.era || w.rarely(8) {
		n.after(w.upTo(300*ms), func() { n.WriteFailed(write) })
		if w.rarely(2) {
			w.after(w.upTo(2*time.Second), func() {
				if era != w.era {
					return
				}
				if _, won := w.transact(write); won {
					w.seen["write that won unbeknown"]++
				}
			})
		}
		return
	}
	w.after(w.latency(10), func() {
		var current Record
		answered := era == w.era
		if answered {
			current, _ = w.transact(write)
		}
		n.after(w.latency(10), func() {
			if !answered || n.era != era {
				n.WriteFailed(write)
			} else if !n.deafToWrites {
				n.learn(write.ID, current)
				n.Written(write, current)
			}
		})
	})
}

func (w *world) transact(write Write) (current Record, won bool) {
	id := write.ID
	if current = w.records[id]; current.Revision != write.Revision || w.results[id] != nil || write.Revision == 0 && !w.admitsCreation(write) {
		if current.Match == nil {
			current.Revision = w.revision
		}
		return current, false
	}
	if current.Match != nil {
		w.noteRewinding(id, current)
	}
	if write.Revision != 0 {
		w.checkReports(current, write)
	}
	w.existed[id] = true
	if write.Parked != nil {
		w.parkRecord(write.Parked, current)
	}
	stored := w.store(id, Record{Match: write.Next})
	if write.Result != nil {
		w.results[id], w.ended[id] = write.Result, true
		w.checkResult(write.Result)
	}
	return stored, true
}

// store writes a record, or deletes it, at the next revision.
func (w *world) store(id string, record Record) Record {
	w.revision++
	record.Revision = w.revision
	if w.records[id] = record; record.Match == nil {
		delete(w.records, id)
	} else {
		w.rewinds[id] = record.GetParking().GetRewinds()
	}
	w.notify(func(n *simNode) {
		n.directory[id], n.reached = record, record.Revision
		n.Watched(id, record.Match)
		n.Observe(id, record)
	})
	return record
}
