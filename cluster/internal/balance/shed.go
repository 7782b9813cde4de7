package balance

import (
	"cmp"
	"errors"
	"slices"
	"time"
)

// Settings tune rebalancing.
type Settings struct {
	// Enabled lets running matches move to and from this node when no node drains or dies.
	Enabled bool `yaml:"enabled"`
	// Tolerance is how far a node's load may be from the mean, as a share of it, before matches move.
	Tolerance float64 `yaml:"tolerance"`
	// Rest is how long a match that was rebalanced is left alone.
	Rest time.Duration `yaml:"rest"`
}

// DefaultSettings returns the usual settings.
func DefaultSettings() Settings { return Settings{Enabled: true, Tolerance: 0.2, Rest: time.Minute} }

// Validate names the first setting that is out of range.
func (s Settings) Validate() error {
	switch {
	case s.Tolerance < 0.05 || s.Tolerance > 1:
		return errors.New("tolerance must be a share of the mean load, from 0.05 to 1")
	case s.Rest < time.Second || s.Rest > 24*time.Hour:
		return errors.New("rest must be from 1s to 24h")
	}
	return nil
}

const (
	// RoundEvery is how often Shedder.Round should be called.
	RoundEvery = time.Second
	// Patience is how many rounds in a row must find the load uneven before a match moves.
	Patience = 5
	// A node that has begun to shed goes on until it is within the tolerance divided by hysteresis.
	hysteresis = 4
	// A round moves a node's excess divided by pace, so that a receiver fills gradually however many
	// nodes feed it, and has time to find that it is overloaded.
	pace = 8
	// maxMoves bounds a round on a very large node.
	maxMoves = 32
	// seatBytes of save are taken to cost as much to move as one player does.
	seatBytes = 64 << 10
)

// Node is a node as the Shedder sees it.
type Node struct {
	ID uint64
	Usage
	// MaxMatches is 0 for no limit.
	MaxMatches int
	// Closed means that it takes no matches for now, whatever its room.
	Closed bool
}

func (n *Node) takes() bool   { return !n.Closed && (n.MaxMatches == 0 || n.Matches < n.MaxMatches) }
func (n *Node) overfull() int { return max(n.Matches-cmp.Or(n.MaxMatches, n.Matches), 0) }

// Match is one of the shedding node's matches.
type Match struct {
	ID                       string
	Weight, Seats, SaveBytes int
	// Resting keeps it where it is for now.
	Resting bool
	// Pool is the other nodes that could run it. Pools share their Nodes, which Round changes.
	Pool []*Node
}

// cost is what a move disturbs: players reconnect, and wait while the save is sent and loaded.
func (m Match) cost() int { return m.Seats*seatBytes + m.SaveBytes }

// Move sends a match to another node.
type Move struct {
	ID string
	To uint64
	// MaxLoad is the load beyond which that node should refuse, as others may be sending too. It is 0 for none.
	MaxLoad int
}

// Shedder decides which of one node's matches move to lighter nodes. Each move lowers the sum of the
// squares of the loads, or brings a node nearer its limit of matches, so moves come to an end.
type Shedder struct {
	Tolerance float64
	// uneven counts the rounds in a row that have found a move to make.
	uneven int
}

// Reset starts the wait for Patience afresh.
func (s *Shedder) Reset() { s.uneven = 0 }

// Round returns the moves to begin now. It reorders the matches.
func (s *Shedder) Round(self Node, matches []Match) (moves []Move) {
	tolerance := s.Tolerance
	if s.uneven >= Patience {
		tolerance /= hysteresis
	}
	if !slices.ContainsFunc(matches, func(m Match) bool { return outlook(self, m, tolerance).to != nil }) {
		s.uneven = 0
		return nil
	}
	s.uneven++
	if s.uneven < Patience {
		return nil
	}
	slices.SortStableFunc(matches, func(a, b Match) int { return cmp.Compare(a.cost(), b.cost()) })
	shed := 0
	for _, m := range matches {
		p := outlook(self, m, s.Tolerance/hysteresis)
		if m.Resting || p.to == nil || len(moves) > 0 && shed*pace >= p.excess+shed {
			continue
		}
		self.Usage, p.to.Usage = self.Plus(Usage{-1, -m.Weight}), p.to.Plus(Usage{1, m.Weight})
		moves, shed = append(moves, Move{m.ID, p.to.ID, p.maxLoad}), shed+m.Weight
		if len(moves) == maxMoves {
			break
		}
	}
	return moves
}

// prospect is where a match should go, if anywhere, and how much load its node has too much.
type prospect struct {
	to              *Node
	excess, maxLoad int
}

func outlook(self Node, m Match, tolerance float64) prospect {
	var lightest *Node
	total, nodes := self.Load, 1
	for _, node := range m.Pool {
		if node.takes() && (lightest == nil || node.Load < lightest.Load) {
			lightest = node
		}
		// A light node that takes nothing would hold the mean down where nobody could reach it.
		if node.takes() || node.Load >= self.Load {
			total, nodes = total+node.Load, nodes+1
		}
	}
	if lightest == nil {
		return prospect{}
	}
	mean := total / nodes
	if over := self.overfull(); over > 0 {
		return prospect{to: lightest, excess: max(self.Load-mean, over*m.Weight)}
	}
	margin := int(float64(mean) * tolerance)
	// In a large cluster, one added node leaves the others hardly above the mean.
	uneven := self.Load > mean+margin || self.Load > mean && lightest.Load < mean-margin
	// The move must at least shrink the gap between the two to a third, if it turns it round.
	if !uneven || 2*(self.Load-lightest.Load) < 3*m.Weight {
		return prospect{}
	}
	return prospect{to: lightest, excess: self.Load - mean, maxLoad: max(mean+margin, lightest.Load+m.Weight)}
}
