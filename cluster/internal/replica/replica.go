// Package replica decides who owns a match and which of its ticks have committed.
//
// A Node is a plain state machine. It is given time, peers' messages and match records, and acts
// through an Env. It holds no goroutine, clock or socket, and is not safe for concurrent use.
//
// Two rules keep a committed tick from ever being taken back:
//
//   - Commit: a tick commits once every node that the record names as standby, or may have come to
//     name, has confirmed it.
//   - Fencing: only the named standby can take a match, by compare-and-swap on the record, and once
//     it knows that it has won it confirms nothing more. A stream is never opened to a node that may
//     be named, so a standby that has let go of its log cannot be made to confirm again.
package replica

import (
	"time"

	"github.com/rally/rally/internal/store"
	peerv1 "github.com/rally/rally/proto/rally/peer/v1"
	storev1 "github.com/rally/rally/proto/rally/store/v1"
)

// NodeID names one run of a node.
type NodeID = uint64

// Settings are the timings of failover.
type Settings struct {
	// Silence is how long a peer may say nothing before its duties are taken from it.
	Silence time.Duration `yaml:"silence"`
	// Stall is how long a match runs on without a commit before it pauses.
	Stall time.Duration `yaml:"stall"`
	// CrashLimit crashes of its owners within CrashWindow end a match.
	CrashLimit  int           `yaml:"crashLimit"`
	CrashWindow time.Duration `yaml:"crashWindow"`
}

// DefaultSettings returns the usual timings.
func DefaultSettings() Settings {
	return Settings{Silence: 500 * time.Millisecond, Stall: time.Second, CrashLimit: 3, CrashWindow: time.Minute}
}

// standbyWait is how long a match waits for a candidate before it goes on unprotected.
func (s Settings) standbyWait() time.Duration { return s.Silence / 2 }

// TickEvery is how often Node.Tick should be called.
const TickEvery = 50 * time.Millisecond

const (
	// retryAfter spaces out probes and the attempts at a write.
	retryAfter = 100 * time.Millisecond
	// resendAfter spaces out the repairs of a stream, since every entry that was already on its way
	// reports the same gap.
	resendAfter = 250 * time.Millisecond
	// shunFor keeps a peer that answers but does not keep up from being chosen again at once.
	shunFor = 2 * time.Second
	// summaryEvery bounds how often players coming and going rewrite a record.
	summaryEvery = time.Second
	// abandonAfter is how long a match that has no record yet is kept.
	abandonAfter = 30 * time.Second
	// maxLag, in ticks, is how far a standby may fall behind while still making progress.
	maxLag = 300
	// maxHandovers bounds the matches that a drain stops at once, and so how long each waits.
	maxHandovers = store.MaxSwaps
)

// Env is a Node's way to the world. No method may block or call back into the Node.
type Env interface {
	// Send queues a message, which is valid only during the call. Messages to one peer may be
	// lost, but not reordered.
	Send(to NodeID, message *peerv1.Message)
	// Write starts a transaction. Its outcome goes to Node.Written or Node.WriteFailed.
	Write(Write)
	// Lookup returns the latest record that has been passed to Node.Observe, if any.
	Lookup(id string) store.Match
	// Restore starts a match that this node has come to own.
	Restore(*Owner, Log, Takeover) Match
	// TryLoad finds out whether an older version's checkpoint loads here. The answer goes to done,
	// which counts as a call into the Node.
	TryLoad(checkpoint []byte, done func(loads bool))
	// Forget says that nothing more will be sent to a peer, unless it comes back.
	Forget(NodeID)
}

// Match is the running match that an Owner speaks for. No method may block or call back.
type Match interface {
	// Commit releases what waited on the ticks up to this one.
	Commit(tick uint64)
	// Recorded reports each new state of the record that still names this owner.
	Recorded(record *storev1.Match)
	// Pause stops the ticks, and tells the clients to look elsewhere.
	Pause()
	// Freeze stops the ticks for a handover. The match answers with Owner.Frozen.
	Freeze()
	// Resume undoes Pause or Freeze.
	Resume()
	// Stop is the last call. The record is the one that names another owner, or nil if there is none.
	Stop(record *storev1.Match)
}

// Write changes a match's record if that is still at Revision. Revision 0 creates it.
type Write struct {
	store.Swap
	// Rider goes with a creation.
	Rider *storev1.Rider
	// Result, if set, replaces the record.
	Result *storev1.Result
}

// Takeover tells how a node came by a match.
type Takeover struct {
	// Planned is true for a handover, and false for a failover.
	Planned bool
	// From is the name of the former owner.
	From string
	// LastHeard is about when the former owner last ran the match.
	LastHeard time.Time
}

// sabotage takes a rule out, so that the simulation can show that it notices.
type sabotage struct{ commitRule, candidateRule, fencing bool }
