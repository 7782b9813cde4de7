package store

import (
	"context"
	"errors"
	"maps"
	"sync"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
)

// ErrRestored fails every request about matches from when etcd is found to have been restored or
// replaced, until the node has written back what it knew.
var ErrRestored = errors.New("etcd was restored or replaced, and this node is writing back what it knew")

// position is how far etcd had come at some time. In one history, no part of it ever falls.
type position struct {
	eras eras
	// writes counts the transactions on matches. Unlike the revision, it is not raised by other
	// users of etcd, or by a restore that is told to skip revisions.
	writes int64
	// revision is etcd's own.
	revision int64
	// A restore from a snapshot starts the terms again, and may give the cluster another id.
	cluster, term uint64
}

func (s *Store) positionOf(header *etcdserverpb.ResponseHeader, listing ...change) (position, error) {
	return s.positionAfter(position{cluster: header.GetClusterId(), term: header.GetRaftTerm()}, listing, header.GetRevision())
}

// positionAfter gives a position that does not follow if the keys were deleted, as with the whole prefix.
func (s *Store) positionAfter(at position, changes []change, revision int64) (next position, err error) {
	next = at
	next.revision = revision
	erasKey, writesKey := s.key(kindMatchesEras), s.key(kindMatchesWrites)
	for _, c := range changes {
		switch string(c.kv.Key) {
		case erasKey:
			next.eras, err = decodeEras(c.kv)
		case writesKey:
			next.writes = c.kv.Version
		}
		if c.deleted && next.writes < at.writes {
			break
		}
	}
	return next, err
}

func (s *Store) positionIn(header *etcdserverpb.ResponseHeader, reply *etcdserverpb.RangeResponse) (position, error) {
	var listing []change
	for _, kv := range reply.GetKvs() {
		listing = append(listing, change{kv: kv})
	}
	return s.positionOf(header, listing...)
}

// follows reports whether p can have come after an earlier position, in the same era.
func (p position) follows(earlier position) bool {
	return p.eras.present() == earlier.eras.present() && p.cluster == earlier.cluster &&
		p.writes >= earlier.writes && p.revision >= earlier.revision && p.term >= earlier.term
}

// history is what this node has seen of etcd. Whatever the store tells of a match is first noted
// here or in the Directory, and nothing is noted once the history has broken. So the two hold all
// that the node can have acted on.
type history struct {
	mu sync.Mutex
	// known is the furthest position seen. Its revision is 0 until there is one.
	known position
	// intact ends when etcd is found at a position that does not follow, and is replaced by resume.
	intact context.Context
	end    context.CancelFunc
	// contradicted means that this node saw the restore for itself, and not another's new era.
	contradicted bool
	// ahead has the records, and the ends of matches, that the directory has not reached.
	ahead   map[string]Match
	reached int64
}

func newHistory() *history {
	h := &history{ahead: map[string]Match{}}
	h.intact, h.end = context.WithCancel(context.Background())
	return h
}

func (h *history) current() (known position, intact context.Context, contradicted bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.known, h.intact, h.contradicted
}

// advance takes etcd's answer to a request that was made at the position before.
func (h *history) advance(before, found position, records map[string]Match) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.known.revision == 0 {
		h.known = found
	}
	if before.revision == 0 {
		before = position{eras: h.known.eras, cluster: h.known.cluster}
	}
	switch {
	case h.intact.Err() != nil || before.eras.present() != h.known.eras.present():
		return ErrRestored
	case !found.follows(before):
		h.contradicted = found.eras.present() <= before.eras.present()
		h.end()
		return ErrRestored
	}
	h.known.writes, h.known.revision, h.known.term = max(h.known.writes, found.writes), max(h.known.revision, found.revision), max(h.known.term, found.term)
	for id, record := range records {
		if record.Revision > max(h.reached, h.ahead[id].Revision) {
			h.ahead[id] = record
		}
	}
	return nil
}

// reach says that the directory has every change up to a revision.
func (h *history) reach(revision int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.reached = revision
	maps.DeleteFunc(h.ahead, func(_ string, record Match) bool { return record.Revision <= revision })
}

func (h *history) recordsAhead() map[string]Match {
	h.mu.Lock()
	defer h.mu.Unlock()
	return maps.Clone(h.ahead)
}

// resume goes on from a position in a new era.
func (h *history) resume(from position) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.known, h.contradicted = from, false
	h.intact, h.end = context.WithCancel(context.Background())
}
