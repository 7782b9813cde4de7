package balance

import (
	"math/bits"
	"time"
)

const (
	// A node is overloaded once steadySamples of its last recentSamples were bad, and recovers once none
	// was. So a burst of takeovers or one stall does not close it, and a lull does not open it.
	steadySamples = 3
	recentSamples = 5
	// leastStarved matches must starve at once. Fewer may just share a bad link, as at a LAN party.
	leastStarved = 4
	// The kernel must drop one datagram in dropsOneIn, and at least leastDrops, in a sample.
	dropsOneIn = 50
	leastDrops = 20
	// backlogFactor is how much longer a datagram may wait than a tick. Clients make up for a steady wait.
	backlogFactor = 2
)

// Strain is what overloads a node. The empty one is none.
type Strain string

// The strains, as the log names them.
const (
	CPU            Strain = "cpu"
	LateTicks      Strain = "late_ticks"
	MissedInputs   Strain = "missed_inputs"
	SocketBacklog  Strain = "socket_backlog"
	DroppedPackets Strain = "dropped_packets"
)

// Sample is what a node measured over about a second.
type Sample struct {
	// Matches is what the node hosts, and Members the size of its cluster.
	Matches, Members int
	// Asleep counts the Matches that run no ticks.
	Asleep  int
	Elapsed time.Duration
	// CPU is the share of its cores that it used.
	CPU float64
	// LateTicks of the Ticks began later than their matches allow.
	Ticks, LateTicks uint64
	// Played counts the matches whose players sent inputs, and Starved those in which most came late.
	Played, Starved uint64
	// Backlog is the median wait of a datagram in the kernel. Dropped ones are not among the Received.
	Backlog           time.Duration
	Received, Dropped uint64
}

// Gauge tells from samples whether a node is overloaded.
type Gauge struct {
	// MaxCPU is the share of its cores that a node may use after taking over from a dead one.
	MaxCPU float64
	// MaxLateness is how late a tick may be, in tick periods.
	MaxLateness float64

	// bad has a bit for each recent sample, the newest lowest.
	bad    uint8
	strain Strain
}

// Take takes the next sample, and returns what overloads the node.
func (g *Gauge) Take(s Sample) Strain {
	found := g.judge(s)
	g.bad = g.bad << 1 & (1<<recentSamples - 1)
	if found != "" {
		g.bad |= 1
	}
	switch {
	case s.Matches == 0 || g.bad == 0:
		g.bad, g.strain = 0, ""
	case g.strain == "" && bits.OnesCount8(g.bad) >= steadySamples:
		g.strain = found
	}
	return g.strain
}

func (g *Gauge) judge(s Sample) Strain {
	// A sleeping match answers a move at once, so it has no period for a datagram's wait to hide in.
	meanPeriod := 1.0 / usualRate
	if awake := s.Matches - s.Asleep; awake > 0 {
		meanPeriod = s.Elapsed.Seconds() * float64(awake) / float64(max(s.Ticks, 1))
	}
	switch {
	case s.CPU > CPULimit(g.MaxCPU, s.Members):
		return CPU
	case s.Dropped >= leastDrops && s.Dropped*dropsOneIn >= s.Received+s.Dropped:
		return DroppedPackets
	case s.Backlog.Seconds() > backlogFactor*g.MaxLateness*meanPeriod:
		return SocketBacklog
	case s.LateTicks*2 > s.Ticks:
		return LateTicks
	case s.Starved >= leastStarved && s.Starved*2 > s.Played:
		return MissedInputs
	}
	return ""
}

// CPULimit leaves room for the loss of one node, whose matches go to its two neighbours.
func CPULimit(ceiling float64, members int) float64 {
	heirs := float64(min(members-1, 2))
	if heirs < 1 {
		return ceiling
	}
	return ceiling * heirs / (heirs + 1)
}
