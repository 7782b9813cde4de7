package reliable

const (
	// lossMemory and burstMemory are the packets, and the losses, that the estimates average over.
	lossMemory  = 128
	burstMemory = 32
	// cleanLoss is the rate below which a link pays for no repeats.
	cleanLoss = 0.005
)

// loss estimates how often packets are lost, and how much one loss predicts another.
type loss struct {
	rate      float64
	afterLoss float64
	lastLost  bool
}

// add takes the fate of each packet, in the order sent.
func (l *loss) add(lost bool) {
	var sample float64
	if lost {
		sample = 1
	}
	l.rate += (sample - l.rate) / lossMemory
	if l.rate < cleanLoss/16 {
		// Left to decay, the rate would turn subnormal, which is slow to compute with.
		l.rate, l.afterLoss = 0, 0
	}
	if l.lastLost {
		l.afterLoss += (sample - l.afterLoss) / burstMemory
	}
	l.lastLost = lost
}

// copies is how many packets in a row must carry a message for it to be lost rarely enough.
func (l *loss) copies(s *Settings) int {
	if l.rate < cleanLoss {
		return 1
	}
	copies := 1
	for allLost := l.rate; allLost > s.ResidualLoss && copies < s.MaxCopies; copies++ {
		allLost *= max(l.rate, l.afterLoss)
	}
	return copies
}
