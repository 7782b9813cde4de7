// Package store keeps Rally's records in etcd. Every key and every transaction is here, and none
// uses what etcd 3.4 lacks.
//
// A key is PREFIX/KIND[/ID...], with each id escaped. A STEM is a hash of an idempotency key.
//
//	members/NODE       a Member, on the node's lease
//	matches/MATCH      a Match, while it is live
//	matches-seen       empty; written to bring every Directory up to the present
//	matches-writes     empty; rewritten with each change of a match, so its version counts them
//	matches-eras       the Eras, once etcd has been restored
//	horizon            the Horizon, likewise
//	results/MATCH      a Result, written in the transaction that deletes the Match
//	results-head       empty; rewritten with each result, so it has the newest one's revision
//	results-floor      in decimal, the revision of the newest result that has been deleted, if known
//	results-reports/MATCH/N   a Report, written in the transaction that counts it in the Match
//	reports-head       as results-head and results-floor, for reports. The first release reads
//	reports-floor      those two and results/, and so never meets a report
//	creations/STEM     a Creation, written with its Match and deleted with its Result
//	terms/MATCH/STEM   the TokenTerms of a keyed call, on a lease that outlasts its tokens
//	tickets/TICKET     a Ticket, on a lease that outlasts its time-out
//	queued/PLAYER      the id of the player's latest ticket, on that ticket's lease
//	queue-depths       the QueueDepths, which save every other node a copy of the tickets
//	faults/MATCH       the Fault of a match that killed its node, on a lease of FaultLife
//	leaders/DUTY       the name of the node that does a Duty, on a lease
//	leaders/DUTY/current   empty, on that lease. A leader without it is of the first release, and is replaced
//
// No node watches or copies these:
//
//	parked/MATCH                      a Match, while it is parked. It then has no key under matches
//	parked-order/CREATED/MATCH        empty; lists the parked matches by their time of creation
//	parked-players/PLAYER/CREATED/MATCH  empty; the same, for each player who holds a seat
//	parked-timers/WAKE/MATCH          empty; lists them by the time at which they wake
//	objects/NAME                      a checkpoint, in a cluster that has no other storage
//	object-bytes/N                    in decimal, a term of the sum of the objects' sizes
//
// Each result and report has a transaction to itself, so its revision orders it among the others.
package store

import (
	"strings"

	"github.com/rally/rally/internal/store/etcdconn"
)

// MaxOps is etcd's default limit on the operations of one transaction.
const MaxOps = 128

// Store is one cluster's part of an etcd.
type Store struct {
	client  *etcdconn.Conn
	prefix  string
	leases  *leases
	history *history
}

// Open starts to connect to the store under a key prefix, such as "/rally". It does not wait.
func Open(config etcdconn.Config, prefix string) (*Store, error) {
	prefix = strings.TrimRight(prefix, "/") + "/"
	config.ProbeKey = prefix
	client, err := etcdconn.Dial(config)
	if err != nil {
		return nil, err
	}
	return &Store{client: client, prefix: prefix, leases: newLeases(client), history: newHistory()}, nil
}

// Close fails every request that is under way.
func (s *Store) Close() error { return s.client.Close() }

// Client is the connection to etcd.
func (s *Store) Client() *etcdconn.Conn { return s.client }
