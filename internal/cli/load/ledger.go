package load

// ledger checks one sender's numbered commands, as one receiver sees them. Numbers count from 1.
type ledger struct {
	highest uint32
	// missing holds the numbers below highest that have not come.
	missing               map[uint32]struct{}
	duplicated, reordered uint64
}

func (l *ledger) see(number uint32) {
	if number > l.highest {
		for l.highest++; l.highest < number; l.highest++ {
			if l.missing == nil {
				l.missing = map[uint32]struct{}{}
			}
			l.missing[l.highest] = struct{}{}
		}
		return
	}
	if _, late := l.missing[number]; late {
		delete(l.missing, number)
		l.reordered++
	} else {
		l.duplicated++
	}
}

// lost counts those of the commands sent that have not come.
func (l *ledger) lost(sent uint32) uint64 { return uint64(sent-l.highest) + uint64(len(l.missing)) }
