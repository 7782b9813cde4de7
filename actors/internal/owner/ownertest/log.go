package ownertest

import (
	"slices"

	"github.com/rally/rally/actors/internal/owner"
	logv1 "github.com/rally/rally/proto/rally/log/v1"
)

// Log is the owner.Log of one owner. Its zero value commits each tick at once, as with no standby.
type Log struct {
	// Held leaves it to the test to Commit.
	Held bool
	// Broken makes Append panic, which stands for a bug in the middle of a tick.
	Broken bool
	// Inherited is what the owner was opened from, which it may go on from without a checkpoint.
	Inherited owner.Origin
	// Entries has no gaps, and begins with the index that the owner was opened at.
	Entries []Logged
	// SeatChanges counts the calls of SeatsChanged.
	SeatChanges int
	Reports     []*logv1.Report
	// NoSkipping stands for a standby of the last release.
	NoSkipping bool

	committed uint64
}

// Logged is what the log was given for an index.
type Logged struct {
	Index             uint64
	Entry, Checkpoint []byte
	Urgent            bool
}

func (l *Log) Append(index uint64, entry []byte, urgent bool) {
	if l.Broken {
		panic("the log is broken")
	}
	if len(l.Entries) == 0 {
		l.Entries = []Logged{{Index: index - 1}}
	}
	l.Entries = append(l.Entries, Logged{Index: index, Entry: slices.Clone(entry), Urgent: urgent})
	if !l.Held {
		l.Commit(index)
	}
}

func (l *Log) Checkpoint(index uint64, checkpoint []byte) {
	if len(l.Entries) == 0 {
		l.Entries = []Logged{{Index: index}}
	}
	l.Entries[index-l.Entries[0].Index].Checkpoint = checkpoint
}

func (l *Log) Report(report *logv1.Report) { l.Reports = append(l.Reports, report) }
func (l *Log) CanSkip() bool               { return !l.NoSkipping }
func (*Log) Stepping(*logv1.Entry)         {}
func (l *Log) Committed() uint64           { return l.committed }
func (l *Log) SeatsChanged()               { l.SeatChanges++ }

// Commit is the standby's word that it has every entry up to this one.
func (l *Log) Commit(index uint64) { l.committed = max(l.committed, index) }

// Last is the newest entry, committed or not.
func (l *Log) Last() Logged { return l.Entries[len(l.Entries)-1] }

// Origin is what a standby takes over from, if it has every entry up to this one.
func (l *Log) Origin(index uint64) (from owner.Origin) {
	from = owner.Origin{Checkpoint: l.Inherited.Checkpoint, Index: l.Inherited.Index, Entries: slices.Clone(l.Inherited.Entries)}
	for i, logged := range l.Entries {
		switch {
		case i > 0 && logged.Index > index:
		case logged.Checkpoint != nil:
			from = owner.Origin{Checkpoint: logged.Checkpoint, Index: logged.Index}
		case i > 0:
			from.Entries = append(from.Entries, logged.Entry)
		}
	}
	return from
}
