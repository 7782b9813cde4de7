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
	// Ticks has no gaps, and begins with the tick that the owner was opened at.
	Ticks []Logged
	// SeatChanges counts the calls of SeatsChanged.
	SeatChanges int

	committed uint64
}

// Logged is what the log was given for a tick.
type Logged struct {
	Tick              uint64
	Entry, Checkpoint []byte
	Urgent            bool
}

func (l *Log) Append(tick uint64, entry []byte, urgent bool) {
	if l.Broken {
		panic("the log is broken")
	}
	l.Ticks = append(l.Ticks, Logged{Tick: tick, Entry: slices.Clone(entry), Urgent: urgent})
	if !l.Held {
		l.Commit(tick)
	}
}

func (l *Log) Checkpoint(tick uint64, checkpoint []byte) {
	if len(l.Ticks) == 0 {
		l.Ticks = []Logged{{Tick: tick}}
	}
	l.Ticks[tick-l.Ticks[0].Tick].Checkpoint = checkpoint
}

func (*Log) Stepping(*logv1.Entry) {}
func (l *Log) Committed() uint64   { return l.committed }
func (l *Log) SeatsChanged()       { l.SeatChanges++ }

// Commit is the standby's word that it has every tick up to this one.
func (l *Log) Commit(tick uint64) { l.committed = max(l.committed, tick) }

// Last is the newest tick, committed or not.
func (l *Log) Last() Logged { return l.Ticks[len(l.Ticks)-1] }

// Origin is what a standby takes over from, if it has every tick up to this one.
func (l *Log) Origin(tick uint64) (from owner.Origin) {
	for i, logged := range l.Ticks {
		switch {
		case i > 0 && logged.Tick > tick:
		case logged.Checkpoint != nil:
			from = owner.Origin{Checkpoint: logged.Checkpoint}
		default:
			from.Entries = append(from.Entries, logged.Entry)
		}
	}
	return from
}
