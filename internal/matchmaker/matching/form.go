package matching

import (
	"cmp"
	"slices"
)

// form lets each party in turn, the anchor, gather its nearest neighbours into a match.
func (p *pass) form() {
	order := rank(p.pool.Parties)
	standings := standingsOf(order)
	p.picky = make([]bool, len(order))
	for i, party := range p.pool.Parties {
		p.picky[i] = len(party.Regions) > 0
	}
	lanes := make(map[string][]lane, len(p.pool.Regions))
	for _, region := range p.pool.Regions {
		lanes[region] = p.lanesOf(region, order)
	}
	for i, party := range p.pool.Parties {
		if p.full() {
			return
		}
		if p.taken[i] || len(party.Players) > p.rules.TeamSize {
			continue
		}
		a, waited := anchor{party.Skill, int32(i), standings[i].rank}, p.now.Sub(party.Created)
		window := p.rules.Window(waited)
		// A party with nobody in reach comes up in every pass, so it is spared the search.
		if float64(standings[i].gap) > window && len(party.Players) < p.fewestPlayers() {
			continue
		}
		if !p.formAround(a, lanes, window, p.rules.Seats()) &&
			p.rules.MinPlayers > 0 && p.rules.MinPlayers < p.rules.Seats() && waited >= p.rules.PartialAfter {
			p.formAround(a, lanes, window, p.rules.MinPlayers)
		}
	}
}

func (p *pass) fewestPlayers() int {
	if p.rules.MinPlayers > 0 {
		return min(p.rules.MinPlayers, p.rules.Seats())
	}
	return p.rules.Seats()
}

func (p *pass) lanesOf(region string, order []ranked) []lane {
	sizes, counts := make([]uint8, len(order)), make([]int, p.rules.TeamSize+1)
	for i, party := range p.pool.Parties {
		if size := len(party.Players); !p.taken[i] && size <= p.rules.TeamSize && party.accepts(region) {
			sizes[i] = uint8(size)
			counts[size]++
		}
	}
	lanes := make([]lane, len(counts))
	for size, count := range counts {
		if count > 0 {
			lanes[size] = lane{size, make([]slot, 0, count), make([]int32, 0, len(order)/signpostEvery+1)}
		}
	}
	for rank, r := range order {
		if size := sizes[r.party]; size > 0 {
			lanes[size].add(r, rank)
		}
	}
	return slices.DeleteFunc(lanes, func(l lane) bool { return len(l.slots) == 0 })
}

func (p *pass) formAround(a anchor, lanes map[string][]lane, window float64, enough int) bool {
	for _, region := range p.pool.Parties[a.party].choices(p.pool.Regions) {
		if in, usable := lanes[region]; usable && p.choose(a, in, window, enough) {
			lineup := p.lineUp(region)
			p.plan.Lineups = append(p.plan.Lineups, lineup)
			return true
		}
	}
	return false
}

// choose picks the anchor and its nearest neighbours into p.chosen, and reports if they are enough.
func (p *pass) choose(a anchor, lanes []lane, window float64, enough int) bool {
	party := p.pool.Parties[a.party]
	players, seats := len(party.Players), p.rules.Seats()
	p.near = p.near[:0]
	for i := range lanes {
		p.near = lanes[i].gather(p.near, a, window, (seats-players)/lanes[i].size, p.taken)
	}
	within := players
	for _, c := range p.near {
		within += int(c.size)
	}
	if within < enough {
		return false
	}
	slices.SortFunc(p.near, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.distance, b.distance), cmp.Compare(a.party, b.party))
	})
	self := candidate{skill: a.skill, party: a.party, size: int32(players)}
	return (p.takeNearest(self, window, enough) || p.search(self, window, enough)) && (len(p.chosen) > 1 || !p.rules.NeedsOpponent)
}

// takeNearest adds each neighbour that fits. That gives the closest match, but one neighbour can stand
// in the way of all the others.
func (p *pass) takeNearest(self candidate, window float64, enough int) bool {
	players, seats := int(self.size), p.rules.Seats()
	p.chosen = append(p.chosen[:0], self)
	p.packer.reset(p.rules)
	p.packer.admit(players)
	low, high := self.skill, self.skill
	for _, c := range p.near {
		if players == seats {
			break
		}
		if players+int(c.size) <= seats && max(high, c.skill)-min(low, c.skill) <= window && p.packer.admit(int(c.size)) {
			p.chosen = append(p.chosen, c)
			players, low, high = players+int(c.size), min(low, c.skill), max(high, c.skill)
		}
	}
	return players >= enough
}

func (p *pass) lineUp(region string) Lineup {
	if p.placements == nil { // One allocation serves every lineup of the pass.
		most := min(len(p.pool.Parties)/len(p.chosen), p.pool.Limit)
		p.plan.Lineups = slices.Grow(p.plan.Lineups, most)
		p.placements = make([]Placement, min(len(p.pool.Parties), min(len(p.pool.Parties), p.pool.Limit)*p.rules.Seats()))
	}
	lineup := Lineup{Parties: p.placements[:len(p.chosen):len(p.chosen)]}
	p.placements = p.placements[len(p.chosen):]
	p.packer.balance(p.chosen)
	var players int32
	for i, c := range p.chosen {
		p.taken[c.party] = true
		lineup.Parties[i] = Placement{p.pool.Parties[c.party], c.team}
		lineup.Skill, players = lineup.Skill+c.total(), players+c.size
		if p.picky[c.party] {
			lineup.Region = region
		}
	}
	lineup.Skill /= float64(players)
	return lineup
}
