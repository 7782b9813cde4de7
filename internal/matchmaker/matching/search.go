package matching

// Filling teams is bin packing, so a pass may spend only so many steps on it. Teams of a few players
// come nowhere near that.
const solveSteps, solveStepsPerParty = 1_000_000, 100

// search finds a match for an anchor among p.near, if there is one. Within one window of skill only
// the parties' sizes matter, so it asks the solver about each window in turn.
func (p *pass) search(self candidate, window float64, enough int) bool {
	s := &p.solver
	if s.spare == nil {
		s.teams, s.teamSize, s.spare, s.hopeless = p.rules.Teams, p.rules.TeamSize, make([]int, p.rules.TeamSize+1), map[string]bool{}
	}
	if s.budget <= 0 {
		return false
	}
	for _, low := range p.windowStarts(self, window) {
		inside := func(c *candidate) bool { return c.skill >= low && c.skill-low <= window }
		clear(s.spare)
		for j := range p.near {
			if c := &p.near[j]; inside(c) {
				s.spare[c.size]++
			}
		}
		if s.solve(int(self.size), enough) {
			p.takePicks(self, inside)
			return true
		}
	}
	return false
}

// windowStarts lists the skills at which a window that holds the anchor can begin, from the anchor's
// down. It leaves out a window if the next holds all the same parties.
func (p *pass) windowStarts(self candidate, window float64) []float64 {
	high := self.skill
	for _, c := range p.near {
		high = max(high, c.skill)
	}
	p.starts = append(p.starts[:0], self.skill)
	for _, c := range p.near {
		switch last := len(p.starts) - 1; {
		case c.skill >= p.starts[last]:
		case high-c.skill <= window:
			p.starts[last] = c.skill
		default:
			p.starts = append(p.starts, c.skill)
		}
	}
	return p.starts
}

// takePicks chooses the nearest parties of the sizes that the solver picked.
func (p *pass) takePicks(self candidate, inside func(*candidate) bool) {
	wanted := p.solver.spare
	clear(wanted)
	for _, picked := range p.solver.picks[1:] {
		wanted[picked.size]++
	}
	p.chosen = append(p.chosen[:0], self)
	for _, c := range p.near {
		if wanted[c.size] > 0 && inside(&c) {
			wanted[c.size]--
			p.chosen = append(p.chosen, c)
		}
	}
	p.packer.adopt(p.solver.picks)
}

// pick puts a party of some size in a team.
type pick struct{ size, team int }

// solver fills teams from a stock of parties.
type solver struct {
	teams, teamSize int
	// spare counts the parties of each size that have not been picked.
	spare []int
	// picks begins with the anchor.
	picks []pick
	// hopeless has the states from which the remaining teams cannot be filled. They hold for a whole pass.
	hopeless map[string]bool
	budget   int
}

func (s *solver) solve(anchorSize, enough int) bool {
	s.picks = append(s.picks[:0], pick{anchorSize, 0})
	return s.stock()+anchorSize >= enough && s.fill(0, s.teamSize-anchorSize, s.teamSize, s.teams*s.teamSize-enough)
}

func (s *solver) stock() (players int) {
	for size, count := range s.spare {
		players += size * count
	}
	return players
}

// fill completes a team that has some room, with parties no larger than largest, and then the teams
// after it. slack is how many seats may stay empty.
func (s *solver) fill(team, room, largest, slack int) bool {
	s.budget--
	for size := min(room, largest); size > 0 && s.budget > 0; size-- {
		if s.spare[size] == 0 {
			continue
		}
		s.spare[size]--
		s.picks = append(s.picks, pick{size, team})
		if s.fill(team, room-size, size, slack) {
			return true
		}
		s.spare[size]++
		s.picks = s.picks[:len(s.picks)-1]
	}
	return room <= slack && s.begin(team+1, slack-room)
}

func (s *solver) begin(team, slack int) bool {
	left := s.teams - team
	if left == 0 {
		return true
	}
	if s.stock() < left*s.teamSize-slack {
		return false
	}
	// A match has at most 120 seats, so each number fits a byte.
	state := append(make([]byte, 0, 16), byte(left), byte(slack))
	for size := 1; size <= s.teamSize; size++ {
		state = append(state, byte(min(s.spare[size], left*(s.teamSize/size))))
	}
	if s.hopeless[string(state)] {
		return false
	}
	if s.fill(team, s.teamSize, s.teamSize, slack) {
		return true
	}
	s.hopeless[string(state)] = true
	return false
}
