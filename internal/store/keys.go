package store

import (
	"fmt"
	"net/url"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// kind is a family of keys. The package comment says what each holds.
type kind string

const (
	// These sort together, with no other kind between them, so that one watch covers them.
	kindMatches       kind = "matches"
	kindMatchesEras   kind = "matches-eras"
	kindMatchesSeen   kind = "matches-seen"
	kindMatchesWrites kind = "matches-writes"
	kindMembers       kind = "members"

	// These two sort together as well.
	kindReports kind = "results-reports"
	kindResults kind = "results"

	kindReportsHead  kind = "reports-head"
	kindReportsFloor kind = "reports-floor"
	kindHorizon      kind = "horizon"
	kindResultsHead  kind = "results-head"
	kindResultsFloor kind = "results-floor"
	kindCreations    kind = "creations"
	kindTerms        kind = "terms"
	kindTickets      kind = "tickets"
	kindQueued       kind = "queued"
	kindQueueDepths  kind = "queue-depths"
	kindFaults       kind = "faults"
	kindLeaders      kind = "leaders"

	kindParked        kind = "parked"
	kindParkedOrder   kind = "parked-order"
	kindParkedPlayers kind = "parked-players"
	kindParkedTimers  kind = "parked-timers"
	kindObjects       kind = "objects"
	kindObjectBytes   kind = "object-bytes"
)

// key names one record. No id can reach into another's key, since slashes are escaped.
func (s *Store) key(of kind, ids ...string) string {
	key := s.prefix + string(of)
	for _, id := range ids {
		key += "/" + url.PathEscape(id)
	}
	return key
}

// prefixOf covers the keys of a kind that has ids.
func (s *Store) prefixOf(of kind) string { return s.key(of) + "/" }

// lastID returns the id that a key ends in.
func lastID(key []byte) string {
	escaped := string(key)
	escaped = escaped[strings.LastIndexByte(escaped, '/')+1:]
	id, err := url.PathUnescape(escaped)
	if err != nil {
		return escaped
	}
	return id
}

// matchID reports false for a key that is not a match's.
func (s *Store) matchID(key []byte) (id string, isMatch bool) {
	id = lastID(key)
	return id, string(key) == s.key(kindMatches, id)
}

func memberKey(id uint64) string { return fmt.Sprintf("%016x", id) }

// changedAt holds if a key was last written at a revision. Revision 0 means that it is absent.
func changedAt(key string, revision int64) clientv3.Cmp {
	return clientv3.Compare(clientv3.ModRevision(key), "=", revision)
}
