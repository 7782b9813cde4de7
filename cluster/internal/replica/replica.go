// Package replica decides who owns a match and which of its ticks have committed.
//
// A Node is a plain state machine. It is given time, peers' messages and match records, and acts
// through an Env. It holds no goroutine, clock or socket. It is not safe for concurrent use, but
// for each match's Ledger, which is all that a tick touches.
//
// Two rules keep a committed tick from ever being taken back. Ledger.committed states the commit
// rule, and logCopy states fencing.
package replica

import (
	"time"

	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// NodeID names one run of a node.
type NodeID = uint64

// Settings are the timings of failover.
type Settings struct {
	// Silence is how long a peer may say nothing before its duties are taken from it.
	Silence time.Duration `yaml:"silence"`
	// Stall is how long a match runs on without a commit before it is suspended.
	Stall time.Duration `yaml:"stall"`
	// CrashLimit deaths of its owners in a row end a match, if all but the first came in the middle
	// of its own ticks, each within CrashWindow of the last.
	CrashLimit  int           `yaml:"crashLimit"`
	CrashWindow time.Duration `yaml:"crashWindow"`
}

// DefaultSettings returns the usual timings.
func DefaultSettings() Settings {
	return Settings{Silence: 500 * time.Millisecond, Stall: time.Second, CrashLimit: 3, CrashWindow: time.Minute}
}

// standbyWait is how long a match waits for a candidate before it goes on unprotected.
func (s Settings) standbyWait() time.Duration { return s.Silence / 2 }

// standbyHold stretches the silence after which a standby that cannot be replaced is dropped. Events
// wait meanwhile, which is better than a match that one death would lose.
const standbyHold = 4

// TickEvery is how often Node.Tick should be called.
const TickEvery = 50 * time.Millisecond

const (
	// retryAfter spaces out probes and the attempts at a write.
	retryAfter = 100 * time.Millisecond
	// repairEvery spaces out the repairs of a stream, since every entry that was already on its way
	// reports the same gap.
	repairEvery = 250 * time.Millisecond
	// lagBackoff keeps a peer that answers but does not keep up from being chosen again at once.
	lagBackoff = 2 * time.Second
	// summaryEvery bounds how often players coming and going rewrite a record.
	summaryEvery = time.Second
	// abandonAfter is how long a match that has no record yet is kept.
	abandonAfter = 30 * time.Second
	// maxLag, in ticks, is how far a standby may fall behind while still making progress.
	maxLag = 300
	// maxHandovers bounds the matches that a drain stops at once, and so how long each waits.
	// Their swaps fit one transaction.
	maxHandovers = 64
)

// Sender reaches the peers.
type Sender interface {
	// Send queues a message, which is valid only during the call. Messages to one peer may be
	// lost, but not reordered. Ledgers call it too, so it must be safe for concurrent use.
	Send(to NodeID, message *peerv1.Message)
	// Flush waits a moment for what is queued to leave the process. Only a Ledger calls it.
	Flush(to NodeID)
}

// Env is a Node's way to the world. No method may block or call back into the Node.
type Env interface {
	Sender
	// Write starts a transaction. Its outcome goes to Node.Written or Node.WriteFailed.
	Write(Write)
	// Lookup returns the latest record that has been passed to Node.Observe, if any.
	Lookup(id string) Record
	// Restore starts a match that this node has come to own.
	Restore(*Owner, Log, Takeover) Match
	// TryLoad finds out whether an older version's checkpoint loads here. The answer goes to done,
	// which counts as a call into the Node.
	TryLoad(match *storev1.Match, checkpoint []byte, done func(loads bool))
	// Offload runs work that is too long for the Node to wait for. Then it calls done, which counts
	// as a call into the Node.
	Offload(work, done func())
	// Uptime is a clock fine enough to time a round trip.
	Uptime() time.Duration
	// Visit tries once to reach a node that has no lease. If that works, the node is heard from.
	Visit(id NodeID, address string)
	// Forget says that nothing more will be sent to a peer, unless it comes back.
	Forget(NodeID)
}

// Match is the running match that an Owner speaks for. No method may block or call back.
type Match interface {
	// Commit releases what waited on the ticks up to this one. It may be called by Ledger.Append.
	Commit(tick uint64)
	// Changed gives each new state. Only the latest matters.
	Changed(State)
}

// State is what an Owner wants of its match.
type State struct {
	Mode Mode
	// Turn rises with each change of mode, which tells one freeze from the next.
	Turn int
	// Record is the latest. Once stopped, it is the one that names another owner, if there is one.
	Record Record
	// Heir, unless 0, is the node that clients should expect the match to move to.
	Heir NodeID
	// Probation holds for the whole epoch.
	Probation Probation
}

// Mode is where an Owner is in its life. It begins as Creating or Restoring. Suspended and Frozen
// lead back to Running, and any mode to Stopped.
type Mode uint8

const (
	// Creating lasts until the record has been written.
	Creating Mode = iota
	// Restoring follows a takeover. None of the game's code may run yet.
	Restoring
	// Running is the only mode in which the match ticks.
	Running
	// Suspended means that the match can neither commit nor change its standby. Its clients are
	// told to look elsewhere.
	Suspended
	// Frozen keeps the clients, for a handover or to park. In a handover, the match answers with Owner.Offer.
	Frozen
	// Stopped means that the record is no longer this owner's.
	Stopped
)

// Record is a match's record as it stood at some time. Its message is shared, and never changed.
type Record struct {
	// Match is nil if there is no record.
	*storev1.Match
	// Revision is when the record was last changed, or when it was seen to be absent.
	Revision int64
	// Origin is the revision that first had this record, if it was written back after a restore.
	Origin int64
}

// Write changes a match's record if that is still at Revision. Revision 0 creates it.
type Write struct {
	ID       string
	Revision int64
	Next     *storev1.Match
	// SideWrites go with a creation.
	SideWrites *storev1.Rider
	// Result, if set, replaces the record.
	Result *storev1.Result
	// Parked, if set, replaces the record too.
	Parked *storev1.Match
	// Report, if set, is stored with Next, which counts it.
	Report *storev1.Report
}

// Takeover tells how a node came by a match.
type Takeover struct {
	// Planned is true for a handover, and false for a failover.
	Planned bool
	// Rebalanced tells a handover that evens out the load from one in a drain.
	Rebalanced bool
	// Watched tells that the former owner is about to send the match's spectators.
	Watched bool
	// From is the name of the former owner.
	From string
	// LastHeard is about when the former owner last ran the match.
	LastHeard time.Time
}

// Cause is the word for a takeover in metrics and logs.
func (t Takeover) Cause() string {
	switch {
	case t.Rebalanced:
		return "rebalance"
	case t.Planned:
		return "drain"
	default:
		return "failover"
	}
}
