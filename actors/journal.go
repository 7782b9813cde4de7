package actors

import (
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// Journal takes what must outlive a match's owner. It numbers entries by an index, which has no gaps,
// and equals the tick until the match has slept. Its methods are called one at a time, must
// not block, and may call the Match's methods that take no context.
type Journal interface {
	// Stepping comes before the game runs a tick. It must not keep the entry.
	Stepping(entry *logv1.Entry)
	// Stuck comes once the game has been at one thing for a quarter to half of a second, and while it still is.
	Stuck()
	// Append takes the next log entry, encoded, and must copy it. It owes the match a
	// Commit, at once if there is no standby. Something waits on the commit of an urgent entry.
	Append(index uint64, entry []byte, urgent bool)
	// Checkpoint takes the state after an entry that was appended, or that the match began
	// from, unless it goes on from the Spec's. It may keep the bytes, but not change them.
	Checkpoint(index uint64, checkpoint []byte)
	// SeatsChanged follows a committed tick that granted or freed seats, in which a player came
	// or went, in which the game began, or that changed a label or the lock.
	SeatsChanged()
	// Report takes a round's result that has committed. It owes the match a ReportsStored, and must store
	// it once, ahead of the match's result. A later owner is given again those that were not covered.
	Report(report *logv1.Report)
	// Resting follows each change of Status.Resting, in a match that may park.
	Resting(resting bool)
	// CanSkip tells that every node which may read the log allows ticks that have no entry. Otherwise
	// a match that is asleep logs empty ones.
	CanSkip() bool
	// Ended is called once, when the last tick has committed or the game has hung. It owes the match
	// a Conclude. The match stays for some seconds to hand its clients what they lack, and then closes itself.
	Ended(tick uint64, ending *logv1.Ending)
}

// Recording takes one owner's stretch of a match's log, for a replay. It gets a checkpoint, then
// each later entry once that has committed, and now and then the checkpoint after one.
// Its methods must not block, nor keep the bytes.
type Recording interface {
	Checkpoint(tick uint64, checkpoint []byte)
	// Schema follows the checkpoint, if the game has one.
	Schema(encoded []byte)
	Entry(tick uint64, entry []byte)
	Close()
}

// Spec says how to build a match: from Start, or else from Checkpoint and the Entries after it.
type Spec struct {
	Start      *logv1.Start
	Checkpoint []byte
	Entries    [][]byte
	// Index is that of Checkpoint.
	Index uint64
	// Rewinds counts the times that the match has lost entries which had committed. If Checkpoint knows
	// of fewer, the match is rewound.
	Rewinds uint64
	// Watched tells that Match.Inherit is about to bring the former owner's spectators.
	Watched bool
	Epoch   uint64
	Journal Journal
}
