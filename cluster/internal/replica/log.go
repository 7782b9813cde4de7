package replica

// Log is a checkpoint and the entries that follow it. The bytes are opaque, and never changed.
type Log struct {
	Checkpoint []byte
	// Base is the tick of the checkpoint. Entries[i] is tick Base+1+i.
	Base    uint64
	Entries [][]byte
}

// Head is the last tick that the log holds.
func (l *Log) Head() uint64 { return l.Base + uint64(len(l.Entries)) }

func (l *Log) empty() bool { return l.Checkpoint == nil }

// add takes an entry, and reports false if it would leave a gap. A repeat changes nothing.
func (l *Log) add(tick uint64, entry []byte) bool {
	if l.empty() || tick > l.Head()+1 {
		return false
	}
	if tick > l.Head() {
		l.Entries = append(l.Entries, entry)
	}
	return true
}

// rebase takes a checkpoint, and drops the entries that it covers. The head never moves back.
func (l *Log) rebase(tick uint64, checkpoint []byte) {
	if tick < l.Base {
		return
	}
	covered := min(tick-l.Base, uint64(len(l.Entries)))
	kept := copy(l.Entries, l.Entries[covered:])
	clear(l.Entries[kept:])
	l.Checkpoint, l.Base, l.Entries = checkpoint, tick, l.Entries[:kept]
}

func (l *Log) clone() Log {
	return Log{l.Checkpoint, l.Base, append([][]byte(nil), l.Entries...)}
}
