package actors

import (
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// Journal takes what must outlive a match's owner. Its methods are called one at a time, must
// not block, and may call the Match's methods that take no context.
type Journal interface {
	// Stepping comes before the game runs a tick. It must not keep the entry.
	Stepping(entry *logv1.Entry)
	// Append takes the encoded log entry of the next tick, and must copy it. It owes the match a
	// Commit, at once if there is no standby. Something waits on the commit of an urgent entry.
	Append(tick uint64, entry []byte, urgent bool)
	// Checkpoint takes the state after a tick whose entry was appended, or that the match began
	// from. It may keep the bytes, but not change them.
	Checkpoint(tick uint64, checkpoint []byte)
	// SeatsChanged follows a committed tick that granted or freed seats, in which a player came
	// or went, or in which the game began.
	SeatsChanged()
	// Ended is called once, when the last tick has committed or the game has hung. It owes the match
	// a Conclude. The match stays for some seconds to hand its clients what they lack, and then closes itself.
	Ended(tick uint64, ending *logv1.Ending)
}

// Recording takes one owner's stretch of a match's log, for a replay. It gets a checkpoint, then
// each later entry once that has committed. Its methods must not block, nor keep the bytes.
type Recording interface {
	Checkpoint(tick uint64, checkpoint []byte)
	Entry(tick uint64, entry []byte)
	Close()
}

// Spec says how to build a match: from Start, or else from Checkpoint and the Entries after it.
type Spec struct {
	Start      *logv1.Start
	Checkpoint []byte
	Entries    [][]byte
	Epoch      uint64
	Journal    Journal
}
