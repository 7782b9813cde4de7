package replica

import (
	"cmp"
	"maps"
	"time"

	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// Memory is what a node knew of the matches when it found that etcd had been restored. Each node
// writes its memory back, and of two versions of a record the later stays. So etcd comes to hold the
// latest that any of them knew, in whatever order they arrive.
type Memory struct {
	// Records has every match that was live at Revision, and later news of some, which may be that they ended.
	Records  map[string]Record
	Revision int64
	// At is when the node reached Revision.
	At time.Time
}

// origin orders the versions of a record. Writing one back gives it a new revision, but no new origin.
func (r Record) origin() int64 { return cmp.Or(r.Origin, r.Revision) }

// departed is the repair for a record whose match is no longer live. One that may have parked is kept,
// and its newest checkpoint will tell.
func (m Memory) departed(found Record) Record {
	if !Parks(found.Match) {
		return Record{}
	}
	next := adrift(found.Match, m.At)
	next.Parking.Restored = true
	return Record{Match: next}
}

// Repairs returns the records to write into a restored etcd, with an empty or parked one for each
// to delete, and the horizon that holds once they are written.
func (m Memory) Repairs(stored map[string]Record, horizon *storev1.Horizon) (map[string]Record, *storev1.Horizon) {
	repairs := map[string]Record{}
	next := &storev1.Horizon{Format: horizon.GetFormat(), Revision: max(horizon.GetRevision(), m.Revision), Ended: map[string]int64{}}
	maps.Copy(next.Ended, horizon.GetEnded())
	for id, known := range m.Records {
		found := stored[id]
		switch {
		case known.Match == nil:
			next.Ended[id] = max(next.Ended[id], known.Revision)
			if found.Match != nil && found.origin() < known.Revision {
				repairs[id] = m.departed(found)
			}
		case found.Match == nil && known.origin() <= max(horizon.GetRevision(), horizon.GetEnded()[id]):
			// A node that knew more has left it out, so it has ended.
		case known.origin() > found.origin():
			repairs[id] = Record{Match: known.Match, Origin: known.origin()}
		case found.Match != nil && found.Revision < known.Revision:
			// After a second restore. This node would take the lower revision for old news.
			repairs[id] = Record{Match: found.Match, Origin: found.origin()}
		}
	}
	for id, found := range stored {
		// A node that started on the restored etcd may have made a match at a revision that is used twice.
		madeSince := found.GetCreatedUnixMs() > m.At.UnixMilli()
		if _, known := m.Records[id]; !known && found.Match != nil && found.origin() <= m.Revision && !madeSince {
			repairs[id] = m.departed(found)
		}
	}
	maps.DeleteFunc(next.Ended, func(_ string, revision int64) bool { return revision <= next.Revision })
	return repairs, next
}
